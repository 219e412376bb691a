package proc_test

import (
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

func TestSendsAfterManyHaloStepsArriveWithNoFurtherCall(t *testing.T) {
	// The steps teach the link to hold even the first of two sends for the wait that follows.
	testjob.Config{Path: testjob.TCP}.Spawn(t, 2, func(r *testjob.Rank) {
		e, in := with(r, 1-r.ID), [][]byte{blank(8), blank(8)}
		for round := range 4 {
			out := [][]byte{payload(2*round, 8), payload(2*round+1, 8)}
			for range 300 {
				e.wait(e.irecv(0, in[0]), e.irecv(1, in[1]), e.isend(0, out[0]), e.isend(1, out[1]))
			}
			if e.ID == round%2 {
				e.isend(2, out[0])
				e.isend(3, out[1])
			} else {
				e.expect(2, out[0])
				e.expect(3, out[1])
			}
			e.Meet("arrived", round)
		}
	}).Wait()
}

// pollLong polls often enough, with no sleep, for a rank's few sockets to leave its epoll set.
// A ping-pong does that only on a machine where no answer is late.
func (e end) pollLong() {
	for range 2000 {
		_, _, err := e.World.Iprobe(e.peer, proc.MaxTag)
		e.Must(err)
	}
}

func TestRankThatSleepsAfterALongPingPongIsWoken(t *testing.T) {
	testjob.Config{Path: testjob.TCP}.Spawn(t, 2, func(r *testjob.Rank) {
		e := with(r, 1-r.ID)
		for round := range 4 {
			e.pingPong(0, 500, 8)
			if e.ID == round%2 {
				e.pollLong()
				e.Signal("sleeping", round)
				e.expect(1, payload(round, 8))
			} else {
				e.Await("sleeping", round)
				time.Sleep(2 * moment)
				e.send(1, payload(round, 8))
			}
			e.Meet("woken", round)
		}
	}).Wait()
}

func TestRankThatHasPolledTwoSocketsForLongHearsThemAfterAThirdOpens(t *testing.T) {
	// A rank starts with links to the next and the previous.
	testjob.Config{Path: testjob.TCP}.Run(t, 4, func(r *testjob.Rank) {
		if r.ID > 0 {
			r.Await("turn of", r.ID)
			with(r, 0).mark()
		} else {
			with(r, 1).pollLong()
			for _, peer := range []int{2, 1, 3} {
				e := with(r, peer)
				req := e.irecv(markTag, nil)
				e.Signal("turn of", peer)
				for done := false; !done; e.Must(e.Ctx.Err()) {
					_, done, _ = req.Test()
				}
				e.finish(req, nil, markTag, nil)
			}
		}
		r.Meet("heard")
	})
}
