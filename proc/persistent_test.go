package proc_test

import (
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

func (e end) made(req *proc.Request, err error) *proc.Request {
	e.Must(err)
	return req
}

func (e end) sendInit(tag int, data []byte) *proc.Request {
	return e.made(proc.SendInit(e.World, e.peer, tag, data))
}

func (e end) recvInit(tag int, buf []byte) *proc.Request {
	return e.made(proc.RecvInit(e.World, e.peer, tag, buf))
}

// rerun starts a request and returns how its operation ends.
func (e end) rerun(req *proc.Request) (proc.Status, error) {
	e.Must(req.Start())
	return req.Wait(e.Ctx)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (e end) awaitClosed(done <-chan struct{}) {
	select {
	case <-done:
	case <-e.Ctx.Done():
		e.Fatalf("Done was never closed")
	}
}

func TestEachStartCarriesWhatTheBufferThenHolds(t *testing.T) {
	t.Parallel()
	exchange := func(e end) {
		var out, in [][]byte
		var recvs, sends []*proc.Request
		for tag, size := range sizes(e.Config) {
			out, in = append(out, blank(size)), append(in, blank(size))
			recvs, sends = append(recvs, e.recvInit(tag, in[tag])), append(sends, e.sendInit(tag, out[tag]))
		}
		for round := range 40 {
			for tag, buf := range out {
				copy(buf, payload(8*round+2*tag+e.ID, len(buf)))
			}
			// Messages find their receives posted in even rounds, and wait for them in odd ones.
			turns := [][]*proc.Request{recvs, sends}
			e.Must(proc.StartAll(turns[round%2]...))
			e.mark()
			e.awaitMark()
			e.Must(proc.StartAll(turns[1-round%2]...))
			for tag, buf := range in {
				e.finish(recvs[tag], buf, tag, payload(8*round+2*tag+e.peer, len(buf)))
			}
			e.wait(sends...)
		}
	}
	alone(t, exchange)
	twoRanks(t, exchange, exchange)
}

func TestPersistentWildcardsMatchAfreshAtEachStart(t *testing.T) {
	t.Parallel()
	const rounds = 12
	data := func(r *testjob.Rank, round int) []byte { return payload(round, sizes(r.Config)[round%4]) }
	testjob.Each(t, func(t *testing.T, c testjob.Config) {
		c.Run(t, 3, func(r *testjob.Rank) {
			e := with(r, 0)
			if r.ID > 0 {
				for round := r.ID - 1; round < rounds; round += 2 {
					e.awaitMark()
					e.send(round, data(r, round))
				}
				return
			}
			buf := blank(long(c))
			req := e.made(proc.RecvInit(e.World, proc.AnySource, proc.AnyTag, buf))
			for round := range rounds {
				e := with(r, 1+round%2)
				e.Must(req.Start())
				e.mark()
				e.finish(req, buf, round, data(r, round))
			}
		})
	})
}

func TestPersistentLayoutsMoveOnlyWhatTheyPick(t *testing.T) {
	inPair(t, func(e end) {
		for _, n := range []int{4, long(e.Config)} {
			buf := make([]byte, 2*n)
			req := e.made(proc.SendLayoutInit(e.World, e.peer, 0, buf, e.strided(n, 1, 2)))
			for round := range 3 {
				copy(buf, payload(round, 2*n))
				e.Must(errOf(e.rerun(req)))
			}
		}
	}, func(e end) {
		for _, n := range []int{4, long(e.Config)} {
			buf, want := blank(3*n), blank(3*n)
			req := e.made(proc.RecvLayoutInit(e.World, e.peer, 0, buf, e.strided(n, 1, 3)))
			for round := range 3 {
				status, err := e.rerun(req)
				e.Must(err)
				equal(e.Rank, status.Count, n)
				sent := payload(round, 2*n)
				for i := range n {
					want[3*i] = sent[2*i]
				}
				e.same(buf, want)
			}
		}
	})
}

func TestPersistentTransfersWithNullAreEmptyAndImmediate(t *testing.T) {
	alone(t, func(e end) {
		null, buf := with(e.Rank, proc.Null), blank(8)
		send, recv := null.sendInit(3, buf), null.recvInit(3, buf)
		for range 3 {
			e.Must(proc.StartAll(send, recv))
			e.Must(proc.WaitAll(testjob.Ended(), send, recv))
			status, _, _ := recv.Test()
			equal(e.Rank, status, proc.Status{Source: proc.Null, Tag: proc.AnyTag})
		}
		e.same(buf, blank(8))
		e.nothingWaits()
	})
}

func TestPersistentRequestWithBadArgumentsIsNotMade(t *testing.T) {
	alone(t, func(e end) {
		refused := func(req *proc.Request, err error) error {
			equal(e.Rank, req, nil)
			return err
		}
		buf := blank(4)
		e.Fails(refused(proc.SendInit(e.World, proc.AnySource, 0, buf)), proc.ErrRank)
		e.Fails(refused(proc.SendInit(e.World, 0, proc.AnyTag, buf)), proc.ErrTag)
		e.Fails(refused(proc.RecvInit(e.World, 0, 0, []string{""})), proc.ErrType)
		e.Fails(refused(proc.SendLayoutInit(e.World, 0, 0, buf, e.strided(3, 1, 2))), proc.ErrCount)
		e.Fails(refused(proc.RecvLayoutInit(e.World, 0, 0, buf, e.strided(2, 2, 1))), proc.ErrCount)
		e.Must(mentions(refused(proc.RecvInit(e.World, 1, 7, buf)), "RecvInit from rank 1 with tag 7"))
		e.Must(mentions(refused(proc.SendInit(nil, 0, 0, buf)), "nil"))
	})
}

func TestInactiveRequestCountsAsCompleteAndMovesNothing(t *testing.T) {
	alone(t, func(e end) {
		ended, buf := testjob.Ended(), blank(8)
		complete := func(req *proc.Request) {
			e.Must(errOf(req.Wait(ended)))
			e.Must(proc.WaitAll(ended, req))
			_, done, _ := req.Test()
			all, _ := proc.TestAll(req)
			i, _, _ := proc.WaitAny(ended, nil, req)
			equal(e.Rank, [...]any{done, all, i, isClosed(req.Done()), req.Cancel()}, [...]any{true, true, 1, true, false})
		}
		send, recv := e.sendInit(0, payload(0, 8)), e.recvInit(0, buf)
		complete(send)
		complete(recv)
		e.nothingWaits()

		e.Must(proc.StartAll(recv, send))
		e.wait(recv, send)
		e.send(0, payload(1, 5))
		complete(send)
		complete(recv)
		e.expect(0, payload(1, 5))
		e.finish(recv, buf, 0, payload(0, 8))
	})
}

func TestStartRefusesARequestThatIsActiveOrNotPersistent(t *testing.T) {
	alone(t, func(e end) {
		buf, data := blank(8), payload(2, long(e.Config))
		recv, send := e.recvInit(1, buf), e.sendInit(2, data)
		e.Must(proc.StartAll(recv, nil, send))
		e.Must(mentions(recv.Start(), "RecvInit from rank 0 with tag 1", "has not completed"))
		e.Must(mentions(send.Start(), "SendInit to rank 0 with tag 2", "has not completed"))

		pending, finished, rejected := e.irecv(3, nil), e.isend(4, nil), proc.Isend[byte](nil, 0, 0, nil)
		e.wait(finished)
		for _, req := range []*proc.Request{pending, finished, rejected} {
			e.Must(mentions(req.Start(), "not a persistent"))
		}

		// StartAll goes on to the last request, and the refusals change nothing.
		e.Must(mentions(proc.StartAll(send, pending, e.sendInit(1, payload(1, 8))), "has not completed", "not a persistent"))
		e.finish(recv, buf, 1, payload(1, 8))
		e.expect(2, data)
		e.expect(4, nil)
		e.wait(send)
		e.pending(pending)
		e.nothingWaits()
	})
}

func TestCancelAndDoneConcernOnlyTheStartUnderWay(t *testing.T) {
	const rounds = 3
	inPair(t, func(e end) {
		for range rounds {
			e.sendWhenAsked(5)
		}
	}, func(e end) {
		buf := blank(8)
		req := e.recvInit(5, buf)
		start := func() <-chan struct{} {
			e.Must(req.Start())
			equal(e.Rank, isClosed(req.Done()), false)
			return req.Done()
		}
		for range rounds {
			clear(buf)
			done := start()
			equal(e.Rank, req.Cancel(), true)
			equal(e.Rank, isClosed(done), true)
			e.Fails(errOf(req.Wait(e.Ctx)), proc.ErrCanceled)

			done = start()
			e.ask()
			e.awaitClosed(done)
			e.finish(req, buf, 5, payload(0, 8))
		}
	})
}

func TestTruncationDoesNotOutlastItsStart(t *testing.T) {
	lengths := func(e end) []int { return []int{9, 8, long(e.Config), 3, 9, 9, 0} }
	inPair(t, func(e end) {
		for i, size := range lengths(e) {
			e.awaitMark()
			e.send(0, payload(i, size))
		}
	}, func(e end) {
		buf := blank(8)
		req := e.recvInit(0, buf)
		for i, size := range lengths(e) {
			e.Must(req.Start())
			e.mark()
			status, err := req.Wait(e.Ctx)
			e.Fails(err, map[bool]error{true: proc.ErrTruncated}[size > len(buf)])
			equal(e.Rank, status, proc.Status{Source: e.peer, Count: min(size, len(buf)), Bytes: int64(size)})
			e.same(buf[:status.Count], payload(i, status.Count))
		}
	})
}

func TestEveryStartFailsOnceThePeerOrTheJobIsGone(t *testing.T) {
	t.Parallel()
	// Both ranks have requests under way when rank 1 departs.
	failing := func(e end, depart func(), check func(error)) {
		reqs := []*proc.Request{e.recvInit(0, blank(8)), e.sendInit(1, payload(1, long(e.Config)))}
		e.Must(proc.StartAll(reqs...))
		eager := e.sendInit(2, payload(2, 8))
		e.Must(errOf(e.rerun(eager)))
		e.Meet("started")
		depart()
		for _, req := range reqs {
			check(errOf(req.Wait(e.Ctx)))
		}
		for _, req := range append(reqs, eager, eager) {
			check(errOf(e.rerun(req)))
		}
	}
	eachDeparture(t, func(t *testing.T, depart func(end), gone func(end, error)) {
		inPair(t, func(e end) {
			failing(e, func() {}, func(err error) { gone(e, err) })
		}, func(e end) {
			failing(e, func() { depart(e) }, func(err error) { e.Fails(err, proc.ErrClosed) })
		})
	})
}

func TestFreeLetsAStartFinishAndFailsTheNext(t *testing.T) {
	exchange := func(e end) {
		c, err := e.World.Dup(e.Ctx)
		e.Must(err)
		buf := blank(long(e.Config))
		recv := e.made(proc.RecvInit(c, e.peer, 0, buf))
		send := e.made(proc.SendInit(c, e.peer, 0, payload(e.ID, len(buf))))
		eager := e.made(proc.SendInit(c, e.peer, 1, payload(1, 8)))
		e.Must(proc.StartAll(recv, send))
		e.Must(c.Free())
		e.finish(recv, buf, 0, payload(e.peer, len(buf)))
		e.wait(send)
		for _, req := range []*proc.Request{recv, send, eager} {
			e.Fails(errOf(e.rerun(req)), proc.ErrClosed)
		}
	}
	inPair(t, exchange, exchange)
}

func TestRestartAllocatesNothing(t *testing.T) {
	var reqs []*proc.Request // each rank is a process, and has its own
	allocatesAtMost(t, 0, func(e end, buf []float64) {
		if reqs == nil {
			reqs = append(reqs, e.made(proc.RecvInit(e.World, e.peer, 0, buf[:2])), e.made(proc.SendInit(e.World, e.peer, 0, buf[2:])))
		}
		e.Must(proc.StartAll(reqs...))
		e.wait(reqs...)
	})
}
