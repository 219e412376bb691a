package elem

import (
	"testing"
	"time"
)

// Classes travel between programs, so a change to them needs a new protocol version.
func TestClassesAreStableAndKnowTheirSize(t *testing.T) {
	for d, want := range map[*Type]Class{
		Of[bool](): 1, Of[int8](): 2, Of[int16](): 3, Of[int32](): 4, Of[int64](): 5,
		Of[uint8](): 6, Of[uint16](): 7, Of[uint32](): 8, Of[uint64](): 9,
		Of[float32](): 10, Of[float64](): 11, Of[complex64](): 12, Of[complex128](): 13,
		Of[loc[int8]](): 18, Of[loc[int16]](): 19, Of[loc[int32]](): 20, Of[loc[int64]](): 21,
		Of[loc[uint8]](): 22, Of[loc[uint16]](): 23, Of[loc[uint32]](): 24, Of[loc[uint64]](): 25,
		Of[loc[float32]](): 26, Of[loc[float64]](): 27, Of[loc[time.Duration]](): 21,
	} {
		if c := d.Class; c != want || c.Size() != d.Size || c.Exact() != (want <= 9) {
			t.Errorf("%s has class %d (want %d) of %d bytes (want %d), exact: %v", d.Name, c, want, c.Size(), d.Size, c.Exact())
		}
	}
}

func TestWordsTakeTheClassOfTheirSize(t *testing.T) {
	signed, unsigned := classInt64, classUint64
	if Of[int]().Size == 4 {
		signed, unsigned = classInt32, classUint32
	}
	for d, want := range map[*Type]Class{Of[int](): signed, Of[uint](): unsigned, Of[uintptr](): unsigned, Of[loc[int]](): classLoc + signed} {
		if d.Class != want {
			t.Errorf("%s has class %d, want %d", d.Name, d.Class, want)
		}
	}
}

func TestOtherTypesHaveNoClass(t *testing.T) {
	type like[V, I any] struct {
		Value V
		Index I
	}
	for _, d := range []*Type{
		Of[[1]int32](), Of[string](), Of[*int](), Of[struct{}](), Of[struct{ A, B int64 }](),
		Of[struct{ Index, Value int64 }](), Of[struct{ Value, Index, More int64 }](),
		Of[like[bool, int64]](), Of[like[complex64, int64]](), Of[like[loc[int8], int64]](), Of[like[int64, int]](),
	} {
		if d.Class != 0 {
			t.Errorf("%s has class %d", d.Name, d.Class)
		}
	}
}

func TestValuesThatAreNoClassHaveNoSize(t *testing.T) {
	for value := range 256 {
		c, valid := Class(value), 1 <= value && value <= 15 || 18 <= value && value <= 27 || value == 30 || value == 31
		if (c.Size() > 0) != valid || c.Exact() && !valid {
			t.Errorf("class %d has size %d, exact: %v", c, c.Size(), c.Exact())
		}
	}
}
