package elem

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weft/weft/internal/base/errs"
)

func appendDigits(left, right []int32) {
	for i := range right {
		right[i] += 10 * left[i]
	}
}

// Operators travel between programs, so a change to them needs a new protocol version.
func TestOperatorsAreStableAndNamed(t *testing.T) {
	for value, want := range strings.Fields("Op(0) Sum Prod Min Max And Or Xor MinLoc MaxLoc Replace NoOp Op(12)") {
		if got := fmt.Sprint(Op(value)); got != want {
			t.Errorf("operator %d is %s, want %s", value, got, want)
		}
	}
}

func TestAPredefinedOperatorGivesItsKernel(t *testing.T) {
	r, err := ReducerFor[time.Duration](Max)
	if err != nil || r.Op != Max || !r.Commutes || r.Size != 8 || r.User != nil {
		t.Fatalf("got %+v, %v", r, err)
	}
	left, right := []time.Duration{1, 5}, []time.Duration{4, -2}
	r.Kernel(AsBytes(left), AsBytes(left), AsBytes(right))
	if !slices.Equal(left, []time.Duration{4, 5}) {
		t.Fatalf("the maxima are %v", left)
	}
}

func TestAUsersOperatorGetsItsOperandsInOrder(t *testing.T) {
	for _, commutes := range []bool{false, true} {
		r, err := ReducerFor[int32](NewOp(commutes, appendDigits))
		if err != nil || r.Op != 0 || r.Commutes != commutes || r.Size != 4 || r.Kernel != nil {
			t.Fatalf("got %+v, %v", r, err)
		}
		right := []int32{3, 4}
		r.User(AsBytes([]int32{1, 2}), AsBytes(right))
		if !slices.Equal(right, []int32{13, 24}) {
			t.Fatalf("the results are %v", right)
		}
	}
}

func refusal[T any](op Operator) error {
	_, err := ReducerFor[T](op)
	return err
}

func TestRefusalsNameTheOperatorAndTheType(t *testing.T) {
	for want, err := range map[string]error{
		"a nil operator cannot reduce int32":                   refusal[int32](nil),
		"NewOp[int32] cannot reduce int32: its function":       refusal[int32](NewOp[int32](true, nil)),
		"NewOp[int32] cannot reduce uint32: it was made":       refusal[uint32](NewOp(true, appendDigits)),
		"Replace cannot reduce int32: it is only":              refusal[int32](Replace),
		"NoOp cannot reduce int32: it is only":                 refusal[int32](NoOp),
		"Sum cannot reduce [2]int32: it takes numbers":         refusal[[2]int32](Sum),
		"Min cannot reduce complex64: it takes integers and f": refusal[complex64](Min),
		"Xor cannot reduce float64: it takes integers and b":   refusal[float64](Xor),
		"MinLoc cannot reduce time.Duration: it takes proc":    refusal[time.Duration](MinLoc),
		"Op(200) cannot reduce int32: there is no such":        refusal[int32](Op(200)),
	} {
		if !errors.Is(err, errs.ErrOp) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestBindingAnOperatorAllocatesNothing(t *testing.T) {
	user := NewOp(false, appendDigits)
	allocs := testing.AllocsPerRun(100, func() {
		if err := errors.Join(refusal[float32](Sum), refusal[loc[int]](MinLoc), refusal[int32](user)); err != nil {
			t.Fatal(err)
		}
	})
	if allocs != 0 {
		t.Fatalf("%v allocations", allocs)
	}
}

func BenchmarkReducerFor(b *testing.B) {
	for b.Loop() {
		if _, err := ReducerFor[float64](Sum); err != nil {
			b.Fatal(err)
		}
	}
}
