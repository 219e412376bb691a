package list

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestListsAgreeWithSlicesAsNodesMoveBetweenThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var lists [2]List[int]
	var models [2][]*Node[int]
	nodes := make([]Node[int], 8)
	for step := range 5000 {
		n := &nodes[random.IntN(len(nodes))]
		if in := slices.IndexFunc(models[:], func(m []*Node[int]) bool { return slices.Contains(m, n) }); in >= 0 {
			n.Remove()
			models[in] = slices.DeleteFunc(models[in], func(other *Node[int]) bool { return other == n })
			if n.List() != nil {
				t.Fatalf("step %d: a removed node still names a list", step)
			}
		} else {
			to := random.IntN(len(lists))
			lists[to].PushBack(n)
			models[to] = append(models[to], n)
		}

		for i, model := range models {
			l := &lists[i]
			at, last := l.Front(), (*Node[int])(nil)
			for place, want := range model {
				if at != want || at.List() != l {
					t.Fatalf("step %d: node %d of list %d is wrong, or names another list", step, place, i)
				}
				at, last = at.Next(), at
			}
			if at != nil || l.Back() != last || l.Empty() != (len(model) == 0) {
				t.Fatalf("step %d: list %d does not end after %d nodes", step, i, len(model))
			}
		}
	}
}

func TestLoopOverAllMayRemoveItsNodeOrStop(t *testing.T) {
	var l List[int]
	nodes := make([]Node[int], 6)
	for i := range nodes {
		nodes[i].Value = i
		l.PushBack(&nodes[i])
	}
	var evens List[int]
	for i := range l.All() {
		if i == 4 {
			break
		}
		if i%2 == 0 {
			nodes[i].Remove()
			evens.PushBack(&nodes[i])
		}
	}
	if got, want := slices.Collect(l.All()), []int{1, 3, 4, 5}; !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}
