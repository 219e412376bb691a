package proc_test

import (
	"testing"
	"time"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/proc"
)

// The kernels know Loc only by its fields, so nothing else ties the two together.
func checkLoc[V proc.Number](t *testing.T) {
	for op, want := range map[proc.Op][2]proc.Loc[V]{
		proc.MinLoc: {{Value: 1, Index: 9}, {Value: 5, Index: 2}},
		proc.MaxLoc: {{Value: 3, Index: 4}, {Value: 5, Index: 2}},
	} {
		r, err := elem.ReducerFor[proc.Loc[V]](op)
		if err != nil {
			t.Fatal(err)
		}
		left := [2]proc.Loc[V]{{Value: 1, Index: 9}, {Value: 5, Index: 7}}
		right := [2]proc.Loc[V]{{Value: 3, Index: 4}, {Value: 5, Index: 2}}
		var got [2]proc.Loc[V]
		r.Kernel(elem.AsBytes(got[:]), elem.AsBytes(left[:]), elem.AsBytes(right[:]))
		if got != want {
			t.Errorf("%v on %T gave %v, want %v", op, got[0], got, want)
		}
	}
}

func TestLocKeepsTheWinnerAndBreaksTiesByIndex(t *testing.T) {
	checkLoc[int8](t)
	checkLoc[uint](t)
	checkLoc[float32](t)
	checkLoc[time.Duration](t)
}
