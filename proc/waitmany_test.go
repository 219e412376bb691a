package proc_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

func TestOnlyNilRequestsNeedNoWaiting(t *testing.T) {
	for _, reqs := range [][]*proc.Request{nil, {nil, nil}} {
		if indices, err := proc.WaitSome(testjob.Ended(), reqs...); len(indices) != 0 || err != nil {
			t.Errorf("WaitSome(%v) = %v, %v; want none, nil", reqs, indices, err)
		}
		if done, err := proc.TestAll(reqs...); !done || err != nil {
			t.Errorf("TestAll(%v) = %t, %v; want true, nil", reqs, done, err)
		}
		if i, _, done, err := proc.TestAny(reqs...); i != proc.Undefined || !done || err != nil {
			t.Errorf("TestAny(%v) = %d, %t, %v; want Undefined, true, nil", reqs, i, done, err)
		}
	}
}

func TestWaitSomeReturnsAllThatHaveFinishedAndJoinsTheirErrors(t *testing.T) {
	inPair(t, func(e end) {
		e.send(5, payload(5, 8))
		e.send(1, payload(1, 9))
		e.mark()
		e.sendWhenAsked(2)
	}, func(e end) {
		late, early := blank(8), blank(8)
		reqs := []*proc.Request{nil, e.irecv(1, blank(8)), e.irecv(2, late), e.irecv(-1, nil), nil, e.irecv(5, early)}
		e.awaitMark()
		for range 2 {
			indices, err := proc.WaitSome(e.Ctx, reqs...)
			equal(e.Rank, fmt.Sprint(indices), "[1 3 5]")
			e.Fails(err, proc.ErrTruncated)
			e.Fails(err, proc.ErrTag)
		}
		e.finish(reqs[5], early, 5, payload(5, 8))
		reqs[1], reqs[3], reqs[5] = nil, nil, nil

		indices, err := proc.WaitSome(e.within(moment), reqs...)
		equal(e.Rank, len(indices), 0)
		e.Fails(err, context.DeadlineExceeded)
		e.pending(reqs[2])

		e.ask()
		indices, err = proc.WaitSome(e.Ctx, reqs...)
		e.Must(err)
		equal(e.Rank, fmt.Sprint(indices), "[2]")
		e.same(late, payload(0, 8))
	})
}

func TestTestAllHoldsItsErrorsUntilEveryRequestHasFinished(t *testing.T) {
	alone(t, func(e end) {
		reqs := []*proc.Request{nil, e.irecv(-1, nil), e.irecv(1, blank(8)), nil, e.irecv(2, nil)}
		e.send(1, payload(1, 9))
		done, err := proc.TestAll(reqs...)
		e.Must(err)
		equal(e.Rank, done, false)

		e.send(2, nil)
		e.wait(reqs[4])
		done, err = proc.TestAll(reqs...)
		equal(e.Rank, done, true)
		e.Fails(err, proc.ErrTag)
		e.Fails(err, proc.ErrTruncated)
	})
}

func TestTestAnyGivesTheResultOfAFinishedRequestOrUndefined(t *testing.T) {
	alone(t, func(e end) {
		reqs := []*proc.Request{nil, e.irecv(1, blank(8)), e.irecv(2, blank(4)), nil}
		for _, tag := range []int{2, 1} {
			i, _, done, err := proc.TestAny(reqs...)
			equal(e.Rank, [...]any{i, done, err}, [...]any{proc.Undefined, false, nil})

			e.send(tag, payload(tag, 8))
			e.mark()
			e.awaitMark()
			i, status, done, err := proc.TestAny(reqs...)
			equal(e.Rank, [...]any{i, done, status}, [...]any{tag, true, proc.Status{Tag: tag, Count: 8 / tag, Bytes: 8}})
			e.Fails(err, map[int]error{2: proc.ErrTruncated}[tag])
			reqs[tag] = nil
		}
	})
}

func TestLoopOfTestAllOrTestAnyAloneFinishesRequests(t *testing.T) {
	t.Parallel()
	// Nothing wakes a rank for a short message, so only the loop can find it.
	polls := []func(...*proc.Request) (bool, error){proc.TestAll, func(reqs ...*proc.Request) (bool, error) {
		_, _, done, err := proc.TestAny(reqs...)
		return done, err
	}}
	each := func(e end, start func(id int, buf []byte) *proc.Request) {
		for i, size := range []int{8, 8, long(e.Config), long(e.Config)} {
			buf := blank(size)
			req := start(i, buf)
			for done := false; !done; {
				var err error
				done, err = polls[i%2](nil, req)
				e.Must(err)
				e.Must(e.Ctx.Err())
			}
			e.same(buf, payload(i, size))
		}
	}
	inPair(t, func(e end) {
		each(e, func(id int, buf []byte) *proc.Request {
			copy(buf, payload(id, len(buf)))
			e.Await("posted", id)
			return e.isend(0, buf)
		})
	}, func(e end) {
		each(e, func(id int, buf []byte) *proc.Request {
			defer e.Signal("posted", id)
			return e.irecv(0, buf)
		})
	})
}
