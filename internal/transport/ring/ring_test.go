package ring

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
)

const (
	linePayload = lineBytes - recordHeadBytes // the longest record that takes one line
	lapLines    = MinCapacity / lineBytes
)

// heapRing returns the smallest ring, over a heap slice, at the given position.
func heapRing(t *testing.T, start uint32) (*Writer, *Reader) {
	t.Helper()
	mem := make([]byte, Bytes(MinCapacity))
	binary.NativeEndian.PutUint32(mem, start)
	w, werr := NewWriter(mem)
	r, rerr := NewReader(mem)
	if err := errors.Join(werr, rerr); err != nil {
		t.Fatal(err)
	}
	return w, r
}

func pattern(seed, n int) []byte {
	p := make([]byte, n)
	for i := range p {
		p[i] = byte(seed*31 + i)
	}
	return p
}

func tryPut(w *Writer, p []byte) bool {
	room := w.Reserve(len(p))
	if room != nil {
		copy(room, p)
		w.Commit()
	}
	return room != nil
}

func put(t *testing.T, w *Writer, p []byte) {
	t.Helper()
	if !tryPut(w, p) {
		t.Fatalf("no room for %d bytes at position %d", len(p), w.Position())
	}
}

func take(t *testing.T, r *Reader, want []byte) {
	t.Helper()
	if got, err := r.Next(); err != nil || got == nil || !bytes.Equal(got, want) || cap(got) != len(got) {
		t.Fatalf("Next = %v (capacity %d), %v; want %v", got, cap(got), err, want)
	}
}

func takeNothing(t *testing.T, r *Reader) {
	t.Helper()
	if got, err := r.Next(); got != nil || err != nil || r.Ready() {
		t.Fatalf("Next = %v, %v, and Ready = %v; want nothing", got, err, r.Ready())
	}
}

// atEachStart runs f on a new ring, and on rings whose positions are about to
// overflow as signed and as unsigned numbers.
func atEachStart(t *testing.T, f func(*testing.T, *Writer, *Reader)) {
	for _, start := range []uint32{0, 1<<31 - MinCapacity, 1<<32 - MinCapacity} {
		t.Run(fmt.Sprintf("from %#x", start), func(t *testing.T) {
			w, r := heapRing(t, start)
			if w.Position() != start || r.Position() != start {
				t.Fatalf("the ends start at %#x and %#x", w.Position(), r.Position())
			}
			f(t, w, r)
		})
	}
}

func TestEmptyRingDiffersFromEmptyRecord(t *testing.T) {
	atEachStart(t, func(t *testing.T, w *Writer, r *Reader) {
		takeNothing(t, r)
		put(t, w, nil)
		take(t, r, nil)
		takeNothing(t, r)
	})
}

func TestFullRingRefusesUntilReleased(t *testing.T) {
	atEachStart(t, func(t *testing.T, w *Writer, r *Reader) {
		for i := range lapLines {
			put(t, w, pattern(i, linePayload))
		}
		if tryPut(w, nil) {
			t.Fatal("a full ring took a record")
		}
		take(t, r, pattern(0, linePayload))
		if tryPut(w, nil) || r.Held() != lineBytes {
			t.Fatalf("a record was not held until Release; Held = %d", r.Held())
		}
		r.Release()
		if w.Freed() != r.Position() || r.Held() != 0 {
			t.Fatalf("Freed = %d and Held = %d after a release at %d", w.Freed(), r.Held(), r.Position())
		}
		if tryPut(w, pattern(0, linePayload+1)) {
			t.Fatal("two lines went into the room of one")
		}
		put(t, w, pattern(lapLines, linePayload))
		for i := range lapLines {
			take(t, r, pattern(i+1, linePayload))
		}
		takeNothing(t, r)
	})
}

func TestRecordThatWouldWrapStartsTheNextLap(t *testing.T) {
	atEachStart(t, func(t *testing.T, w *Writer, r *Reader) {
		start := w.Position()
		for range lapLines - 1 {
			put(t, w, nil)
			take(t, r, nil)
		}
		r.Release()
		long := pattern(1, w.MaxRecord())
		room := w.Reserve(len(long))
		takeNothing(t, r) // the skip alone is no record
		copy(room, long)
		w.Commit()
		take(t, r, long)
		if want := start + MinCapacity + MinCapacity/4; w.Position() != want || r.Position() != want {
			t.Fatalf("the ends are at %d and %d, want %d", w.Position(), r.Position(), want)
		}
	})
}

func TestHalfWrittenRecordIsInvisible(t *testing.T) {
	atEachStart(t, func(t *testing.T, w *Writer, r *Reader) {
		want := pattern(1, 200)
		room := w.Reserve(len(want))
		copy(room, want[:100])
		takeNothing(t, r)
		copy(room, want)
		takeNothing(t, r)
		w.Commit()
		take(t, r, want)
	})
}

