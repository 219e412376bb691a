package proc_test

import (
	"runtime"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

// passUnattended passes messages of every protocol around a ring. Once they are
// started, no rank calls the library until all have finished.
func passUnattended(r *testjob.Rank) {
	next, previous := with(r, (r.ID+1)%r.Size), with(r, (r.ID+r.Size-1)%r.Size)
	all := append(sizes(r.Config), 8, 8, 8, 8, 8, 8, 8, 8) // a burst, which TCP merges
	var done []<-chan struct{}
	var bufs [][]byte
	for tag, size := range all {
		bufs = append(bufs, make([]byte, size))
		done = append(done, previous.irecv(tag, bufs[tag]).Done())
	}
	r.Meet("posted")
	done = append(done, proc.Issend(r.World, next.peer, 0, payload(r.ID, all[0])).Done())
	for tag := 1; tag < len(all); tag++ {
		done = append(done, next.isend(tag, payload(r.ID+tag, all[tag])).Done())
	}
	for i, c := range done {
		select {
		case <-c:
		case <-r.Ctx.Done():
			r.Fatalf("request %d did not finish by itself", i)
		}
	}
	r.Meet("finished")
	for tag, size := range all {
		previous.same(bufs[tag], payload(previous.peer+tag, size))
	}
}

func TestStartedTransfersFinishWithNoFurtherCall(t *testing.T) {
	t.Parallel()
	alone(t, func(e end) { passUnattended(e.Rank) })
	testjob.Run(t, 3, passUnattended)
}

func TestTransfersFinishWithOneProcessorForManyRanks(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	testjob.Run(t, 6, passUnattended)
}

func TestSenderNeedNotWaitForItsMessageToArrive(t *testing.T) {
	t.Parallel()
	// The sender never asks for Done, which might be what starts progress.
	oneWay(t, func(e end) {
		var reqs []*proc.Request
		for round, size := range sizes(e.Config) {
			for range 10 {
				reqs = append(reqs, e.isend(0, payload(round, size)))
			}
			e.Await("received", round)
		}
		e.wait(reqs...)
	}, func(e end) {
		for round, size := range sizes(e.Config) {
			for range 10 {
				e.expect(0, payload(round, size))
			}
			e.Signal("received", round)
		}
	})
}

func TestReceiverNeedNotWaitForASendToFinish(t *testing.T) {
	t.Parallel()
	oneWay(t, func(e end) {
		e.Await("posted")
		for tag, size := range sizes(e.Config) {
			e.Must(proc.Ssend(e.Ctx, e.World, e.peer, tag, payload(tag, size)))
		}
		e.Signal("sent")
	}, func(e end) {
		var bufs [][]byte
		var reqs []*proc.Request
		for tag, size := range sizes(e.Config) {
			bufs = append(bufs, make([]byte, size))
			reqs = append(reqs, e.irecv(tag, bufs[tag]))
		}
		e.Signal("posted")
		e.Await("sent")
		for tag, size := range sizes(e.Config) {
			e.finish(reqs[tag], bufs[tag], tag, payload(tag, size))
		}
	})
}

func TestManyGoroutinesShareOneRank(t *testing.T) {
	t.Parallel()
	const goroutines, rounds = 6, 30
	testjob.Run(t, 3, func(r *testjob.Rank) {
		r.Together(goroutines, func(tag int) {
			distance := tag % r.Size
			next, previous := (r.ID+distance)%r.Size, with(r, (r.ID+r.Size-distance)%r.Size)
			for round := range rounds {
				buf := payload(r.ID+round, []int{0, 8, 100, 1000, 8, r.Config.Limits().EagerBytes + 1}[round%6])
				status, err := proc.Sendrecv(r.Ctx, r.World, next, tag, buf, previous.peer, tag, buf)
				r.Must(err)
				previous.got(status, buf, tag, payload(previous.peer+round, len(buf)))
			}
		})
	})
}
