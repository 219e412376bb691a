package coll_test

import (
	"testing"

	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// The count covers a whole process, so each rank has its own.
func TestSmallAllreduceAllocatesNothing(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector makes pools drop what they are given")
	}
	for _, path := range paths {
		t.Run(string(path), func(t *testing.T) {
			testjob.Config{Path: path}.Spawn(t, 3, func(r *testjob.Rank) {
				send, recv := make([]float64, 4), make([]float64, 4)
				got := testing.AllocsPerRun(300, func() {
					r.Must(coll.Allreduce(r.Ctx, r.World, send, recv, proc.Sum))
					r.Must(coll.Allreduce(r.Ctx, r.World, recv, recv, proc.Max))
				})
				if got != 0 {
					r.Fatalf("%v allocations a round, want none", got)
				}
			}).Wait()
		})
	}
}
