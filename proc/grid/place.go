package grid

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/weft/weft/proc"
)

// choose gives a number of ranks to each axis that has none.
func choose(axes []Axis, ranks int) error {
	left, open := ranks, 0
	for _, a := range axes {
		switch {
		case a.Ranks == 0:
			open++
		case a.Ranks < 0 || left%a.Ranks != 0:
			return fmt.Errorf("%w: the axes %+v cannot hold just %d ranks", proc.ErrCount, axes, ranks)
		default:
			left /= a.Ranks
		}
	}
	factors, ok := cheapest(left, open, func(_, factor int) float64 { return float64(factor) * float64(factor) })
	if !ok {
		return fmt.Errorf("%w: the axes %+v hold fewer than %d ranks", proc.ErrCount, axes, ranks)
	}
	slices.SortFunc(factors, func(a, b int) int { return cmp.Compare(b, a) })
	for i := range axes {
		if axes[i].Ranks == 0 {
			axes[i].Ranks, factors = factors[0], factors[1:]
		}
	}
	return nil
}

// cheapest returns so many factors of n whose costs have the least sum, and reports whether that is finite.
// Of equals it takes the one whose last factors are largest.
func cheapest(n, count int, cost func(i, factor int) float64) ([]int, bool) {
	type way struct {
		cost    float64
		factors []int
	}
	var divisors []int
	for d := 1; d <= n; d++ {
		if n%d == 0 {
			divisors = append(divisors, d)
		}
	}
	best := map[int]way{1: {}} // by the product of the factors so far
	for i := range count {
		next := map[int]way{}
		for _, product := range divisors {
			for _, factor := range divisors {
				from, reached := best[product/factor]
				if !reached || product%factor != 0 {
					continue
				}
				if known, ok := next[product]; !ok || from.cost+cost(i, factor) <= known.cost {
					next[product] = way{from.cost + cost(i, factor), append(slices.Clip(from.factors), factor)}
				}
			}
		}
		best = next
	}
	w, ok := best[n]
	return w.factors, ok && !math.IsInf(w.cost, 1)
}

// place returns a rank's number in the grid. That is cut into equal blocks, as large as fit every host
// a whole number of times and with as few faces between them as may be, and the hosts take them in turn.
func (g *Grid) place(hosts []int, rank int) int {
	sizes, blockRanks, before := map[int]int{}, 0, 0
	for other, host := range hosts {
		sizes[host]++
		if host < hosts[rank] || host == hosts[rank] && other < rank {
			before++
		}
	}
	for _, size := range sizes {
		for size != 0 { // Euclid's
			blockRanks, size = size, blockRanks%size
		}
	}
	// Some shape always fits, since the blocks' size divides the grid's.
	block, _ := cheapest(blockRanks, len(g.axes), func(i, length int) float64 {
		a := g.axes[i]
		if a.Ranks%length != 0 {
			return math.Inf(1)
		}
		cuts := a.Ranks/length - 1
		if a.Periodic && cuts > 0 {
			cuts++
		}
		return float64(cuts * (len(hosts) / a.Ranks))
	})
	blocks := g.lengths()
	for i := range blocks {
		blocks[i] /= block[i]
	}
	coords := coordsOf(before%blockRanks, block)
	for i, at := range coordsOf(before/blockRanks, blocks) {
		coords[i] += at * block[i]
	}
	return g.Rank(coords...)
}
