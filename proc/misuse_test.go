package proc_test

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"testing"
	"testing/synctest"
	"unsafe"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

// misuse runs fn as rank 0 of two, and checks that it sent and posted nothing.
func misuse(t *testing.T, fn func(end)) {
	t.Helper()
	testjob.Config{Path: testjob.Shm}.Run(t, 2, roles(func(e end) {
		e.Must(errOf(e.World.Probe(e.Ctx, e.peer, 0)))
		fn(e)
		e.expect(0, payload(1, 8))
		e.send(0, payload(2, 8))
	}, func(e end) {
		e.send(0, payload(1, 8))
		e.expectBy(e.peer, proc.AnyTag, 0, payload(2, 8))
	}))
}

// rejects checks that each call fails with want, in words that name the call
// and hold the others given.
func (e end) rejects(calls []call, rank, tag int, want error, words ...string) {
	for _, c := range calls {
		err := c.do(e.Ctx, e.World, rank, tag)
		if !errors.Is(err, want) {
			e.Fatalf("%s with rank %d and tag %d gave %q, want %q", c.name, rank, tag, fmt.Sprint(err), want)
		}
		e.Must(mentions(err, c.name))
		e.Must(mentions(err, words...))
	}
}

func TestSpecialValuesAreDistinctAndFarBelowZero(t *testing.T) {
	seen := map[int]bool{}
	for _, v := range []int{proc.AnySource, proc.AnyTag, proc.Null, proc.Undefined} {
		if seen[v] || v > -1000 {
			t.Errorf("%d is repeated, or within reach of arithmetic on ranks", v)
		}
		seen[v] = true
	}
}

func TestWrongRankIsNamed(t *testing.T) {
	misuse(t, func(e end) {
		for _, rank := range []int{-1, -2, 2, 77, math.MaxInt, math.MinInt} {
			e.rejects(allCalls([]byte{1}), rank, 0, proc.ErrRank, strconv.Itoa(rank))
		}
		e.rejects(allCalls([]byte{1}), proc.AnyTag, 0, proc.ErrRank)
		e.rejects(allCalls([]byte{1}), proc.Undefined, 0, proc.ErrRank)
		e.rejects(sendCalls([]byte{1}), proc.AnySource, 0, proc.ErrRank)
	})
}

func TestWrongTagIsNamed(t *testing.T) {
	tags := []int{-1, -77, math.MinInt}
	above := int64(proc.MaxTag) + 1
	if strconv.IntSize == 64 {
		tags = append(tags, int(above), int(2*above), math.MaxInt)
	}
	misuse(t, func(e end) {
		for _, tag := range tags {
			e.rejects(allCalls([]byte{1}), e.peer, tag, proc.ErrTag, strconv.Itoa(tag))
		}
		e.rejects(allCalls([]byte{1}), e.peer, proc.AnySource, proc.ErrTag)
		e.rejects(allCalls([]byte{1}), e.peer, proc.Null, proc.ErrTag)
		e.rejects(sendCalls([]byte{1}), e.peer, proc.AnyTag, proc.ErrTag)
	})
}

func rejectsType[T any](e end) {
	name := reflect.TypeFor[T]().String()
	for _, rank := range []int{e.peer, e.ID, proc.Null} {
		e.rejects(sendCalls(make([]T, 1)), rank, 0, proc.ErrType, name)
		e.rejects(sendCalls[T](nil), rank, 0, proc.ErrType, name)
		e.rejects(recvCalls[T](), rank, 0, proc.ErrType, name)
	}
}

func TestTypeWithPointersIsNamed(t *testing.T) {
	type nested struct {
		N     int
		Inner [2]struct{ Name string }
	}
	misuse(t, func(e end) {
		rejectsType[*int](e)
		rejectsType[string](e)
		rejectsType[[]byte](e)
		rejectsType[map[int]int](e)
		rejectsType[chan int](e)
		rejectsType[func()](e)
		rejectsType[any](e)
		rejectsType[unsafe.Pointer](e)
		rejectsType[nested](e)
	})
}

func TestSendrecvWithOneBadHalfStartsNeither(t *testing.T) {
	misuse(t, func(e end) {
		buf := make([]byte, 8)
		e.Fails(errOf(proc.Sendrecv(e.Ctx, e.World, e.peer, 0, buf, 77, 0, buf)), proc.ErrRank)
		e.Fails(errOf(proc.Sendrecv(e.Ctx, e.World, e.peer, 0, buf, e.peer, -1, buf)), proc.ErrTag)
		e.Fails(errOf(proc.Sendrecv(e.Ctx, e.World, 77, 0, buf, e.peer, 0, buf)), proc.ErrRank)
		e.Fails(errOf(proc.Sendrecv(e.Ctx, e.World, e.peer, -1, buf, e.peer, 0, buf)), proc.ErrTag)
	})
}

func TestRejectedRequestIsFinished(t *testing.T) {
	misuse(t, func(e end) {
		for _, req := range []*proc.Request{e.isend(-1, nil), e.irecv(-1, nil)} {
			<-req.Done()
			equal(e.Rank, req.Cancel(), false)
			_, done, err := req.Test()
			equal(e.Rank, done, true)
			e.Fails(err, proc.ErrTag)
		}
	})
}

func TestInitIsRefusedInsideASynctestBubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if _, err := proc.Init(t.Context()); !errors.Is(err, errors.ErrUnsupported) {
			t.Fatalf("got %v", err)
		}
	})
}
