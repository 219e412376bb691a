package fifo

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestQueueBehavesAsASlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var q Queue[int]
	var model []int
	for step := 1; step <= 5000; step++ {
		if step%500 == 0 {
			q, model = Queue[int]{}, nil // so that it grows again, from another head
		}
		switch n := random.IntN(100); {
		case n < 60 || len(model) == 0:
			q.Push(step)
			model = append(model, step)
		case n < 98:
			if got := q.Pop(); got != model[0] {
				t.Fatalf("step %d: Pop = %d, want %d", step, got, model[0])
			}
			model = model[1:]
		default:
			q.DeleteFunc(func(v *int) bool { return *v%3 == 0 })
			model = slices.DeleteFunc(model, func(v int) bool { return v%3 == 0 })
		}
		if q.Len() != len(model) || !slices.EqualFunc(slices.Collect(q.All()), model, func(p *int, v int) bool { return *p == v }) {
			t.Fatalf("step %d: the queue is %+v, want %v", step, q, model)
		}
		if kept := slices.DeleteFunc(slices.Clone(q.items), func(v int) bool { return v == 0 }); len(kept) != len(model) {
			t.Fatalf("step %d: removed items are still referred to: %+v", step, q)
		}
	}
}

func TestAllStopsWhenAsked(t *testing.T) {
	var q Queue[int]
	q.Push(1)
	q.Push(2)
	calls := 0
	q.All()(func(*int) bool { calls++; return false })
	if calls != 1 {
		t.Fatalf("%d items were yielded", calls)
	}
}

func TestEmptiedQueueKeepsOnlyModestRoom(t *testing.T) {
	var q Queue[int]
	cycle := func(n int) {
		for i := range n {
			q.Push(i)
		}
		for range n {
			q.Pop()
		}
	}
	if allocs := testing.AllocsPerRun(10, func() { cycle(keptItems) }); allocs != 0 {
		t.Errorf("refilling allocates %v times", allocs)
	}
	cycle(keptItems + 1)
	if len(q.items) > keptItems {
		t.Errorf("an empty queue keeps room for %d", len(q.items))
	}
}

func TestQueueShrinksBeforeItIsEmpty(t *testing.T) {
	var q Queue[int]
	const n = 100 * keptItems
	for i := range n {
		q.Push(i)
	}
	for i := range n - 1 {
		if got := q.Pop(); got != i {
			t.Fatalf("got %d, want %d", got, i)
		}
	}
	if len(q.items) > keptItems {
		t.Fatalf("keeps room for %d items, and holds one", len(q.items))
	}
}
