// Package idmap provides a map that gives its room back as it empties, which Go's own never does.
package idmap

import (
	"iter"
	"maps"
)

// keptItems is the most room that an emptied map holds on to.
const keptItems = 256

// Map finds records by their IDs. Its zero value is empty.
type Map[K comparable, V any] struct {
	items map[K]V
	peak  int // the most that items has held
}

// Len returns the number of records.
func (m *Map[K, V]) Len() int { return len(m.items) }

// Get returns the record with an ID, or the zero V.
func (m *Map[K, V]) Get(id K) V { return m.items[id] }

// Put adds or replaces a record.
func (m *Map[K, V]) Put(id K, item V) {
	if m.items == nil {
		m.items = map[K]V{}
	}
	m.items[id] = item
	m.peak = max(m.peak, len(m.items))
}

// Delete removes a record, if there is one.
func (m *Map[K, V]) Delete(id K) {
	delete(m.items, id)
	if m.peak > keptItems && len(m.items) < m.peak/8 {
		m.items, m.peak = maps.Collect(maps.All(m.items)), len(m.items)
	}
}

// All yields the IDs and records in no order. A loop that deletes others than the one that it
// has may still meet them.
func (m *Map[K, V]) All() iter.Seq2[K, V] { return maps.All(m.items) }

// Values is All without the IDs.
func (m *Map[K, V]) Values() iter.Seq[V] { return maps.Values(m.items) }
