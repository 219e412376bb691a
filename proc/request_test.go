package proc_test

import (
	"testing"
	"time"

	"github.com/weft/weft/proc"
)

func TestFinishedRequestKeepsItsResult(t *testing.T) {
	t.Parallel()
	oneWay(t, func(e end) {
		e.Await("posted")
		for i := range 20 {
			e.send(i, payload(i, 8+i))
		}
	}, func(e end) {
		buf := make([]byte, 8)
		req := e.irecv(0, buf)
		early := req.Done()
		e.pending(req)
		e.Signal("posted")
		e.Together(3, func(int) { e.finish(req, buf, 0, payload(0, 8)) })
		for i := 1; i < 20; i++ {
			e.expect(i, payload(i, 8+i))
		}
		<-early
		<-req.Done()
		e.finish(req, buf, 0, payload(0, 8))
		status, done, err := req.Test()
		e.Must(err)
		equal(e.Rank, done, true)
		e.got(status, buf, 0, payload(0, 8))
	})
}

func TestLoopOfTestAloneFinishesARequest(t *testing.T) {
	t.Parallel()
	poll := func(e end, req *proc.Request) {
		for done := false; !done; {
			var err error
			_, done, err = req.Test()
			e.Must(err)
			e.Must(e.Ctx.Err())
		}
	}
	oneWay(t, func(e end) {
		poll(e, e.isend(0, payload(0, long(e.Config))))
	}, func(e end) {
		buf := make([]byte, long(e.Config))
		poll(e, e.irecv(0, buf))
		e.same(buf, payload(0, len(buf)))
	})
}

func TestCancelWithdrawsAnUnmatchedReceive(t *testing.T) {
	t.Parallel()
	oneWay(t, func(e end) {
		e.Await("cancelled")
		e.send(1, payload(1, 8))
	}, func(e end) {
		first, second := blank(8), blank(8)
		cancelled, kept := e.irecv(1, first), e.irecv(1, second)
		e.Together(2, func(i int) {
			if i == 0 {
				e.Fails(errOf(cancelled.Wait(e.Ctx)), proc.ErrCanceled)
				return
			}
			time.Sleep(moment)
			equal(e.Rank, cancelled.Cancel(), true)
		})
		equal(e.Rank, cancelled.Cancel(), false)
		<-cancelled.Done()
		e.Signal("cancelled")
		e.finish(kept, second, 1, payload(1, 8))
		e.same(first, blank(8))
	})
}

func TestCancelLeavesOtherRequestsAlone(t *testing.T) {
	t.Parallel()
	oneWay(t, func(e end) {
		reqs := []*proc.Request{e.isend(0, payload(0, long(e.Config))), proc.Issend(e.World, e.peer, 1, payload(1, 8))}
		for _, req := range reqs {
			equal(e.Rank, req.Cancel(), false)
		}
		e.mark()
		e.wait(reqs...)
	}, func(e end) {
		e.awaitMark()
		for tag, size := range []int{long(e.Config), 8} {
			buf := make([]byte, size)
			matched := e.irecv(tag, buf)
			equal(e.Rank, matched.Cancel(), false)
			e.finish(matched, buf, tag, payload(tag, size))
			equal(e.Rank, matched.Cancel(), false)
			e.finish(matched, buf, tag, payload(tag, size))
		}
	})
}

func TestCancelRacingWithArrivalLosesNoMessage(t *testing.T) {
	t.Parallel()
	const messages = 60
	data := func(e end, i int) []byte { return payload(i, []int{8, e.Config.Limits().EagerBytes + 1}[i%2]) }
	oneWay(t, func(e end) {
		for i := range messages {
			e.Must(proc.Ssend(e.Ctx, e.World, e.peer, i, data(e, i)))
		}
	}, func(e end) {
		for i := range messages {
			want := data(e, i)
			buf, unwritten := blank(len(want)), blank(len(want))
			for {
				req := e.irecv(proc.AnyTag, buf)
				_, _, _ = req.Test() // gives the message a chance to win
				if !req.Cancel() {
					e.finish(req, buf, i, want)
					break
				}
				e.Fails(errOf(req.Wait(e.Ctx)), proc.ErrCanceled)
				e.same(buf, unwritten)
				e.Must(e.Ctx.Err())
			}
		}
	})
}

func TestWaitAllOutlastsAFailureAndJoinsTheErrors(t *testing.T) {
	t.Parallel()
	oneWay(t, func(e end) {
		e.send(1, payload(1, 9))
		e.Await("waiting")
		time.Sleep(moment)
		e.send(2, payload(2, 8))
	}, func(e end) {
		buf := make([]byte, 8)
		reqs := []*proc.Request{nil, e.irecv(-1, nil), e.irecv(1, make([]byte, 8)), nil, e.irecv(2, buf)}
		e.Signal("waiting")
		err := proc.WaitAll(e.Ctx, reqs...)
		e.Fails(err, proc.ErrTag)
		e.Fails(err, proc.ErrTruncated)
		e.same(buf, payload(2, 8))
	})
}

func TestWaitAnyReturnsAFinishedRequest(t *testing.T) {
	t.Parallel()
	order := []int{2, 0, 3}
	oneWay(t, func(e end) {
		for _, tag := range order {
			e.Await("waiting for", tag)
			e.send(tag, payload(tag, 8))
		}
	}, func(e end) {
		bufs := [][]byte{blank(8), nil, blank(8), blank(4)}
		reqs := []*proc.Request{e.irecv(0, bufs[0]), nil, e.irecv(2, bufs[2]), e.irecv(3, bufs[3])}
		for _, tag := range order {
			e.Signal("waiting for", tag)
			for range 2 {
				i, status, err := proc.WaitAny(e.Ctx, reqs...)
				equal(e.Rank, i, tag)
				equal(e.Rank, status, proc.Status{Source: e.peer, Tag: tag, Count: len(bufs[tag]), Bytes: 8})
				e.Fails(err, map[int]error{3: proc.ErrTruncated}[tag])
			}
			reqs[tag] = nil
		}
	})
}

func TestWaitingForNothingReturnsAtOnce(t *testing.T) {
	for _, reqs := range [][]*proc.Request{nil, {nil, nil}} {
		must(t, proc.WaitAll(t.Context(), reqs...))
		if i, _, err := proc.WaitAny(t.Context(), reqs...); i != proc.Undefined || err != nil {
			t.Errorf("WaitAny(%v) = %d, %v; want Undefined, nil", reqs, i, err)
		}
	}
}
