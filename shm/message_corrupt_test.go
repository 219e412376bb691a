//go:build linux || darwin || freebsd || windows

package shm

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/transport/ring"
)

// messageEnds returns a function that makes both ends of a connection with 16 slots.
func messageEnds(tb testing.TB) func(*testing.T) (a, b *MessageConn) {
	path := filepath.Join(testenv.TempDir(tb), "s")
	l, err := (&ListenConfig{Capacity: ring.MinCapacity}).ListenMessages(path)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { l.Close() })
	return func(t *testing.T) (a, b *MessageConn) {
		a, err := DialMessages(t.Context(), path)
		check(t, err)
		b, err = l.Accept(t.Context())
		check(t, err)
		t.Cleanup(func() { a.Close(); b.Close() })
		return a, b
	}
}

func forge(w *ring.Writer, words ...uint32) {
	record := w.Reserve(4 * len(words))
	for i, word := range words {
		binary.LittleEndian.PutUint32(record[4*i:], word)
	}
	w.Commit()
}

func TestRecordsThatBreakTheRulesFailTheConnectionForGood(t *testing.T) {
	const (
		borrowed, sent, unused = 15, 14, 0 // slot numbers
		huge                   = 1<<32 - 64
	)
	connect := messageEnds(t)
	for name, c := range map[string]struct{ messages, releases [][]uint32 }{
		"a short message":       {messages: [][]uint32{{0, 0}}},
		"no such slot":          {messages: [][]uint32{{16, 0, 0}}},
		"past the end":          {messages: [][]uint32{{0, 960, 65}}},
		"wrapping round":        {messages: [][]uint32{{0, huge, 128}}},
		"negative in 32 bits":   {messages: [][]uint32{{0, 64, huge}}},
		"unaligned":             {messages: [][]uint32{{0, 1, 1}}},
		"sent twice":            {messages: [][]uint32{{0, 0, 1}, {0, 64, 1}}},
		"an empty release":      {releases: [][]uint32{{}}},
		"no such slot released": {releases: [][]uint32{{huge}}},
		"released unused":       {releases: [][]uint32{{unused}}},
		"released unsent":       {releases: [][]uint32{{borrowed}}},
		"released twice":        {releases: [][]uint32{{sent}, {sent}}},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := connect(t)
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
			defer cancel()
			held, err := a.Borrow(ctx, 1)
			check(t, err)
			slot, err := a.Borrow(ctx, 1)
			check(t, err)
			check(t, slot.Send(1))

			// Both calls wait, so the one that does not find the fault must be told.
			results := make(chan error)
			go func() {
				_, err := a.Borrow(ctx, a.Capacity())
				results <- err
			}()
			go func() {
				m, err := a.Receive(ctx)
				if err == nil {
					_, err = a.Receive(ctx)
					err = errors.Join(err, m.Release())
				}
				results <- err
			}()
			time.Sleep(time.Millisecond)
			for _, words := range c.messages {
				forge(b.outbox.messages, words...)
				b.wakePeer(&b.out.flags.readerAsleep)
			}
			for _, words := range c.releases {
				forge(b.inbox.releases, words...)
				b.wakePeer(&b.in.flags.writerAsleep)
			}
			for _, err := range []error{<-results, <-results, held.Send(1)} {
				if !errors.Is(err, ErrCorrupt) || ctx.Err() != nil {
					t.Errorf("got %v", err)
				}
			}
		})
	}
}

func TestAnEndThatReadsNoRecordsIsAnErrorAndNotAWait(t *testing.T) {
	connect := messageEnds(t)
	for name, step := range map[string]func(a, b *MessageConn) error{
		"messages": func(a, b *MessageConn) error {
			slot, err := a.Borrow(t.Context(), 1)
			if err != nil {
				return err
			}
			forge(b.inbox.releases, slot.h.number)
			return slot.Send(1)
		},
		"releases": func(a, b *MessageConn) error {
			forge(b.outbox.messages, 0, 0, 0)
			m, err := a.Receive(t.Context())
			if err != nil {
				return err
			}
			return m.Release()
		},
	} {
		a, b := connect(t)
		for range slotCount(a.Capacity()) {
			check(t, step(a, b))
		}
		if err := step(a, b); !errors.Is(err, ErrCorrupt) {
			t.Errorf("with the ring of %s full, got %v", name, err)
		}
	}
}

