package proc_test

import (
	"bytes"
	"os"
	"testing"
)

func (e end) mappedSegments() int {
	maps, err := os.ReadFile("/proc/self/maps")
	e.Must(err)
	return bytes.Count(maps, []byte(".seg"))
}

func TestFreeingASliceUnmapsItAtItsReceiversToo(t *testing.T) {
	want := payload(1, pulledBytes)
	overShm.Spawn(t, 2, roles(func(e end) {
		out, free := e.allocated(want)
		e.Await("counted")
		e.send(0, out)
		e.Await("mapped")
		free()
		e.Await("unmapped")
	}, func(e end) {
		before := e.mappedSegments()
		e.Signal("counted")
		e.expect(0, want)
		equal(e.Rank, e.mappedSegments(), before+1)
		e.Signal("mapped")
		e.until(func() bool { return e.mappedSegments() == before })
		e.Signal("unmapped")
	})).Wait()
}
