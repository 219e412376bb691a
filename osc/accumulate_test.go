package osc_test

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// An arithmetic is what the operators that suit a type should compute.
type arithmetic[T any] map[proc.Op]func(a, b T) T

func numeric[T proc.Number | complex64 | complex128]() arithmetic[T] {
	return arithmetic[T]{
		proc.Sum:     func(a, b T) T { return a + b },
		proc.Prod:    func(a, b T) T { return a * b },
		proc.Replace: func(_, b T) T { return b },
	}
}

func ordered[T proc.Number]() arithmetic[T] {
	ops := numeric[T]()
	ops[proc.Min] = func(a, b T) T { return min(a, b) }
	ops[proc.Max] = func(a, b T) T { return max(a, b) }
	return ops
}

type wholeNumber interface {
	~int8 | ~uint8 | ~int16 | ~uint16 | ~int32 | ~uint32 | ~int64 | ~uint64 | ~int | ~uint
}

func bitwise[T wholeNumber]() arithmetic[T] {
	ops := ordered[T]()
	ops[proc.And] = func(a, b T) T { return a & b }
	ops[proc.Or] = func(a, b T) T { return a | b }
	ops[proc.Xor] = func(a, b T) T { return a ^ b }
	return ops
}

func logical() arithmetic[bool] {
	return arithmetic[bool]{
		proc.And:     func(a, b bool) bool { return a && b },
		proc.Or:      func(a, b bool) bool { return a || b },
		proc.Xor:     func(a, b bool) bool { return a != b },
		proc.Replace: func(_, b bool) bool { return b },
	}
}

func located[V proc.Number]() arithmetic[proc.Loc[V]] {
	pick := func(sign int) func(a, b proc.Loc[V]) proc.Loc[V] {
		return func(a, b proc.Loc[V]) proc.Loc[V] {
			if cmp.Or(sign*cmp.Compare(a.Value, b.Value), cmp.Compare(a.Index, b.Index)) < 0 {
				return a
			}
			return b
		}
	}
	return arithmetic[proc.Loc[V]]{
		proc.MinLoc: pick(1), proc.MaxLoc: pick(-1),
		proc.Replace: func(_, b proc.Loc[V]) proc.Loc[V] { return b },
	}
}

var updatingOps = []proc.Op{proc.Sum, proc.Prod, proc.Min, proc.Max, proc.And, proc.Or, proc.Xor, proc.MinLoc, proc.MaxLoc, proc.Replace}

// checkOperators tries every operator through every accumulating call, with each
// ordered pair of values, and then CompareAndSwap.
func checkOperators[T comparable](r *rank, suits arithmetic[T], values ...T) {
	var before, operands []T
	for _, a := range values {
		before, operands = append(before, repeated(a, len(values))...), append(operands, values...)
	}
	n, target, name := len(before), r.right(), reflect.TypeFor[T]().String()
	w := newWindow[T](r, 3*n*(len(updatingOps)+1))
	copy(w.mem, slices.Repeat(before, len(w.mem)/n))
	want, fetched := slices.Clone(w.mem), slices.Clone(w.mem)
	w.during(byFence, func() {
		for k, op := range updatingOps {
			what, at, wantErr := fmt.Sprint(op, " of ", name), 3*n*k, proc.ErrOp
			if combine := suits[op]; combine != nil {
				wantErr = nil
				for i := range 2*n + 2 {
					want[at+i] = combine(before[i%n], operands[i%n])
				}
				clear(fetched[at+n:][:n])
			}
			r.gives(what, w.Accumulate(target, w.at(target, at), operands, op), wantErr)
			r.gives(what, w.GetAccumulate(target, w.at(target, at+n), operands, fetched[at+n:][:n], op), wantErr)
			for i := range 2 {
				was, err := w.FetchAndOp(r.Ctx, target, w.at(target, at+2*n+i), operands[i], op)
				r.gives(what, err, wantErr)
				if err == nil {
					fetched[at+2*n+i] = was
				}
			}
		}

		at, wantErr := len(want)-n, proc.ErrType
		if suits[proc.Xor] != nil { // as it does integers and bool
			wantErr, want[at+1] = nil, values[1]
		}
		for i, expected := range []T{values[1], values[0]} {
			was, err := w.CompareAndSwap(r.Ctx, target, w.at(target, at+i), expected, values[1])
			r.gives("CompareAndSwap of "+name, err, wantErr)
			if err == nil {
				fetched[at+i] = was
			}
		}
	})
	equal(r, "the window of "+name, w.mem, want)
	equal(r, "the earlier values of "+name, fetched, slices.Repeat(before, len(w.mem)/n))
	w.free()
}

