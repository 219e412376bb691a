package rcache

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTreeStaysBalancedAndAgreesWithAScan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var tr tree[int]
	var nodes []*node[int]
	// The tree grows for the first steps, and then shrinks to nothing.
	for step := 0; (step < 1500 || len(nodes) > 0) && !t.Failed(); step++ {
		if len(nodes) == 0 || (random.IntN(3) > 0) == (step < 1500) {
			start := uintptr(random.IntN(300))
			n := &node[int]{start: start, end: start + 1 + uintptr(random.IntN(20))}
			tr.insert(n)
			nodes = append(nodes, n)
		} else {
			i := random.IntN(len(nodes))
			tr.remove(nodes[i])
			nodes = slices.Delete(nodes, i, i+1)
		}
		if got := len(checkTree(t, &tr)); got != len(nodes) {
			t.Fatalf("step %d: %d nodes, want %d", step, got, len(nodes))
		}
		maxStart := uintptr(random.IntN(320))
		minEnd := maxStart + uintptr(random.IntN(25))
		matches := func(n *node[int]) bool { return n.start <= maxStart && n.end >= minEnd }
		got := tr.search(maxStart, minEnd)
		if (got != nil) != slices.ContainsFunc(nodes, matches) || got != nil && (!matches(got) || !slices.Contains(nodes, got)) {
			t.Fatalf("step %d: search(%d, %d) returned %+v", step, maxStart, minEnd, got)
		}
	}
}
