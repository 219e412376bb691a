package proc_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/internal/transport/faultnet"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// keepResetting resets some link every few milliseconds until the test ends, and counts that.
func keepResetting(t *testing.T, n *faultnet.Network, ranks int) *atomic.Int64 {
	resets, over := new(atomic.Int64), make(chan struct{})
	var resetter sync.WaitGroup
	t.Cleanup(func() {
		close(over)
		resetter.Wait()
	})
	resetter.Go(func() {
		for dice := rand.New(rand.NewPCG(1, 2)); ; resets.Add(1) {
			select {
			case <-time.After(time.Duration(dice.IntN(12_000)) * time.Microsecond):
			case <-over:
				return
			}
			pair := dice.Perm(ranks)
			n.Reset(pair[0], pair[1])
		}
	})
	return resets
}

func TestResetsLoseNothingOfMessagesCollectivesOrWindows(t *testing.T) {
	t.Parallel()
	const ranks = 3
	enoughResets := int64(60)
	if testing.Short() {
		enoughResets = 15
	}
	for _, c := range []testjob.Config{{Path: testjob.TCP}, {Path: testjob.TCP, Shrunk: true}, {Path: testjob.Mixed}} {
		for _, tls := range []bool{false, true} {
			t.Run(fmt.Sprint(c, "/tls=", tls), func(t *testing.T) {
				n, through := testjob.NewNetwork(t)
				resets := keepResetting(t, n, ranks)
				c.Run(t, ranks, func(r *testjob.Rank) {
					w, err := osc.Create(r.Ctx, r.World, make([]byte, huge(c)/4))
					r.Must(err)
					for round, seen := 0, []int64{0}; seen[0] < enoughResets; round++ {
						passRound(r, w, round)
						r.Must(coll.Allreduce(r.Ctx, r.World, []int64{resets.Load()}, seen, proc.Max))
					}
					r.Must(w.Free(r.Ctx))
				}, through, proc.WithTLS(tls))
			})
		}
	}
}

// passRound gives the next rank payloads of every kind of size, by message and through a window.
func passRound(r *testjob.Rank, w *osc.Window[byte], round int) {
	next, previous := with(r, (r.ID+1)%r.Size), with(r, (r.ID+r.Size-1)%r.Size)
	sizes := []int{8, short(r.Config), long(r.Config), len(w.Local()), 100}
	var sends []*proc.Request
	for i, size := range sizes {
		sends = append(sends, next.isend(0, payload(round+i+r.ID, size)))
	}
	for i, size := range sizes {
		previous.expect(0, payload(round+i+previous.peer, size))
	}
	r.Must(proc.WaitAll(r.Ctx, sends...))

	size := sizes[round%len(sizes)]
	put, got := payload(round+r.ID, size), blank(size)
	r.Must(w.Fence(r.Ctx))
	r.Must(w.Put(next.peer, 0, put))
	r.Must(w.Fence(r.Ctx))
	clear(put)
	r.Must(w.Get(next.peer, 0, got))
	r.Must(w.Fence(r.Ctx, osc.NoSucceed))
	next.same(got, payload(round+r.ID, size))
}

func TestABufferThatIsReusedAfterItsSendIsNotWhatIsSentAgain(t *testing.T) {
	c := testjob.Config{Path: testjob.TCP}
	for _, size := range []int{8, short(c), c.Limits().EagerBytes, long(c), huge(c)} {
		n, through := testjob.NewNetwork(t)
		c.Run(t, 2, roles(func(e end) {
			for round := range 8 {
				buf := payload(round, size)
				e.send(0, buf)
				clear(buf)
				n.Reset(0, 1)
			}
		}, func(e end) {
			for round := range 8 {
				e.expect(0, payload(round, size))
			}
		}), through)
	}
}

func TestCloseDeliversWhatAResetHasLost(t *testing.T) {
	n, through := testjob.NewNetwork(t)
	testjob.Config{Path: testjob.TCP}.Run(t, 2, roles(func(e end) {
		n.Freeze(0, 1)
		e.send(0, payload(0, 1000))
		time.AfterFunc(moment, func() { // by then the goodbye is lost with it
			n.Reset(0, 1)
			n.HealAll()
		})
	}, func(e end) {
		e.expect(0, payload(0, 1000))
		e.Fails(e.awaitLoss(), proc.ErrLeft)
	}), through)
}

func TestAStreamResumesWhileItsSenderComputes(t *testing.T) {
	n, through := testjob.NewNetwork(t)
	testjob.Config{Path: testjob.TCP}.Run(t, 2, roles(func(e end) {
		n.Freeze(0, 1)
		e.send(0, payload(0, 1000))
		time.Sleep(moment)
		n.Reset(0, 1)
		n.HealAll()
		e.Await("received")
	}, func(e end) {
		e.expect(0, payload(0, 1000))
		e.Signal("received")
	}), through)
}

// Making a session takes longer than one of the eight beats in a time-out.
func slowLinkMends(t *testing.T) {
	timeout, latency := 2*faultTimeout, faultTimeout/45
	n, through := sleepyNetwork(t)
	testjob.Config{Path: testjob.TCP}.Run(t, 2, roles(func(e end) {
		n.Freeze(1, 0)
		time.Sleep(timeout * 3 / 8)
		n.Reset(0, 1)
		n.HealAll()
		n.Delay(0, 1, latency)
		n.Delay(1, 0, latency)
		e.mark()
		e.awaitMark()
		time.Sleep(timeout / 2)
		e.mark()
	}, func(e end) {
		e.awaitMark()
		e.mark()
		e.awaitMark()
	}), through, proc.WithPeerTimeout(timeout))
}