// The fuzzer drives both ends, and between their calls it overwrites any byte of the segment.
func FuzzAScribbledMessageConnNeverPanicsNorLendsAByteTwice(f *testing.F) {
	const (
		opBorrow = iota
		opSend
		opAbandon
		opReceive
		opRelease
		opScribble
		opCount
	)
	// An action is its operation and end, a 16-bit number, and a byte.
	action := func(op, end, n int, b byte) []byte { return []byte{byte(2*op + end), byte(n), byte(n >> 8), b} }
	var exchange []byte
	for op := range opScribble {
		if op != opAbandon {
			exchange = append(exchange, action(op, op/opReceive, 100, 0)...)
		}
	}
	ringBytes, firstRecord := recordRingBytes(ring.MinCapacity), flagsBytes+ring.Bytes(0)
	for _, at := range []int{0, 4, 8, flagsBytes, flagsBytes + ringBytes} {
		f.Add(append(action(opScribble, 0, at, 0xff), exchange...))
	}
	for at := firstRecord; at < firstRecord+8+messageRecordBytes; at++ {
		f.Add(append(append(exchange[:8:8], action(opScribble, 0, at, 0xff)...), exchange[8:]...))
		f.Add(append(append(exchange[:16:16], action(opScribble, 0, ringBytes+at, 0x01)...), exchange...))
	}
	connect := messageEnds(f)
	noWait, cancel := context.WithCancel(context.Background())
	cancel()
	f.Fuzz(func(t *testing.T, script []byte) {
		var ends [2]*MessageConn
		var slots [2][]Slot
		var received [2][]Message
		ends[1], ends[0] = connect(t) // the listener's direction comes first
		for ; len(script) >= 4; script = script[4:] {
			end, n := script[0]%2, int(binary.LittleEndian.Uint16(script[1:]))
			c := ends[end]
			switch op := script[0] / 2 % opCount; {
			case op == opBorrow:
				slot, _ := c.Borrow(noWait, n%(c.Capacity()+2))
				slots[end] = append(slots[end], slot)
				for i := range slot.Bytes() {
					slot.Bytes()[i] = byte(i)
				}
			case op == opSend && len(slots[end]) > 0:
				_ = slots[end][int(script[3])%len(slots[end])].Send(n)
			case op == opAbandon && len(slots[end]) > 0:
				_ = slots[end][int(script[3])%len(slots[end])].Release()
			case op == opReceive:
				m, _ := c.Receive(noWait)
				received[end] = append(received[end], m)
				clear(m.Bytes())
			case op == opRelease && len(received[end]) > 0:
				_ = received[end][int(script[3])%len(received[end])].Release()
			case op == opScribble:
				mem := c.segment.Bytes()
				mem[n%len(mem)] = script[3]
			}
			checkEveryByteHasOneOwner(t, &c.outbox)
		}
		for end, c := range ends {
			check(t, c.Close())
			for _, slot := range slots[end] {
				_ = slot.Release()
			}
			for _, m := range received[end] {
				_ = m.Release()
			}
			if _, err := c.Receive(noWait); !errors.Is(err, net.ErrClosed) || c.pins.Load() != 0 {
				t.Fatalf("at the end Receive gives %v, and %d pins are left", err, c.pins.Load())
			}
		}
	})
}

func checkEveryByteHasOneOwner(t *testing.T, o *outbox) {
	owners := make([]int, len(o.buffer)/slotAlignment)
	own := func(e extent) {
		for at := e.offset; at < e.end(); at += slotAlignment {
			owners[at/slotAlignment]++
		}
	}
	for _, e := range o.free {
		own(e)
	}
	for _, s := range o.slots {
		if s.sent || s.serial != 0 {
			own(extent{s.at.offset, slotBytes(s.at.length)})
		}
	}
	for line, n := range owners {
		if n != 1 {
			t.Fatalf("line %d of the buffer has %d owners", line, n)
		}
	}
}
