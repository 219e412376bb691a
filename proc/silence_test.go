package proc_test

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// peerTimeout is long enough that a busy machine silences no rank by accident.
const peerTimeout = 1500 * time.Millisecond

// The cases spend their time asleep, so they all run at once.
func TestPeerTimeout(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*testing.T){
		"a silent TCP peer has died for good":    silentPeerDies,
		"a rank that computes is not silent":     computingRankLives,
		"nor is one with many goroutines":        starvedRankLives,
		"a suspension does not end a dial":       suspendedDialLives,
		"a rank that sleeps is not silent":       sleepingRankLives,
		"a shared-memory peer never times out":   stoppedRankLives(testjob.Shm, peerTimeout),
		"zero means never":                       stoppedRankLives(testjob.TCP, 0),
		"it bounds how long Close waits":         closeWithSilentPeer(peerTimeout, time.Minute),
		"without it the context bounds the wait": closeWithSilentPeer(0, peerTimeout),
	})
}

func silentPeerDies(t *testing.T) {
	job := testjob.Config{Path: testjob.TCP}.Spawn(t, 2, roles(func(e end) {
		e.awaitMark()
		e.Signal("ready")
		e.died(e.awaitLoss())
		e.Signal("timed out")
		e.Await("woke")
		e.died(errOf(proc.Recv[byte](e.Ctx, e.World, e.peer, 0, nil)))
		e.died(proc.Send[byte](e.Ctx, e.World, e.peer, 0, nil))
	}, func(e end) {
		e.mark()
		e.Await("timed out")
		e.died(proc.Ssend[byte](e.Ctx, e.World, e.peer, 0, nil))
		e.Signal("woke")
	}), proc.WithPeerTimeout(peerTimeout))
	job.Await("ready")
	job.Stop(1)
	job.Await("timed out")
	job.Continue(1)
	job.Wait()
}

func sleepingRankLives(t *testing.T) {
	testjob.Config{Path: testjob.TCP}.Spawn(t, 2, roles(end.awaitMark, func(e end) {
		time.Sleep(2 * peerTimeout)
		e.mark()
	}), proc.WithPeerTimeout(peerTimeout)).Wait()
}

func computingRankLives(t *testing.T) {
	if !testjob.Long() {
		t.Skip("needs WEFT_TEST_LONG=1, as it keeps a processor busy for seconds")
	}
	testjob.Config{Path: testjob.TCP}.Spawn(t, 2, roles(end.awaitMark, func(e end) {
		runtime.GOMAXPROCS(1)
		for start := time.Now(); time.Since(start) < 2*peerTimeout; {
			payload(0, 1<<10)
		}
		e.mark()
	}), proc.WithPeerTimeout(peerTimeout)).Wait()
}

// Rank 2 has been linked to ranks 1 and 3 from the start, and rank 0 dials it meanwhile.
func starvedRankLives(t *testing.T) {
	if !testjob.Long() {
		t.Skip("needs WEFT_TEST_LONG=1, as it keeps a processor busy for seconds")
	}
	testjob.Config{Path: testjob.TCP}.Spawn(t, 4, func(r *testjob.Rank) {
		switch r.ID {
		case 0:
			r.Await("computing")
			with(r, 2).mark()
		case 2:
			runtime.GOMAXPROCS(1)
			time.AfterFunc(peerTimeout/4, func() { r.Signal("computing") })
			start := time.Now()
			r.Together(1000, func(int) {
				for time.Since(start) < 4*peerTimeout {
				}
			})
			with(r, 0).awaitMark()
		}
		r.Must(coll.Barrier(r.Ctx, r.World))
	}, proc.WithPeerTimeout(peerTimeout)).Wait()
}

func suspendedDialLives(t *testing.T) {
	job := testjob.Config{Path: testjob.TCP}.Spawn(t, 4, func(r *testjob.Rank) {
		r.Signal("ready", r.ID)
		switch r.ID {
		case 0:
			r.Await("stopped")
			send := with(r, 2).isend(markTag, nil)
			r.Signal("dialling")
			r.Must(errOf(send.Wait(r.Ctx)))
		case 2:
			with(r, 0).awaitMark()
		}
		r.Must(coll.Barrier(r.Ctx, r.World))
	}, proc.WithPeerTimeout(peerTimeout))
	for rank := range 4 {
		job.Await("ready", rank)
	}
	job.Stop(2)
	job.Signal("stopped")
	job.Await("dialling")
	time.Sleep(peerTimeout / 8)
	for _, rank := range []int{0, 1, 3} {
		job.Stop(rank)
	}
	time.Sleep(2 * peerTimeout)
	for _, rank := range []int{0, 1, 3, 2} {
		job.Continue(rank)
	}
	job.Wait()
}

func stoppedRankLives(path testjob.Path, timeout time.Duration) func(*testing.T) {
	return func(t *testing.T) {
		job := testjob.Config{Path: path}.Spawn(t, 2, roles(func(e end) {
			e.awaitMark()
			e.Signal("ready")
			e.awaitMark()
		}, func(e end) {
			e.mark()
			e.Await("continued")
			e.mark()
		}), proc.WithPeerTimeout(timeout))
		job.Await("ready")
		job.Stop(1)
		time.Sleep(2 * peerTimeout)
		job.Continue(1)
		job.Signal("continued")
		job.Wait()
	}
}

func closeWithSilentPeer(timeout, limit time.Duration) func(*testing.T) {
	return func(t *testing.T) {
		job := testjob.Config{Path: testjob.TCP}.Spawn(t, 2, roles(func(e end) {
			e.awaitMark()
			e.Signal("ready")
			e.Await("stopped")
			e.send(0, payload(0, 8))
			start := time.Now()
			err := e.Job.Close(e.within(limit))
			if timeout == 0 {
				e.Fails(err, context.DeadlineExceeded)
			}
			if took := time.Since(start); took < moment || took > promptly {
				e.Fatalf("Close returned %v after %v", err, took)
			}
			e.Signal("closed")
		}, func(e end) {
			e.mark()
			<-e.Ctx.Done()
		}), proc.WithPeerTimeout(timeout))
		job.Await("ready")
		job.Stop(1)
		job.Signal("stopped")
		job.Await("closed")
		job.Kill(1)
		job.Wait()
	}
}
