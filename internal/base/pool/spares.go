package pool

// Spares keeps records for reuse. Its zero value is empty, and it has no lock of its own.
type Spares[T any] struct{ items []*T }

// Get returns the record that was last put, as it was, or nil.
func (s *Spares[T]) Get() (item *T) {
	if last := len(s.items) - 1; last >= 0 {
		item, s.items = s.items[last], s.items[:last]
	}
	return item
}

// GetOrNew is Get that makes a record if there is none.
func (s *Spares[T]) GetOrNew() *T {
	if item := s.Get(); item != nil {
		return item
	}
	return new(T)
}

// Put keeps a record.
func (s *Spares[T]) Put(item *T) { s.items = append(s.items, item) }

// Len returns how many records are kept.
func (s *Spares[T]) Len() int { return len(s.items) }
