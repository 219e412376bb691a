package rma

import "maps"

// keptEntries is the most room that a shrinkingMap holds on to however empty it is.
const keptEntries = 512

// A shrinkingMap gives back the room of deleted entries, which Go's maps never do. Its
// zero value is empty. A loop over entries that deletes others may still meet them.
type shrinkingMap[K comparable, V any] struct {
	entries map[K]V
	peak    int
}

func (m *shrinkingMap[K, V]) set(key K, value V) {
	if m.entries == nil {
		m.entries = map[K]V{}
	}
	m.entries[key] = value
	m.peak = max(m.peak, len(m.entries))
}

func (m *shrinkingMap[K, V]) delete(key K) {
	delete(m.entries, key)
	m.shrink()
}

func (m *shrinkingMap[K, V]) shrink() {
	if n := len(m.entries); m.peak > keptEntries && n < m.peak/16 {
		smaller := make(map[K]V, n)
		maps.Copy(smaller, m.entries)
		m.entries, m.peak = smaller, n
	}
}
