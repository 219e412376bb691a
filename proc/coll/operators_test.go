package coll_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// reducesAs checks an Allreduce of the elements that draw makes from random bits.
func reducesAs[T comparable](m member, op proc.Op, draw func(uint64) T, apply func(a, b T) T) {
	for _, count := range []int{1, 67} {
		input := func(rank int) []T {
			values := make([]T, count)
			for i, bits := range (trial{}).input(rank, count) {
				values[i] = draw(bits >> 20)
			}
			return values
		}
		got, want := make([]T, count), input(0)
		for rank := 1; rank < m.size; rank++ {
			for i, v := range input(rank) {
				want[i] = apply(want[i], v)
			}
		}
		m.Must(coll.Allreduce(m.Ctx, m.comm, input(m.me), got, op))
		if err := difference(got, want); err != nil {
			m.Fatalf("%v of %T: %v", op, got, err)
		}
	}
}

func reducesNumbers[T proc.Number](m member, draw func(uint64) T) {
	reducesAs(m, proc.Sum, draw, func(a, b T) T { return a + b })
	reducesAs(m, proc.Prod, draw, func(a, b T) T { return a * b })
	reducesAs(m, proc.Min, draw, func(a, b T) T { return min(a, b) })
	reducesAs(m, proc.Max, draw, func(a, b T) T { return max(a, b) })

	// Three values among more ranks than that make ties certain.
	drawLoc := func(bits uint64) proc.Loc[T] { return proc.Loc[T]{Value: T(bits % 3), Index: int64(bits>>8) - 1<<35} }
	reducesAs(m, proc.MinLoc, drawLoc, func(a, b proc.Loc[T]) proc.Loc[T] { return located(a, b, min(a.Value, b.Value)) })
	reducesAs(m, proc.MaxLoc, drawLoc, func(a, b proc.Loc[T]) proc.Loc[T] { return located(a, b, max(a.Value, b.Value)) })
}

// located returns the one of a and b that holds v, or the lower if both do.
func located[T proc.Number](a, b proc.Loc[T], v T) proc.Loc[T] {
	if a.Value != v || b.Value == v && b.Index < a.Index {
		return b
	}
	return a
}

func reducesIntegers[T ~int8 | uint8 | int16 | uint16 | int32 | uint32 | int64 | uint64 | int | uint](m member) {
	draw := func(bits uint64) T { return T(bits * 0x9E3779B97F4A7C15) }
	reducesNumbers(m, draw)
	reducesAs(m, proc.And, draw, func(a, b T) T { return a & b })
	reducesAs(m, proc.Or, draw, func(a, b T) T { return a | b })
	reducesAs(m, proc.Xor, draw, func(a, b T) T { return a ^ b })
}

func TestPredefinedOperatorsMatchGo(t *testing.T) {
	type named int8
	shrunk(testjob.Mixed).Run(t, 5, inWorld(func(m member) {
		for _, check := range []func(member){
			reducesIntegers[int8], reducesIntegers[int16], reducesIntegers[int32], reducesIntegers[int64], reducesIntegers[int],
			reducesIntegers[uint8], reducesIntegers[uint16], reducesIntegers[uint32], reducesIntegers[uint64], reducesIntegers[uint],
			reducesIntegers[named],
		} {
			check(m)
		}
		// Small whole numbers stay exact however they are grouped.
		reducesNumbers(m, func(bits uint64) float32 { return float32(bits%16) - 8 })
		reducesNumbers(m, func(bits uint64) float64 { return float64(bits%16) - 8 })

		truth := func(bits uint64) bool { return bits&1 == 1 }
		reducesAs(m, proc.And, truth, func(a, b bool) bool { return a && b })
		reducesAs(m, proc.Or, truth, func(a, b bool) bool { return a || b })
		reducesAs(m, proc.Xor, truth, func(a, b bool) bool { return a != b })
	}))
}

func TestCommutativeUserOperatorMatchesTheReference(t *testing.T) {
	eachPath(t, []int{6}, func(m member) {
		for _, c := range having(reducing) {
			for _, count := range []int{few, many} {
				m.Must(m.try(c, trial{root: 4, count: count, operator: sumPlusOne}))
			}
		}
	})
}

// No fragment, threshold or share of a rank is a multiple of this element.
func TestUserOperatorGetsWholeElements(t *testing.T) {
	type triple [3]uint8
	ends := func(a, b triple) triple { return triple{a[0], a[1] + b[1], b[2]} }
	op := proc.NewOp(false, func(left, right []triple) {
		for i := range left {
			right[i] = ends(left[i], right[i])
		}
	})
	eachPath(t, []int{2, 7}, func(m member) {
		reducesAs(m, op, func(bits uint64) triple { return triple{uint8(bits), uint8(bits >> 8), uint8(bits >> 16)} }, ends)
	})
}

func TestUserOperatorMayCallTheLibrary(t *testing.T) {
	eachPath(t, []int{3}, func(m member) {
		chatty := sum
		chatty.op = proc.NewOp(true, func(left, right []uint64) {
			echo := make([]uint64, len(left))
			_, err := proc.Sendrecv(m.Ctx, m.comm, m.me, 0, left, m.me, 0, echo)
			m.Must(err)
			for i := range right {
				right[i] += echo[i]
			}
		})
		for _, c := range having(reducing) {
			for _, count := range []int{few, many} {
				m.Must(m.try(c, trial{count: count, operator: chatty}))
			}
		}
	})
}

// awkwardFloats returns values whose reduction shows any change of grouping by
// its rounding, and any swap by the NaN that it keeps.
func awkwardFloats(rank, count int) []float64 {
	random := rand.New(rand.NewPCG(uint64(rank), uint64(count)))
	values := make([]float64, count)
	for i := range values {
		switch i % 5 {
		case 1:
			values[i] = math.Float64frombits(0x7FF8<<48 | uint64(rank+1))
		case 2:
			values[i] = math.Copysign(0, float64(rank%2)-0.5)
		default:
			values[i] = math.Ldexp(random.NormFloat64(), random.IntN(20))
		}
	}
	return values
}

// floatBits returns the results of many reductions, with one rank late for each operator.
func floatBits(m member, late int) []uint64 {
	var bits []uint64
	for _, op := range []proc.Op{proc.Sum, proc.Prod, proc.Min, proc.Max} {
		if m.me == late {
			time.Sleep(time.Millisecond)
		}
		for _, count := range []int{3, 131} {
			values := awkwardFloats(m.me, count)
			m.Must(coll.Allreduce(m.Ctx, m.comm, values, values, op))
			for _, v := range values {
				bits = append(bits, math.Float64bits(v))
			}
		}
	}
	return bits
}

func TestAllreduceGivesTheSameBitsOnEveryRankAndRun(t *testing.T) {
	for _, path := range paths {
		for _, n := range []int{4, 7} {
			t.Run(fmt.Sprint(path, "-", n), func(t *testing.T) {
				var results [][]uint64
				for _, late := range []int{0, n - 1} {
					run := make([][]uint64, n)
					shrunk(path).Run(t, n, inWorld(func(m member) { run[m.me] = floatBits(m, late) }))
					results = slices.Concat(results, run)
				}
				for i, bits := range results {
					if err := difference(bits, results[0]); err != nil {
						t.Fatalf("rank %d in run %d differs from rank 0 in run 0: %v", i%n, i/n, err)
					}
				}
			})
		}
	}
}
