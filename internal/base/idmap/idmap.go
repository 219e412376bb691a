// Package idmap provides a map from numbers to records that gives its room back as it
// empties, which Go's own never does.
package idmap

import (
	"iter"
	"maps"
)

// keptItems is the most room that an emptied map holds on to.
const keptItems = 256

// Map finds records by their IDs. Its zero value is empty, and a nil one may be read.
type Map[K ~uint32 | ~uint64, T any] struct {
	items map[K]*T
	peak  int // the most that items has held
}

// Get returns the record with an ID, or nil.
func (m *Map[K, T]) Get(id K) *T {
	if m == nil {
		return nil
	}
	return m.items[id]
}

// Put adds or replaces a record.
func (m *Map[K, T]) Put(id K, item *T) {
	if m.items == nil {
		m.items = map[K]*T{}
	}
	m.items[id] = item
	m.peak = max(m.peak, len(m.items))
}

// Delete removes a record, if there is one.
func (m *Map[K, T]) Delete(id K) {
	delete(m.items, id)
	if m.peak > keptItems && len(m.items) < m.peak/8 {
		m.items, m.peak = maps.Collect(maps.All(m.items)), len(m.items)
	}
}

// All yields the records in no order. The map must not change meanwhile.
func (m *Map[K, T]) All() iter.Seq[*T] { return maps.Values(m.items) }
