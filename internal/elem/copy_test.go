package elem

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestCopyDoesWhatCopyDoesAtEveryLengthAndOverlap(t *testing.T) {
	const most = 3*copyStepBytes + 1
	original := make([]byte, 2*most+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(original)
	for _, n := range []int{0, 1, copyStepBytes, copyStepBytes + 1, 2 * copyStepBytes, most} {
		for _, at := range [][2]int{{0, most + 1}, {most + 1, 0}, {0, 1}, {1, 0}, {copyStepBytes, 0}} {
			for _, lengths := range [][2]int{{n, most}, {most, n}} {
				got, want := slices.Clone(original), slices.Clone(original)
				Copy(got[at[0]:][:lengths[0]], got[at[1]:][:lengths[1]])
				copy(want[at[0]:][:lengths[0]], want[at[1]:][:lengths[1]])
				if !bytes.Equal(got, want) {
					t.Fatalf("to %d bytes at %d from %d at %d", lengths[0], at[0], lengths[1], at[1])
				}
			}
		}
	}
}
