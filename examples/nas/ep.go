package main

import (
	"context"
	"math"
)

var epClasses = map[string]struct {
	pairs      int
	sumX, sumY float64
}{
	"S": {1 << 24, -3.247834652034740e3, -6.958407078382297e3},
	"W": {1 << 25, -2.863319731645753e3, -6.320053679109499e3},
	"A": {1 << 28, -4.295875165629892e3, -1.580732573678431e4},
}

// ep is embarrassingly parallel: it turns pairs of uniform numbers into Gaussian ones, and sums and tallies those.
func ep(ctx context.Context, r *run, class string) ([]value, error) {
	const seed random = 271828183
	p := epClasses[class]
	sums, annuli := make([]float64, 2), make([]int64, 10)
	r.timed(ctx, func() {
		first, end := r.share(r.world.Rank(), p.pairs)
		numbers := seed.after(2 * first)
		for range end - first {
			x, y := 2*numbers.next()-1, 2*numbers.next()-1
			if t := x*x + y*y; t <= 1 {
				scale := math.Sqrt(-2 * math.Log(t) / t)
				x, y = x*scale, y*scale
				sums[0], sums[1] = sums[0]+x, sums[1]+y
				annuli[int(max(math.Abs(x), math.Abs(y)))]++
			}
		}
		sum(ctx, r, sums)
		sum(ctx, r, annuli)
	})
	return []value{{"sum of x", sums[0], p.sumX, 1e-8}, {"sum of y", sums[1], p.sumY, 1e-8}}, r.err
}
