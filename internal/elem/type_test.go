package elem

import (
	"errors"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/weft/weft/internal/base/errs"
)

func TestSignaturesDifferByShape(t *testing.T) {
	seen := map[Signature]string{}
	for _, d := range []*Type{
		Of[bool](), Of[int](), Of[int8](), Of[int16](), Of[int32](), Of[int64](), Of[uint](), Of[uint8](), Of[uint16](),
		Of[uint32](), Of[uint64](), Of[uintptr](), Of[float32](), Of[float64](), Of[complex64](), Of[complex128](),
		Of[[1]int32](), Of[[2]int32](), Of[[2]float32](), Of[[2][3]int8](), Of[[3][2]int8](), Of[struct{}](),
		Of[struct{ A int32 }](), Of[struct{ A, B int32 }](), Of[struct{ A [2]int32 }](),
	} {
		if other, ok := seen[d.Signature]; ok || d.Err != nil {
			t.Errorf("%s has the signature of %q, or an error: %v", d.Name, other, d.Err)
		}
		seen[d.Signature] = d.Name
	}
}

func TestSignaturesIgnoreNames(t *testing.T) {
	type celsius float64
	type point struct{ X, Y celsius }
	if Of[celsius]().Signature != Of[float64]().Signature || Of[point]().Signature != Of[struct{ A, B float64 }]().Signature {
		t.Fatal("renaming a type or a field changes its signature")
	}
}

// Signatures travel between programs, so a change to them needs a new protocol version.
func TestSignaturesAreStable(t *testing.T) {
	for d, want := range map[*Type]Signature{Byte: 8, Of[int32](): 5, Of[float64](): 14, Of[[2]int32](): 0x9db18931} {
		if d.Signature != want {
			t.Errorf("%s has signature %d, want %d", d.Name, d.Signature, want)
		}
	}
	if Byte.Signature != Bytes || Of[float64]().Signature.String() != "float64" {
		t.Error("a number's signature does not name it")
	}
}

func TestTypesThatHoldPointersAreRefusedByName(t *testing.T) {
	for _, d := range []*Type{
		Of[*int](), Of[string](), Of[[]byte](), Of[map[int]int](), Of[chan int](), Of[func()](), Of[any](),
		Of[unsafe.Pointer](), Of[[2]string](), Of[time.Time](), Of[struct{ A [1]struct{ P *int } }](),
	} {
		if !errors.Is(d.Err, errs.ErrType) || !strings.Contains(d.Err.Error(), d.Name) {
			t.Errorf("%s gave %v", d.Name, d.Err)
		}
	}
}

func TestWordSizedMarksLayoutsThatDependOnTheMachine(t *testing.T) {
	type gapInside struct {
		A int32
		B int64
	}
	type gapAtEnd struct {
		A float64
		B int32
	}
	type noGap struct {
		A, B int32
		C    complex128
	}
	type narrow struct {
		A int8
		B complex64
	}
	for d, want := range map[*Type]bool{
		Of[int](): true, Of[uint](): true, Of[uintptr](): true, Of[[2]int](): true, Of[struct{ N int }](): true,
		Of[gapInside](): true, Of[gapAtEnd](): true, Of[[2]gapAtEnd](): true,
		Of[int64](): false, Of[[3]float64](): false, Of[noGap](): false, Of[narrow](): false, Of[struct{}](): false,
	} {
		if d.WordSized != want {
			t.Errorf("%s: WordSized = %v", d.Name, d.WordSized)
		}
	}
}

func TestCountIsOfWholeElements(t *testing.T) {
	for d, want := range map[*Type]int{Byte: 23, Of[float64](): 2, Of[[3]int16](): 3, Of[[24]byte](): 0, Of[struct{}](): 0} {
		if got := d.Count(23); got != want {
			t.Errorf("23 bytes hold %d of %s, want %d", got, d.Name, want)
		}
	}
}

func TestDescribingAKnownTypeAllocatesNothing(t *testing.T) {
	if allocs := testing.AllocsPerRun(100, func() { Of[int](); Of[[4]float32]() }); allocs != 0 {
		t.Fatalf("%v allocations", allocs)
	}
}
