package ring

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"
)

// The input is the length word of each line. All stamps are right, since a reader
// that meets a wrong one looks no further.
func FuzzRecordsStayInsideTheRing(f *testing.F) {
	words := func(lengths ...uint32) (b []byte) {
		for _, n := range lengths {
			b = binary.LittleEndian.AppendUint32(b, n)
		}
		return b
	}
	f.Add(uint32(0), uint32(0), words(0, 56, 57, 0, 248))
	f.Add(uint32(64), uint32(1<<31), words(skipMark, 249))
	f.Add(uint32(1<<32-64), uint32(7), words(57, skipMark))
	f.Fuzz(func(t *testing.T, start, tail uint32, lengths []byte) {
		const guardBytes = 64
		all := make([]byte, Bytes(MinCapacity)+guardBytes)
		mem := all[:Bytes(MinCapacity)]
		binary.NativeEndian.PutUint32(mem, start)
		r, errReader := NewReader(mem)
		w, errWriter := NewWriter(mem)
		if err := errors.Join(errReader, errWriter); err != nil {
			t.Fatal(err)
		}
		for at := r.Position(); len(lengths) >= 4; at, lengths = at+lineBytes, lengths[4:] {
			r.head(at).stamp.Store(at + 1)
			r.head(at).length = binary.LittleEndian.Uint32(lengths)
		}
		for first := r.Position(); ; {
			var peeked []byte
			before := r.Position()
			if r.Ready() {
				peeked = r.Peek()
			}
			record, err := r.Next()
			if err != nil && !errors.Is(err, ErrCorrupt) || peeked != nil && (record == nil || len(peeked) != len(record)) {
				t.Fatalf("at %d Peek gives %d bytes, and Next %d and %v", before, len(peeked), len(record), err)
			}
			if record == nil {
				break
			}
			if len(record) > w.MaxRecord() || r.Position() == before || r.Position()-first > 2*MinCapacity {
				t.Fatalf("a record of %d bytes takes the reader from %d to %d, having begun at %d", len(record), before, r.Position(), first)
			}
			copy(record, bytes.Repeat([]byte{0xFF}, len(record)))
		}

		r.tail.Store(tail)
		for written := 0; w.Reserve(100) != nil; written += 100 {
			w.Commit()
			if written > 2*MinCapacity {
				t.Fatalf("a tail of %d gives the writer endless room", tail)
			}
		}
		if !bytes.Equal(all[len(mem):], make([]byte, guardBytes)) {
			t.Fatal("memory beyond the ring has been written")
		}
	})
}
