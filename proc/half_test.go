package proc_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/proc"
)

func ExampleFloat16() {
	h := proc.NewFloat16(0.1)
	fmt.Printf("%v has the bits %#x\n", h, uint16(h))
	fmt.Println(proc.NewFloat16(2049), proc.NewFloat16(-1e5), proc.NewFloat16(float32(math.NaN())))
	// Output:
	// 0.099975586 has the bits 0x2e66
	// 2048 -Inf NaN
}

func ExampleBFloat16() {
	h := proc.NewBFloat16(0.1)
	fmt.Printf("%v has the bits %#x\n", h, uint16(h))
	fmt.Println(proc.NewBFloat16(259), proc.NewBFloat16(-1e5).Float32())
	// Output:
	// 0.100097656 has the bits 0x3dcd
	// 260 -99840
}

// Float16 shares only its name with proc's.
type Float16 uint16

func TestHalvesAreTypesOfTheirOwnInMessages(t *testing.T) {
	t.Parallel()
	type derived proc.Float16
	runTypeCases(t,
		keepsValues(proc.NewFloat16(-1.5)), keepsValues(proc.NewBFloat16(1e30)),
		sentAs[proc.Float16, uint16](1, 1, proc.ErrType), sentAs[uint16, proc.Float16](1, 1, proc.ErrType),
		sentAs[proc.BFloat16, uint16](1, 1, proc.ErrType), sentAs[int16, proc.BFloat16](1, 1, proc.ErrType),
		sentAs[proc.Float16, proc.BFloat16](1, 1, proc.ErrType), sentAs[proc.Float16, Float16](1, 1, proc.ErrType),
		sentAs[[2]proc.Float16, [2]uint16](1, 1, proc.ErrType), sentAs[[2]proc.Float16, [2]proc.BFloat16](1, 1, proc.ErrType),
		sentAs[proc.Loc[proc.BFloat16], proc.Loc[uint16]](1, 1, proc.ErrType),
		sentAs[proc.Float16, byte](1, 2, nil), sentAs[Float16, uint16](1, 1, nil), sentAs[uint16, derived](1, 1, nil),
	)
}

func TestAMismatchOfHalvesNamesBothTypes(t *testing.T) {
	t.Parallel()
	oneWay(t, func(e end) {
		_, err := proc.Isend(e.World, e.peer, 0, []proc.Float16{1}).Wait(e.Ctx)
		e.Must(err)
	}, func(e end) {
		_, err := proc.Irecv(e.World, e.peer, 0, []proc.BFloat16{0}).Wait(e.Ctx)
		e.Fails(err, proc.ErrType)
		if !strings.Contains(err.Error(), "sent as proc.Float16, not proc.BFloat16") {
			e.Fatalf("the error is %q", err)
		}
	})
}

// Signatures and classes travel between programs, so a change to them needs a new protocol version.
func TestSignaturesAndClassesOfHalvesAreStable(t *testing.T) {
	for d, want := range map[*elem.Type][2]uint32{
		elem.Of[proc.Float16](): {17, 14}, elem.Of[proc.BFloat16](): {18, 15}, elem.Of[uint16](): {9, 7}, elem.Of[Float16](): {9, 7},
		elem.Of[[2]proc.Float16](): {0x83991c4c, 0}, elem.Of[[2]proc.BFloat16](): {0xa82ead3c, 0},
	} {
		if got := [2]uint32{uint32(d.Signature), uint32(d.Class)}; got != want {
			t.Errorf("%s has signature and class %d, want %d", d.Name, got, want)
		}
	}
}

func TestOnlySumsOfHalvesCanBeWidened(t *testing.T) {
	for _, op := range []proc.Op{proc.Sum, proc.Prod, proc.Min, proc.Max} {
		half, _ := elem.ReducerFor[proc.Float16](op)
		brain, _ := elem.ReducerFor[proc.BFloat16](op)
		plain, _ := elem.ReducerFor[uint16](op)
		if want := op == proc.Sum; (half.Wide != nil) != want || (brain.Wide != nil) != want || plain.Wide != nil {
			t.Fatalf("%v has the widenings %v, %v and %v", op, half.Wide, brain.Wide, plain.Wide)
		}
	}

	// Added one at a time as halves, the ones would be lost.
	sum, _ := elem.ReducerFor[proc.Float16](proc.Sum)
	w, total, term := sum.Wide, make([]byte, 4), make([]byte, 4)
	for _, x := range []float32{2048, 1, 1} {
		w.Widen(term, elem.AsBytes([]proc.Float16{proc.NewFloat16(x)}))
		w.Sum.Kernel(total, total, term)
	}
	got := []proc.Float16{0}
	w.Narrow(elem.AsBytes(got), total)
	if got[0].Float32() != 2050 || w.Sum.Size != 4 {
		t.Errorf("the sum is %v, from elements of %d bytes", got[0], w.Sum.Size)
	}
}
