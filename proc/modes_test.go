package proc_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

func TestCompletedSendNoLongerReadsItsBuffer(t *testing.T) {
	t.Parallel()
	oneWay(t, func(e end) {
		for _, size := range sizes(e.Config) {
			buf := make([]byte, size)
			for i, c := range sendCalls(buf) {
				copy(buf, payload(i, size))
				e.Must(c.do(e.Ctx, e.World, e.peer, i))
				clear(buf)
			}
		}
	}, func(e end) {
		for _, size := range sizes(e.Config) {
			time.Sleep(time.Millisecond) // lets a send that can finish early do so
			for i := range sendCalls[byte](nil) {
				e.expect(i, payload(i, size))
			}
		}
	})
}

func TestSynchronousSendWaitsForAMatch(t *testing.T) {
	t.Parallel()
	// The first half of the tags go by Issend, the rest by Ssend.
	const half = 4
	data := func(e end, tag int) []byte { return payload(tag, sizes(e.Config)[tag%half]) }
	oneWay(t, func(e end) {
		var reqs []*proc.Request
		for tag := range half {
			reqs = append(reqs, proc.Issend(e.World, e.peer, tag, data(e, tag)))
		}
		var returned atomic.Int32
		e.Together(half+1, func(i int) {
			if i < half {
				e.Must(proc.Ssend(e.Ctx, e.World, e.peer, half+i, data(e, half+i)))
				returned.Add(1)
				return
			}
			e.Await("probed")
			time.Sleep(moment)
			e.pending(reqs...)
			equal(e.Rank, returned.Load(), 0)
			e.Signal("checked")
		})
		e.wait(reqs...)
	}, func(e end) {
		for tag := range 2 * half {
			status, err := e.World.Probe(e.Ctx, e.peer, tag)
			e.Must(err)
			equal(e.Rank, status, proc.Status{Source: e.peer, Tag: tag, Bytes: int64(len(data(e, tag)))})
		}
		e.Signal("probed")
		e.Await("checked")
		for tag := range 2 * half {
			e.expect(tag, data(e, tag))
		}
	})
}

func TestOneGoroutineCanSendToItself(t *testing.T) {
	t.Parallel()
	testjob.Run(t, 2, func(r *testjob.Rank) {
		e := with(r, r.ID)
		for _, size := range sizes(r.Config) {
			for i, c := range sendCalls(payload(size, size)) {
				buf := make([]byte, size)
				req := e.irecv(i, buf)
				e.Must(c.do(e.Ctx, e.World, e.ID, i))
				e.finish(req, buf, i, payload(size, size))
			}
			req := proc.Issend(e.World, e.ID, 0, payload(size, size))
			e.pending(req)
			e.expect(0, payload(size, size))
			e.wait(req)
		}
	})
}

func TestNonblockingCallsReturnWhileThePeerIsStopped(t *testing.T) {
	t.Parallel()
	// The sends overfill a ring, and over TCP they start the connection.
	const messages = 300
	testjob.Each(t, func(t *testing.T, c testjob.Config) {
		data := payload(0, short(c))
		job := c.Spawn(t, 4, func(r *testjob.Rank) {
			r.Meet("joined")
			e := with(r, 2-r.ID)
			switch r.ID {
			case 0:
				e.Signal("ready")
				e.Await("stopped")
				reqs := []*proc.Request{e.irecv(0, nil), proc.Issend(e.World, e.peer, 0, data)}
				for range messages {
					reqs = append(reqs, e.isend(0, data))
				}
				e.pending(reqs[:2]...)
				e.nothingWaits()
				e.Signal("started")
				e.wait(reqs...)
			case 2:
				e.expect(0, data)
				for range messages {
					e.expect(0, data)
				}
				e.send(0, nil)
			}
			r.Meet("done")
		})
		job.Await("ready")
		job.Stop(2)
		job.Signal("stopped")
		job.Await("started")
		job.Continue(2)
		job.Wait()
	})
}

func TestSendrecvShiftsARingInPlace(t *testing.T) {
	t.Parallel()
	shift := func(r *testjob.Rank) {
		next, previous := (r.ID+1)%r.Size, with(r, (r.ID+r.Size-1)%r.Size)
		for _, size := range sizes(r.Config) {
			// The slices are the same, or one starts inside the other.
			for _, at := range [][2]int{{0, 0}, {0, size / 3}, {size / 3, 0}} {
				memory := make([]byte, 2*size)
				send, recv := memory[at[0]:][:size], memory[at[1]:][:size]
				copy(send, payload(r.ID, size))
				status, err := proc.Sendrecv(r.Ctx, r.World, next, 1, send, previous.peer, 1, recv)
				r.Must(err)
				previous.got(status, recv, 1, payload(previous.peer, size))
			}
		}
	}
	alone(t, func(e end) { shift(e.Rank) })
	testjob.Run(t, 3, shift)
}

func TestRanksFloodEachOtherWithoutDeadlock(t *testing.T) {
	t.Parallel()
	flood := func(e end) {
		buf := make([]byte, huge(e.Config))
		status, err := proc.Sendrecv(e.Ctx, e.World, e.peer, 0, payload(e.ID, len(buf)), e.peer, 0, buf)
		e.Must(err)
		e.got(status, buf, 0, payload(e.peer, len(buf)))
	}
	twoRanks(t, flood, flood)
}
