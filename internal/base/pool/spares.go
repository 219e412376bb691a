package pool

import (
	"slices"
	"weak"
)

// keptSpares is how many records outlast a garbage collection.
const keptSpares = 256

// Spares keeps records for reuse. Its zero value is empty, and it has no lock of its own.
//
// Beyond the first few, records are kept only until garbage is next collected. So bursts
// that follow each other allocate nothing, and the last leaves nothing behind.
type Spares[T any] struct {
	items   []*T
	surplus weak.Pointer[[]*T]
}

// Get returns the record that was last put, as it was, or nil.
func (s *Spares[T]) Get() (item *T) {
	if len(s.items) == 0 && !s.refill() {
		return nil
	}
	last := len(s.items) - 1
	item, s.items[last] = s.items[last], nil
	s.items = s.items[:last]
	return item
}

// GetOrNew is Get that makes a record if there is none.
func (s *Spares[T]) GetOrNew() *T {
	if item := s.Get(); item != nil {
		return item
	}
	return new(T)
}

// Put takes a record that is no longer in use.
func (s *Spares[T]) Put(item *T) {
	if len(s.items) == keptSpares {
		s.spill()
	}
	s.items = append(s.items, item)
}

// Len returns how many records are sure to be kept.
func (s *Spares[T]) Len() int { return len(s.items) }

// spill moves the older half of the records to the surplus.
func (s *Spares[T]) spill() {
	surplus := s.surplus.Value()
	if surplus == nil {
		surplus = new([]*T)
		s.surplus = weak.Make(surplus)
	}
	*surplus = append(*surplus, s.items[:keptSpares/2]...)
	s.items = slices.Delete(s.items, 0, keptSpares/2)
}

// refill takes back what spill last moved, and reports whether that was still there.
func (s *Spares[T]) refill() bool {
	surplus := s.surplus.Value()
	if surplus == nil || len(*surplus) == 0 {
		return false
	}
	rest := len(*surplus) - keptSpares/2
	s.items = append(s.items, (*surplus)[rest:]...)
	*surplus = slices.Delete(*surplus, rest, len(*surplus))
	return true
}
