package osc

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/rma"
)

// Attach adds mem to the caller's part of a window from [CreateDynamic], and returns
// the displacement of its first element, to be passed to the ranks that will use
// it. That is no address, and is never given out again. Attach is local, and legal
// while other regions are in use. Regions may not be empty or overlap.
func (w *Window[T]) Attach(mem []T) (disp int, err error) {
	w.w.engine.Lock()
	defer w.w.engine.Unlock()
	disp, err = w.w.attach(elem.AsBytes(mem), w.elem.Size)
	return disp, w.w.wrap("Attach", err)
}

// Detach removes the region that Attach gave the displacement for. On return its
// memory is never touched again, and operations on it give [ErrRange].
func (w *Window[T]) Detach(disp int) error {
	w.w.engine.Lock()
	defer w.w.engine.Unlock()
	return w.w.wrap("Detach", w.w.detach(disp, w.elem.Size))
}

// attachments is the regions of a dynamic window, in two orders for binary search.
type attachments struct {
	byOffset, byAddress []*attachment
	end                 uint64 // of the last offset given out
}

type attachment struct {
	offset uint64
	mem    []byte
	pin    rma.Pin
}

func (s *attachments) findOffset(offset uint64) (int, bool) {
	return slices.BinarySearchFunc(s.byOffset, offset, func(a *attachment, offset uint64) int { return cmp.Compare(a.offset, offset) })
}

func (s *attachments) findAddress(mem []byte) int {
	i, _ := slices.BinarySearchFunc(s.byAddress, elem.Address(mem), func(a *attachment, address uintptr) int {
		return cmp.Compare(elem.Address(a.mem), address)
	})
	return i
}

// resolve returns the memory of an access, or nil unless it is inside one region.
func (s *attachments) resolve(offset, size uint64) []byte {
	i, exact := s.findOffset(offset)
	if !exact {
		i--
	}
	if i < 0 {
		return nil
	}
	a := s.byOffset[i]
	if at := offset - a.offset; at < uint64(len(a.mem)) && size <= uint64(len(a.mem))-at {
		return a.mem[at : at+size]
	}
	return nil
}

func (w *window) checkDynamic() error {
	if w.ended == nil && w.flavor != dynamic {
		return fmt.Errorf("%w: the window is not from CreateDynamic", errors.ErrUnsupported)
	}
	return w.ended
}

func (w *window) attach(mem []byte, elemBytes int) (int, error) {
	if err := w.checkDynamic(); err != nil {
		return 0, err
	}
	s := &w.attached
	place := s.findAddress(mem)
	// The offset suits this view, the window's own type and any number. A gap before
	// it makes an access that runs off the region before it an error.
	step := uint64(elemBytes) * uint64(w.elemBytes/gcd(elemBytes, w.elemBytes))
	step *= uint64(16 / gcd(int(step%16), 16))
	offset := (s.end/step + 1) * step
	end := offset + uint64(len(mem))
	switch neighbours := s.byAddress[max(place-1, 0):min(place+1, len(s.byAddress))]; {
	case len(mem) == 0:
		return 0, fmt.Errorf("%w: the region is empty", ErrRange)
	case slices.ContainsFunc(neighbours, func(a *attachment) bool { return elem.Overlap(a.mem, mem) }):
		return 0, fmt.Errorf("%w: the region overlaps one that is attached", ErrRange)
	case end >= math.MaxInt64 || end/uint64(elemBytes) > math.MaxInt:
		return 0, fmt.Errorf("%w: the window has given out every displacement", ErrRange)
	}
	pin, err := w.table.Pins.Pin(mem, false)
	if err != nil {
		return 0, err
	}
	a := &attachment{offset, mem, pin}
	s.byOffset, s.byAddress, s.end = append(s.byOffset, a), slices.Insert(s.byAddress, place, a), end
	return int(offset / uint64(elemBytes)), nil
}

func gcd(a, b int) int {
	for a != 0 {
		a, b = b%a, a
	}
	return b
}

// without deletes one of a list, and gives back its room once that is mostly unused.
func without(list []*attachment, i int) []*attachment {
	const kept = 64
	list = slices.Delete(list, i, i+1)
	if cap(list) > max(4*len(list), kept) {
		return append([]*attachment(nil), list...)
	}
	return list
}

func (w *window) detach(disp, elemBytes int) error {
	if err := w.checkDynamic(); err != nil {
		return err
	}
	s := &w.attached
	i, found := s.findOffset(uint64(offsetOf(disp, elemBytes)))
	if !found {
		return fmt.Errorf("%w: no attached region starts at displacement %d", ErrRange, disp)
	}
	a := s.byOffset[i]
	place := s.findAddress(a.mem)
	s.byOffset, s.byAddress = without(s.byOffset, i), without(s.byAddress, place)
	w.region.Withdraw(a.mem)
	w.table.Pins.Unpin(a.pin)
	return nil
}