func TestOperatorsWorkOnTheTypesThatTheySuitAndNoOthers(t *testing.T) {
	type celsius int16
	test := eachVariant(func(r *rank) {
		checkOperators(r, bitwise[int8](), -128, 127, 3)
		checkOperators(r, bitwise[uint8](), 255, 2, 0)
		checkOperators(r, bitwise[celsius](), -300, 32767, 1)
		checkOperators(r, bitwise[uint32](), math.MaxUint32, 6, 1<<31)
		checkOperators(r, bitwise[int64](), math.MinInt64, -1, 1<<40)
		checkOperators(r, bitwise[uint64](), math.MaxUint64, 5, 1<<63)
		checkOperators(r, ordered[float32](), 1.5, -2, 1e10)
		checkOperators(r, ordered[float64](), 0.1, -7, math.Inf(1))
		checkOperators(r, numeric[complex64](), 1+2i, -3i, 4)
		checkOperators(r, numeric[complex128](), 1+2i, -3i, 4)
		checkOperators(r, logical(), false, true)
		checkOperators(r, located[int8](), []proc.Loc[int8]{{Value: 1, Index: 5}, {Value: 1, Index: 2}, {Value: -1, Index: 9}}...)
		checkOperators(r, located[float64](), []proc.Loc[float64]{{Value: 1, Index: 5}, {Value: 1, Index: 2}, {Value: -1, Index: 9}}...)
		checkOperators(r, nil, [2]int32{1, 2}, [2]int32{3, 4})
	})
	// Arithmetic depends on how the memory is reached, and not on the transport.
	testjob.Config{Path: testjob.Shm, Shrunk: true}.Run(t, 2, test)
}

func TestNoOpReadsAndIgnoresItsOperand(t *testing.T) {
	eachWindow(t, 2, func(r *rank) {
		w, target := newWindow[int](r, 3), r.right()
		copy(w.mem, []int{1, 2, 3})
		at, got := w.at(target, 0), make([]int, 6)
		w.during(byLocks, func() {
			r.Must(w.GetAccumulate(target, at, nil, got[:3], proc.NoOp))
			r.Must(w.GetAccumulate(target, at, repeated(9, 7), got[3:5], proc.NoOp))
			var err error
			got[5], err = w.FetchAndOp(r.Ctx, target, at+2, 9, proc.NoOp)
			r.Must(err)

			one := []int{9}
			r.Fails(w.GetAccumulate(target, at, one, make([]int, 2), proc.Sum), proc.ErrCount)
			r.Fails(r.outcome(w.RgetAccumulate(target, at, one, nil, proc.Sum)), proc.ErrCount)
			for _, op := range []proc.Op{proc.NoOp, nil, proc.NewOp(true, func(_, _ []int) {})} {
				r.Fails(w.Accumulate(target, at, one, op), proc.ErrOp)
				r.Fails(w.AccumulateLayout(target, at, nil, one, nil, op), proc.ErrOp)
				r.Fails(r.outcome(w.Raccumulate(target, at, one, op)), proc.ErrOp)
			}
		})
		equal(r, "the results", got, []int{1, 2, 3, 1, 2, 3})
		equal(r, "the window", w.mem, []int{1, 2, 3})
		w.free()
	})
}

func TestUpdatesFromOneOriginTakeEffectInOrder(t *testing.T) {
	eachWindow(t, 2, func(r *rank) {
		n := streamedCount[int64](r)
		w := newWindow[int64](r, n)
		for _, style := range epochStyles {
			target := (r.ID + int(style)) % r.Size
			first, last, read, small := w.at(target, 0), w.at(target, n-1), make([]int64, n), make([]int64, 2)
			w.during(style, func() {
				r.Must(w.Accumulate(target, last, []int64{100}, proc.Replace))
				r.Must(w.Accumulate(target, first, repeated[int64](3, n), proc.Replace))
				r.Must(w.Accumulate(target, last, []int64{5}, proc.Prod))
				r.Must(w.GetAccumulate(target, first, nil, read, proc.NoOp))
				r.Must(w.GetAccumulate(target, last, []int64{1}, small[:1], proc.Sum))
				r.Must(w.AccumulateLayout(target, first, w.backwards(n), repeated[int64](2, n), nil, proc.Prod))
				var err error
				small[1], err = w.CompareAndSwap(r.Ctx, target, last, 32, 7)
				r.Must(err)
			})
			equal(r, "the long read", read, append(repeated[int64](3, n-1), 15))
			equal(r, "the short reads", small, []int64{15, 32})
			equal(r, "the window", w.mem, append(repeated[int64](6, n-1), 7))
		}
		w.free()
	})
}

