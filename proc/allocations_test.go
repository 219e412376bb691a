package proc_test

import (
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

// allocatesAtMost counts allocations for each call of round, which two ranks
// run in step. The count covers a whole process, so each rank has its own.
func allocatesAtMost(t *testing.T, limit float64, round func(e end, buf []float64)) {
	for _, path := range []testjob.Path{testjob.Shm, testjob.TCP} {
		t.Run(string(path), func(t *testing.T) {
			testjob.Config{Path: path}.Spawn(t, 2, func(r *testjob.Rank) {
				e, buf := with(r, 1-r.ID), make([]float64, 4)
				if got := testing.AllocsPerRun(1000, func() { round(e, buf) }); got > limit {
					r.Fatalf("%v allocations a round, want at most %v", got, limit)
				}
			}).Wait()
		})
	}
}

func TestSmallBlockingTransferAllocatesNothing(t *testing.T) {
	allocatesAtMost(t, 0, func(e end, buf []float64) {
		// The second message of a turn is often unexpected.
		for turn := range 4 {
			if turn/2 == e.ID {
				e.Must(proc.Send(e.Ctx, e.World, e.peer, 0, buf))
			} else {
				e.Must(errOf(proc.Recv(e.Ctx, e.World, e.peer, 0, buf)))
			}
		}
	})
}

func TestNonblockingTransferAllocatesOnlyItsRequest(t *testing.T) {
	allocatesAtMost(t, 2, func(e end, buf []float64) {
		recv := proc.Irecv(e.World, e.peer, 0, buf[:2])
		e.Must(errOf(proc.Isend(e.World, e.peer, 0, buf[2:]).Wait(e.Ctx)))
		e.Must(errOf(recv.Wait(e.Ctx)))
	})
}
