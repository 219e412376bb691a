package rpc_test

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/rpc"
)

type order struct {
	Name  string
	Parts map[string][]int
}

var typedHandlers = handlers{
	"echo": echo,
	"halve": rpc.SliceHandler(func(_ context.Context, _ int, request []int32) (halves []float64, _ error) {
		for _, n := range request {
			halves = append(halves, float64(n)/2)
		}
		return halves, nil
	}),
	"rename": rpc.ValueHandler(func(_ context.Context, from int, o order) (order, error) {
		o.Name += string(rune('0' + from))
		return o, nil
	}),
	"pointers": rpc.SliceHandler(func(context.Context, int, []int32) ([]*int, error) { return []*int{new(1)}, nil }),
}

func TestSlicesAndValuesTravel(t *testing.T) {
	testjob.Run(t, 2, func(r *testjob.Rank) {
		e := open(r, typedHandlers)
		for _, n := range []int{0, 1, 3, 50_000} {
			got, err := rpc.CallSlice[float64](r.Ctx, e, 1, "halve", slices.Repeat([]int32{-7}, n))
			if err != nil || !slices.Equal(got, slices.Repeat([]float64{-3.5}, n)) {
				r.Fatalf("%d elements gave %d and %v", n, len(got), err)
			}
		}
		parts := map[string][]int{"nuts": {1, 2}}
		got, err := rpc.CallValue[order](r.Ctx, e, 1, "rename", order{"from ", parts})
		if want := (order{"from " + string(rune('0'+r.ID)), parts}); err != nil || !reflect.DeepEqual(got, want) {
			r.Fatalf("got %v and %v", got, err)
		}
		r.Must(e.Close(r.Ctx))
	})
}

func TestWrongTypesAreRefused(t *testing.T) {
	testjob.Config{Path: testjob.Shm}.Run(t, 1, func(r *testjob.Rank) {
		e := open(r, typedHandlers)
		for i, err := range []error{
			errorOf(rpc.CallSlice[float64](r.Ctx, e, 0, "halve", []float32{1})),
			errorOf(rpc.CallSlice[int64](r.Ctx, e, 0, "halve", []int32{1})),
			errorOf(rpc.CallSlice[float64](r.Ctx, e, 0, "halve", []string{"a"})),
			errorOf(rpc.CallSlice[float64](r.Ctx, e, 0, "pointers", []int32{1})),
			errorOf(rpc.CallSlice[float64](r.Ctx, e, 0, "rename", []int32{1})),
			errorOf(rpc.CallSlice[float64](r.Ctx, e, 0, "echo", []int32{1})),
			errorOf(rpc.CallValue[order](r.Ctx, e, 0, "halve", order{})),
			errorOf(rpc.CallValue[order](r.Ctx, e, 0, "rename", 5)),
			errorOf(rpc.CallValue[int](r.Ctx, e, 0, "rename", order{})),
			errorOf(rpc.CallValue[order](r.Ctx, e, 0, "rename", func() {})),
			errorOf(e.Call(r.Ctx, 0, "halve", nil)),
		} {
			if !errors.Is(err, proc.ErrType) {
				r.Fatalf("case %d gave %v", i, err)
			}
		}
		r.Must(e.Close(r.Ctx))
	})
}