// contentionRounds is how often each rank updates an element that all contend for.
func contentionRounds(r *rank) int {
	if testjob.Long() && r.Config.Path == testjob.Mixed && !r.Config.Shrunk {
		return 10_000
	}
	return 40
}

// On the mixed path, the three ranks are the owner, a neighbour and a TCP peer.
func TestConcurrentAdditionsFetchEveryValueOnce(t *testing.T) {
	eachWindowAndProcesses(t, 3, func(r *rank) {
		w, rounds := newWindow[int64](r, 1), contentionRounds(r)
		counter, fetched := w.at(0, 0), make([]int64, rounds)
		w.during(byLockAll, func() {
			for i := range fetched {
				var err error
				switch i % 3 {
				case 0:
					fetched[i], err = w.FetchAndOp(r.Ctx, 0, counter, 1, proc.Sum)
				case 1:
					err = r.outcome(w.RgetAccumulate(0, counter, []int64{1}, fetched[i:i+1], proc.Sum))
				default:
					for guess := int64(-1); err == nil && guess != fetched[i]; {
						guess = fetched[i]
						fetched[i], err = w.CompareAndSwap(r.Ctx, 0, counter, guess, guess+1)
					}
				}
				r.Must(err)
			}
		})
		all, want := make([]int64, r.Size*rounds), make([]int64, r.Size*rounds)
		r.Must(coll.Allgather(r.Ctx, r.World, fetched, all))
		slices.Sort(all)
		for i := range want {
			want[i] = int64(i)
		}
		equal(r, "the fetched values", all, want)
		if r.ID == 0 {
			equal(r, "the counter", w.mem, []int64{int64(len(all))})
		}
		w.free()
	})
}

// checkContention has three ranks add step to many elements of rank 0, while a
// fourth reads them and checks that each is whole.
func checkContention[T interface {
	int16 | float32 | float64 | complex128
}](r *rank, step T, whole func(T) bool) {
	const n, reader = 41, 3
	rounds := min(contentionRounds(r)/2, 1000)
	w, steps := newWindow[T](r, n), repeated(step, n)
	w.during(byLockAll, func() {
		for got, i := make([]T, n), 0; i < rounds; i++ {
			if r.ID != reader {
				r.Must(w.Accumulate(0, w.at(0, 0), steps[1:], proc.Sum))
				r.Must(errorOf(w.FetchAndOp(r.Ctx, 0, w.at(0, n-1), step, proc.Sum)))
				continue
			}
			r.Must(r.outcome(w.RgetAccumulate(0, w.at(0, 0), nil, got, proc.NoOp)))
			if torn := slices.IndexFunc(got, func(v T) bool { return !whole(v) }); torn >= 0 {
				r.Fatalf("element %d was read as %v", torn, got[torn])
			}
		}
	})
	var total T
	for range reader * rounds {
		total += step
	}
	if r.ID == 0 {
		equal(r, "the sums", w.mem, repeated(total, n))
	}
	w.free()
}

func TestConcurrentAccumulatesLoseNothingAndTearNothing(t *testing.T) {
	eachWindowAndProcesses(t, 4, func(r *rank) {
		checkContention(r, 2, func(v int16) bool { return v%2 == 0 })
		checkContention(r, 3, func(v float64) bool { return math.Mod(v, 3) == 0 })
		checkContention(r, 1-1i, func(v complex128) bool { return real(v) == -imag(v) })
	})
}

func TestLongUpdateNeverTearsALocation(t *testing.T) {
	type loc = proc.Loc[int32]
	eachWindow(t, 3, func(r *rank) {
		n := streamedCount[loc](r)
		w, got := newWindow[loc](r, n), make([]loc, n)
		w.during(byLockAll, func() {
			for round := range 3 {
				v := 1 + round*r.Size + r.ID
				op := []proc.Op{proc.Replace, proc.MaxLoc, proc.MinLoc}[(round+r.ID)%3]
				r.Must(r.outcome(w.RgetAccumulate(0, w.at(0, 0), repeated(loc{Value: int32(v), Index: int64(-v)}, n), got, op)))
				if i := slices.IndexFunc(got, func(l loc) bool { return int64(l.Value) != -l.Index }); i >= 0 {
					r.Fatalf("element %d was read as %v", i, got[i])
				}
			}
		})
		w.free()
	})
}
