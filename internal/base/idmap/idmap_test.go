package idmap

import (
	"slices"
	"testing"
)

func TestMapKeepsItsRecordsAsItShrinks(t *testing.T) {
	var m Map[uint32, *int]
	const n, left = 100 * keptItems, 3
	for id := range n {
		m.Put(uint32(id), &id)
	}
	for id := left; id < n; id++ {
		if got := m.Get(uint32(id)); got == nil || *got != id {
			t.Fatalf("record %d is lost", id)
		}
		m.Delete(uint32(id))
	}
	if got := len(slices.Collect(m.Values())); got != left || m.peak > keptItems {
		t.Fatalf("holds %d records, with room for %d", got, m.peak)
	}
}
