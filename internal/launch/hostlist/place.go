package hostlist

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weft/weft/internal/bootstrap/settings"
)

// Place returns the host of each of n ranks, or of one rank a slot if n is zero.
// Ranks fill the slots in order. Those left over go round again in the same
// way, passing over hosts that have reached their MaxSlots.
func Place(hosts []Host, n int) ([]Host, error) {
	var slots int64
	for _, h := range hosts {
		slots += int64(max(h.Slots, 0))
	}
	switch {
	case n < 0 || n > settings.MaxRanks:
		return nil, fmt.Errorf("place %d ranks: a job has from 1 to %d", n, settings.MaxRanks)
	case slots == 0:
		return nil, errors.New("place ranks: no host has a slot")
	case n == 0 && slots > settings.MaxRanks:
		return nil, fmt.Errorf("place ranks: the hosts have %d slots and a job has at most %d ranks, so say how many to start", slots, settings.MaxRanks)
	case n == 0:
		n = int(slots)
	}

	placed := make([]Host, 0, n)
	taken := map[address]int{}
	full := func(h Host) bool { return h.Slots < 1 || h.MaxSlots > 0 && taken[h.address()] >= h.MaxSlots }
	for open := slices.Clone(hosts); len(placed) < n; open = slices.DeleteFunc(open, full) {
		if len(open) == 0 {
			return nil, fmt.Errorf("place %d ranks: the hosts' max_slots allow only %d", n, len(placed))
		}
		for _, h := range open {
			for i := 0; i < h.Slots && len(placed) < n && !full(h); i++ {
				placed = append(placed, h)
				taken[h.address()]++
			}
		}
	}
	return placed, nil
}

// WithSlots returns each of the hosts once, with so many slots.
func WithSlots(hosts []Host, slots int) (each []Host) {
	seen := map[address]bool{}
	for _, h := range hosts {
		if !seen[h.address()] {
			seen[h.address()], h.Slots = true, slots
			each = append(each, h)
		}
	}
	return each
}

func (h Host) address() address { return address{h.Name, h.Port} }
