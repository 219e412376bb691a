package osc_test

import (
	"testing"

	"github.com/weft/weft/proc"
)

type halfFloat interface {
	proc.Float16 | proc.BFloat16
	Float32() float32
}

func checkHalves[H halfFloat](r *rank, round func(float32) H) {
	suits := arithmetic[H]{}
	for op, fn := range ordered[float32]() {
		suits[op] = func(a, b H) H { return round(fn(a.Float32(), b.Float32())) }
	}
	checkOperators(r, suits, round(-1.5), round(-2), round(0.1), round(6e4), round(1e-7))

	low, high := proc.Loc[H]{Value: round(-2), Index: 1}, proc.Loc[H]{Value: round(-1), Index: 2}
	prefer := func(winner proc.Loc[H]) func(a, b proc.Loc[H]) proc.Loc[H] {
		return func(a, b proc.Loc[H]) proc.Loc[H] {
			if a == b {
				return a
			}
			return winner
		}
	}
	checkOperators(r, arithmetic[proc.Loc[H]]{
		proc.MinLoc: prefer(low), proc.MaxLoc: prefer(high), proc.Replace: located[H]()[proc.Replace],
	}, low, high)
}

func TestHalvesAccumulateAsFloats(t *testing.T) {
	eachWindow(t, 2, func(r *rank) {
		checkHalves(r, proc.NewFloat16)
		checkHalves(r, proc.NewBFloat16)
	})
}

// The sums are small enough to be exact in any order. Elements 0 and 1 share a word.
func TestConcurrentSumsOfHalvesLoseNothing(t *testing.T) {
	eachWindowAndProcesses(t, 3, func(r *rank) {
		const rounds = 20
		n := streamedCount[proc.Float16](r)
		w, terms := newWindow[proc.Float16](r, 1+n), repeated(proc.NewFloat16(0.5), n)
		w.during(byLockAll, func() {
			r.Must(w.Accumulate(0, w.at(0, 1), terms, proc.Sum))
			for range rounds {
				r.Must(w.Accumulate(0, w.at(0, 1), terms[:4], proc.Sum)) // as long as one float64
				r.Must(errorOf(w.FetchAndOp(r.Ctx, 0, w.at(0, 0), proc.NewFloat16(-1), proc.Sum)))
			}
			r.Must(w.AccumulateLayout(0, w.at(0, 1), w.backwards(n), terms, nil, proc.Sum))
		})
		if r.ID == 0 {
			want := repeated(proc.NewFloat16(3), 1+n)
			want[0] = proc.NewFloat16(-3 * rounds)
			copy(want[1:], repeated(proc.NewFloat16(3+1.5*rounds), 4))
			equal(r, "the window", w.mem, want)
		}
		w.free()
	})
}
