package proc_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

type (
	celsius  float64
	particle struct {
		Position [3]float64
		Kind     int16
		Alive    bool
	}
	intThenFloat struct {
		A int32
		B float32
	}
	floatThenInt struct {
		A float32
		B int32
	}
	renamed struct {
		Count  int32
		Weight float32
	}
)

// A typeCase sends n elements of one type, and receives them as another.
type typeCase struct{ send, recv func(e end, n int) }

func keepsValues[T comparable](v T) typeCase {
	return typeCase{
		func(e end, n int) { e.Must(proc.Send(e.Ctx, e.World, e.peer, 0, slices.Repeat([]T{v}, n))) },
		func(e end, n int) {
			buf := make([]T, n+1)
			status, err := proc.Recv(e.Ctx, e.World, e.peer, 0, buf)
			e.Must(err)
			equal(e.Rank, status.Count, n)
			if !slices.Equal(buf, append(slices.Repeat([]T{v}, n), *new(T))) {
				e.Fatalf("%d elements of %T changed on their way", n, v)
			}
		},
	}
}

// sentAs sends groups of from elements, each the size of a group of to.
func sentAs[S, R any](from, to int, want error) typeCase {
	return typeCase{
		func(e end, n int) { e.Must(proc.Send(e.Ctx, e.World, e.peer, 0, make([]S, from*n))) },
		func(e end, n int) {
			status, err := proc.Recv(e.Ctx, e.World, e.peer, 0, make([]R, to*n))
			if !errors.Is(err, want) || err == nil && status.Count != to*n {
				e.Fatalf("%T received as %T gave %+v, %v; want error %v", *new(S), *new(R), status, err, want)
			}
		},
	}
}

// runTypeCases tries each case with a short and a long message, and checks
// that the next message is intact.
func runTypeCases(t *testing.T, cases ...typeCase) {
	t.Helper()
	each := func(e end, fn func(c typeCase, n int)) {
		for _, c := range cases {
			fn(c, 1)
			fn(c, e.Config.Limits().EagerBytes/4+1)
		}
	}
	oneWay(t, func(e end) {
		each(e, func(c typeCase, n int) {
			c.send(e, n)
			e.send(0, payload(n, 20))
		})
	}, func(e end) {
		each(e, func(c typeCase, n int) {
			c.recv(e, n)
			e.expect(0, payload(n, 20))
		})
	})
}

func TestAnyTypeFreeOfPointersTravels(t *testing.T) {
	t.Parallel()
	runTypeCases(t,
		keepsValues(true), keepsValues(int16(-3)), keepsValues(1<<30), keepsValues(celsius(-40.5)),
		keepsValues(1+2i), keepsValues([3]uint8{1, 2, 3}), keepsValues(particle{[3]float64{1, 2, 3}, 4, true}))
}

func TestAnotherElementTypeIsRefused(t *testing.T) {
	t.Parallel()
	runTypeCases(t,
		sentAs[int64, float64](1, 1, proc.ErrType),
		sentAs[int32, uint32](1, 1, proc.ErrType),
		sentAs[int32, int64](2, 1, proc.ErrType),
		sentAs[complex64, float64](1, 1, proc.ErrType),
		sentAs[int8, bool](4, 4, proc.ErrType),
		sentAs[intThenFloat, floatThenInt](1, 1, proc.ErrType))
}

func TestBytesAndTypesOfOneShapeAreAccepted(t *testing.T) {
	t.Parallel()
	runTypeCases(t,
		sentAs[float64, byte](1, 8, nil),
		sentAs[byte, intThenFloat](8, 1, nil),
		sentAs[celsius, float64](1, 1, nil),
		sentAs[intThenFloat, renamed](1, 1, nil))
}

func TestMessageThatEndsInsideAnElementIsConsumed(t *testing.T) {
	t.Parallel()
	send := func(e end, n int) { e.send(0, make([]byte, 8*n+3)) }
	runTypeCases(t, typeCase{send, func(e end, n int) {
		e.Fails(errOf(proc.Recv(e.Ctx, e.World, e.peer, 0, make([]int64, n+1))), proc.ErrType)
	}}, typeCase{send, func(e end, _ int) {
		_, _, err := proc.RecvAlloc[int64](e.Ctx, e.World, e.peer, 0)
		e.Fails(err, proc.ErrType)
	}})
}

func TestEmptyMessageHasNoType(t *testing.T) {
	t.Parallel()
	runTypeCases(t, sentAs[float64, int16](0, 0, nil), sentAs[struct{}, int64](1, 0, nil))
}

func TestTypeOfSizeZeroCountsNoElements(t *testing.T) {
	t.Parallel()
	send := func(e end, n int) { e.Must(proc.Send(e.Ctx, e.World, e.peer, 0, make([]struct{}, n))) }
	runTypeCases(t, typeCase{send, func(e end, n int) {
		status, err := proc.Recv(e.Ctx, e.World, e.peer, 0, make([]struct{}, n))
		e.Must(err)
		equal(e.Rank, status, proc.Status{Source: e.peer})
	}}, typeCase{send, func(e end, _ int) {
		data, _, err := proc.RecvAlloc[struct{}](e.Ctx, e.World, e.peer, 0)
		e.Must(err)
		equal(e.Rank, len(data), 0)
	}})
}

func TestMismatchedTypeIsNamed(t *testing.T) {
	t.Parallel()
	testjob.Config{Path: testjob.Shm}.Run(t, 2, roles(func(e end) {
		e.Must(proc.Send(e.Ctx, e.World, e.peer, 0, []int64{1}))
	}, func(e end) {
		e.Must(mentions(errOf(proc.Recv(e.Ctx, e.World, e.peer, 0, make([]float64, 1))), "Recv", "rank 0", "float64"))
	}))
}
