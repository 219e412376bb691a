package shm_test

import (
	"bytes"
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/weft/weft/shm"
)

// A modelSlot is what a slot must be, from Borrow until it is released.
type modelSlot struct {
	slot    shm.Slot
	message shm.Message
	line    int // of the buffer, at which it starts
	content []byte
}

func lines(n int) int { return (max(n, 1) + 63) / 64 }

func address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// A model follows one direction of a connection, with a flag for each line of its buffer.
type model struct {
	from, to                     *shm.MessageConn
	base                         uintptr
	used                         []byte
	borrowed, inFlight, received []modelSlot
	stale                        []modelSlot
}

func newModel(t *rapid.T, from, to *shm.MessageConn) *model {
	all, err := from.Borrow(noWait, from.Capacity())
	wantErr(t, err, nil)
	defer func() { wantErr(t, all.Release(), nil) }()
	return &model{from: from, to: to, base: address(all.Bytes()), used: make([]byte, lines(from.Capacity()))}
}

func (m *model) mark(s modelSlot, used byte) {
	paint(m.used[s.line:][:lines(len(s.content))], used)
}

func takeAny(t *rapid.T, list *[]modelSlot) modelSlot {
	if len(*list) == 0 {
		t.SkipNow()
	}
	i := rapid.IntRange(0, len(*list)-1).Draw(t, "which")
	s := (*list)[i]
	*list = slices.Delete(*list, i, i+1)
	return s
}

func (m *model) borrow(t *rapid.T) {
	n := rapid.IntRange(1, m.from.Capacity()).Draw(t, "length")
	slot, err := m.from.Borrow(noWait, n)
	if !bytes.Contains(m.used, make([]byte, lines(n))) {
		wantErr(t, err, context.Canceled)
		return
	}
	wantErr(t, err, nil)
	room := slot.Bytes()
	s := modelSlot{slot: slot, line: int(address(room)-m.base) / 64, content: make([]byte, n)}
	if len(room) != n || cap(room) != n || address(room)%64 != 0 || slices.Contains(m.used[s.line:][:lines(n)], 1) {
		t.Fatalf("%d bytes are lent at %#x, where %#x has %v", cap(room), address(room), m.base, m.used)
	}
	_, _ = rand.NewChaCha8([32]byte{rapid.Byte().Draw(t, "content")}).Read(s.content)
	copy(room, s.content)
	m.mark(s, 1)
	m.borrowed = append(m.borrowed, s)
}

func (m *model) send(t *rapid.T) {
	s := takeAny(t, &m.borrowed)
	n := len(s.content) - rapid.IntRange(0, len(s.content)).Draw(t, "shorter by")
	wantErr(t, s.slot.Send(n), nil)
	m.stale = append(m.stale, s)
	m.mark(s, 0)
	s.content = s.content[:n]
	m.mark(s, 1)
	m.inFlight = append(m.inFlight, s)
}

func (m *model) abandon(t *rapid.T) {
	s := takeAny(t, &m.borrowed)
	wantErr(t, s.slot.Release(), nil)
	m.mark(s, 0)
	m.stale = append(m.stale, s)
}

func (m *model) receive(t *rapid.T) {
	message, err := m.to.Receive(noWait)
	if len(m.inFlight) == 0 {
		wantErr(t, err, context.Canceled)
		return
	}
	wantErr(t, err, nil)
	m.inFlight[0].message = message
	m.received, m.inFlight = append(m.received, m.inFlight[0]), m.inFlight[1:]
}

func (m *model) release(t *rapid.T) {
	s := takeAny(t, &m.received)
	wantErr(t, s.message.Release(), nil)
	m.mark(s, 0)
	m.stale = append(m.stale, s)
}

func (m *model) misuse(t *rapid.T) {
	s := takeAny(t, &m.stale)
	for _, err := range []error{s.slot.Send(0), s.slot.Release(), s.message.Release()} {
		wantErrWith(t, err, "not held")
	}
	if s.slot.Bytes() != nil || s.message.Bytes() != nil {
		t.Fatalf("a stale slot or message has bytes")
	}
}

func (m *model) check(t *rapid.T) {
	for _, s := range m.borrowed {
		if !bytes.Equal(s.slot.Bytes(), s.content) {
			t.Fatalf("the slot at line %d has changed", s.line)
		}
	}
	for _, s := range m.received {
		if got := s.message.Bytes(); !bytes.Equal(got, s.content) || cap(got) != len(got) {
			t.Fatalf("the message at line %d is not what was sent", s.line)
		}
	}
}

func (m *model) releaseAll() {
	for _, s := range slices.Concat(m.borrowed, m.received) {
		_, _ = s.slot.Release(), s.message.Release() // one of the two is held
	}
}

// A failure names its seed, which -rapid.seed replays.
func TestSlotsInAnyOrderStayIntactAndBorrowWaitsOnlyWithoutRoom(t *testing.T) {
	l, path := listenForMessages(t, 2<<10)
	rapid.Check(t, func(t *rapid.T) {
		a, b := connectMessages(t, l, path)
		defer a.Close()
		defer b.Close()
		out, back := newModel(t, a, b), newModel(t, b, a)
		defer out.releaseAll()
		defer back.releaseAll()
		actions := map[string]func(*rapid.T){"": func(t *rapid.T) { out.check(t); back.check(t) }}
		for name, m := range map[string]*model{"out": out, "back": back} {
			actions["borrow "+name], actions["send "+name], actions["abandon "+name] = m.borrow, m.send, m.abandon
			actions["receive "+name], actions["release "+name], actions["misuse "+name] = m.receive, m.release, m.misuse
		}
		for range 8 { // for histories long enough to divide the buffer
			t.Repeat(actions)
		}
	})
}
