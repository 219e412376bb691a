package tcplink

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

// Each pair of the script's bytes is an operation and its operand. The peer's positions may be any.
func FuzzOutboxWritesTheStreamFromWhereverItResumes(f *testing.F) {
	for seed := range byte(20) {
		script := make([]byte, 600)
		_, _ = rand.NewChaCha8([32]byte{seed}).Read(script)
		f.Add(script, seed%2 == 0)
	}
	f.Fuzz(func(t *testing.T, script []byte, wraps bool) {
		var start uint64
		if wraps {
			start = 1<<32 - 5000
		}
		o := outbox{first: start, acked: start, sent: start, end: start}
		var stream []byte
		var lent [][]byte
		source := rand.NewChaCha8([32]byte{})
		add := func(b []byte) []byte {
			_, _ = source.Read(b)
			stream = append(stream, b...)
			return b
		}
		for ; len(script) >= 2 && len(stream) < 1<<22; script = script[2:] {
			n, acked, sent := int(script[1]), o.acked, o.sent
			position := acked - 2 + (sent-acked+4)*uint64(n)/255
			valid := acked <= position && position <= sent
			switch script[0] % 8 {
			case 0:
				add(o.grow(1 + n*n/16))
			case 1:
				add(o.grow(bodyAt))
				lent = append(lent, add(make([]byte, 1+n*20)))
				o.borrow(lent[len(lent)-1])
			case 2, 3, 4:
				a, b := o.unsent()
				next := append(a[:len(a):len(a)], b...)
				if !bytes.HasPrefix(stream[sent-start:], next) || len(next) == 0 && sent < o.end {
					t.Fatalf("at byte %d of %d it would write %d wrong bytes", sent-start, len(stream), len(next))
				}
				o.advance(min(len(next), n*n))
			case 5:
				o.acknowledge(uint32(position))
				if valid && o.acked != position || !valid && o.acked != acked {
					t.Fatalf("acknowledging %d, within %d to %d, leaves it at %d", position, acked, sent, o.acked)
				}
			case 6:
				if o.rewind(position) != valid || valid && o.sent != position {
					t.Fatalf("rewinding to %d, within %d to %d, leaves it at %d", position, acked, sent, o.sent)
				}
			case 7:
				o.LetGo()
			}
			for ; len(lent) > o.Loans(); lent = lent[1:] {
				clear(lent[0]) // as its owner may
			}
		}
		o.advance(int(o.end - o.sent))
		o.acknowledge(uint32(o.end))
		if o.parts.Len() > 0 || o.Loans() > 0 || o.end-start != uint64(len(stream)) {
			t.Fatalf("with all acknowledged it has %d parts and %d loans", o.parts.Len(), o.Loans())
		}
	})
}
