package bench

import "fmt"

// newElements returns count elements that start on a page, as the twin's do: Go
// gives an allocation above 32 KiB pages of its own.
func newElements[T any](count int) []T { return make([]T, count, max(count, 64<<10)) }

func newBuffer(size int) []byte { return newElements[byte](size) }

// newOutbox returns a buffer that holds a rank's pattern.
func newOutbox(size, rank int) []byte {
	buf := newBuffer(size)
	fill(buf, 0, rank)
	return buf
}

// pattern returns byte i of what a rank sends. It has no short period, so a
// misplaced fragment shows, and consecutive ranks differ in every byte.
func pattern(i, rank int) byte { return byte(uint32(i)*0x9e3779b1>>24) + byte(rank) }

// fill writes the part of a rank's pattern that begins at offset.
func fill(buf []byte, offset, rank int) {
	for i := range buf {
		buf[i] = pattern(offset+i, rank)
	}
}

// spoil makes every byte differ from what verify expects.
func spoil(buf []byte, offset, from int) { fill(buf, offset, from+1) }

// verify checks that buf holds the part of a rank's pattern that begins at offset.
func verify(buf []byte, offset, from int) error {
	for i, got := range buf {
		if want := pattern(offset+i, from); got != want {
			return fmt.Errorf("byte %d from rank %d arrived as %#02x, not %#02x", i, from, got, want)
		}
	}
	return nil
}

// verifySums checks that sums holds the total of the patterns of so many ranks,
// from offset on. The terms are small whole numbers, so no order of adding them rounds.
func verifySums(sums []float64, offset, ranks int) error {
	for i, got := range sums {
		want := 0.0
		for rank := range ranks {
			want += float64(pattern(offset+i, rank))
		}
		if got != want {
			return fmt.Errorf("sum %d arrived as %g, not %g", i, got, want)
		}
	}
	return nil
}
