//go:build linux || darwin || freebsd

package shm

import "testing"

// macOS allows a process few descriptors, and a job opens a segment for each neighbour,
// window and board.
func TestOnlyASegmentThatCanStillBeSweptHoldsADescriptor(t *testing.T) {
	dir := t.TempDir()
	made := create(t, dir, 1)
	opened, err := Open(dir, made.Name(), made.Token())
	check(t, err)
	defer opened.Close()
	check(t, made.Unlink())
	if made.file != nil || opened.file != nil {
		t.Errorf("the creator holds %v, and the other %v", made.file, opened.file)
	}
}
