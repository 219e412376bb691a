package cpu

import (
	"reflect"
	"testing"
)

func TestRanksAreDealtWholeCoresWhileThereAreEnough(t *testing.T) {
	threaded := [][]int{{0, 8}, {1, 9}, {2, 10}}
	for _, want := range [][][]int{
		{{0, 8, 1, 9, 2, 10}},
		{{0, 8}, {1, 9, 2, 10}},
		{{0, 8}, {1, 9}, {2, 10}},
		{{0}, {8, 1}, {9}, {2, 10}},
		{{0}, {8}, {1}, {9}, {2}, {10}},
		{{0}, {0}, {8}, {1}, {1}, {9}, {2}, {2}, {10}},
	} {
		sets := make([]Set, len(want))
		for rank, processors := range want {
			for _, processor := range processors {
				sets[rank].put(processor)
			}
		}
		if got := Deal(threaded, len(want)); !reflect.DeepEqual(got, sets) {
			t.Errorf("%d ranks get %08b, want %v", len(want), got, want)
		}
	}
}
