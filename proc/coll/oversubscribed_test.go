package coll_test

import (
	"testing"

	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/proc"
)

// oversubscribe selects the algorithms for ranks that outnumber their processors, which
// a test could otherwise reach only on a small machine.
func (m member) oversubscribe() { (*pt2pt.Comm)(m.comm).Endpoint().Oversubscribed = true }

// Their tree is eight wide, so these sizes fill one level or start a second.
var oversubscribedSizes = []int{3, 8, 9, 17}

func TestOversubscribedRanksMatchTheReference(t *testing.T) {
	eachPath(t, oversubscribedSizes, func(m member) {
		m.oversubscribe()
		seed := 0
		for _, c := range m.sample(needsAll) {
			for _, count := range []int{0, few, many} {
				for _, op := range operatorsOf(c) {
					seed++
					m.Must(m.try(c, trial{count: count, operator: op, overlap: overlaps[seed%len(overlaps)], seed: seed}))
				}
			}
		}
	})
}

func TestOversubscribedRanksWhoseLengthsDisagreeGetErrCount(t *testing.T) {
	eachPath(t, []int{10}, func(m member) {
		m.oversubscribe()
		for _, c := range m.sample(needsAll | reducing | even) {
			for _, odd := range []int{0, 1, 8, 9} {
				for _, pair := range [][2]int{{few, many}, {many, few}, {many, 0}} {
					m.oddOneOut(c, odd, trial{count: pair[0]}, trial{count: pair[1]}, proc.ErrCount, false)
				}
			}
		}
	})
}