func TestStalePayloadIsNotTakenForAStamp(t *testing.T) {
	atEachStart(t, func(t *testing.T, w *Writer, r *Reader) {
		// Each line of the first lap's payload holds the stamp due there on the second.
		for range 4 {
			decoy := make([]byte, w.MaxRecord())
			for line := uint32(lineBytes); line < MinCapacity/4; line += lineBytes {
				binary.NativeEndian.PutUint32(decoy[line-recordHeadBytes:], w.Position()+line+MinCapacity+1)
			}
			put(t, w, decoy)
			take(t, r, decoy)
		}
		r.Release()
		for i := range lapLines {
			put(t, w, pattern(i, 1))
			take(t, r, pattern(i, 1))
			takeNothing(t, r)
		}
	})
}

func TestRingBehavesAsAQueue(t *testing.T) {
	atEachStart(t, func(t *testing.T, w *Writer, r *Reader) {
		random := rand.New(rand.NewPCG(1, 2))
		var queue [][]byte
		for i := range 5000 {
			if random.IntN(2) == 0 {
				if p := pattern(i, random.IntN(w.MaxRecord()+1)); tryPut(w, p) {
					queue = append(queue, p)
				} else if len(queue) == 0 {
					t.Fatalf("step %d: an empty ring refused %d bytes, with %d held", i, len(p), r.Held())
				}
			} else if len(queue) == 0 {
				takeNothing(t, r)
			} else {
				take(t, r, queue[0])
				queue = queue[1:]
				if r.Held() >= MinCapacity/4 {
					r.Release()
				}
			}
		}
	})
}

func TestImpossibleLengthIsCorrupt(t *testing.T) {
	for name, c := range map[string]struct{ at, length uint32 }{
		"over the longest record": {0, MinCapacity/4 - recordHeadBytes + 1},
		"past the end of the lap": {MinCapacity - lineBytes, linePayload + 1},
		"overflowing its span":    {0, skipMark - 1},
		"a skip of a whole lap":   {0, skipMark},
	} {
		t.Run(name, func(t *testing.T) {
			w, r := heapRing(t, c.at)
			put(t, w, nil)
			w.head(c.at).length = c.length
			for range 2 {
				if got, err := r.Next(); got != nil || !errors.Is(err, ErrCorrupt) {
					t.Fatalf("Next = %v, %v; want ErrCorrupt", got, err)
				}
			}
		})
	}
}

func TestScribbledHeadersGiveRecordsOrErrCorrupt(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var records, corrupt int
	for range 2000 {
		start := random.Uint32() &^ (lineBytes - 1)
		w, r := heapRing(t, start)
		for line := range uint32(lapLines) {
			at := start + line*lineBytes
			w.head(at).stamp.Store(at + 1)
			w.head(at).length = []uint32{random.Uint32N(64), random.Uint32N(300), random.Uint32(), skipMark}[random.IntN(4)]
		}
		got, err := r.Next()
		for ; got != nil; got, err = r.Next() {
			records++
			if len(got) > w.MaxRecord() {
				t.Fatalf("a record of %d bytes", len(got))
			}
		}
		if errors.Is(err, ErrCorrupt) {
			corrupt++
		} else if err != nil {
			t.Fatal(err)
		}
	}
	if records == 0 || corrupt == 0 {
		t.Fatalf("%d records and %d errors; want some of each", records, corrupt)
	}
}

func TestWriterIgnoresATailOutsideWhatItWrote(t *testing.T) {
	atEachStart(t, func(t *testing.T, w *Writer, _ *Reader) {
		start := w.Position()
		for range lapLines {
			put(t, w, nil)
		}
		for _, tail := range []uint32{w.Position() + lineBytes, start - lineBytes, start + 1<<31} {
			w.tail.Store(tail)
			if tryPut(w, nil) || w.Freed() != start {
				t.Fatalf("the writer believed a tail of %#x", tail)
			}
		}
	})
}

func TestRingRefusesUnsuitableMemory(t *testing.T) {
	for name, mem := range map[string][]byte{
		"nil":             nil,
		"too small":       make([]byte, Bytes(MinCapacity/2)),
		"no power of two": make([]byte, Bytes(3*MinCapacity)),
		"misaligned":      make([]byte, Bytes(MinCapacity)+1)[1:],
	} {
		_, werr := NewWriter(mem)
		if _, rerr := NewReader(mem); werr == nil || rerr == nil {
			t.Errorf("%s: NewWriter gave %v and NewReader %v", name, werr, rerr)
		}
	}
}

func TestReservePanicsOutsideItsRange(t *testing.T) {
	w, _ := heapRing(t, 0)
	for _, n := range []int{-1, w.MaxRecord() + 1} {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("Reserve(%d) did not panic", n)
				}
			}()
			w.Reserve(n)
		}()
	}
}
