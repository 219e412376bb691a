package osc

import (
	"errors"
	"math"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
)

func TestAttachRefusesBeforeDisplacementsWrap(t *testing.T) {
	testjob.Config{Path: testjob.Shm}.Run(t, 1, func(r *testjob.Rank) {
		w, err := CreateDynamic[int64](r.Ctx, r.World)
		r.Must(errors.Join(err, w.LockAll(r.Ctx)))
		w.w.attached.end = min(math.MaxInt64/8, math.MaxInt)*8 - 100
		for range 10 {
			disp, refusal := w.Attach(make([]int64, 2))
			if refusal != nil {
				r.Fails(refusal, ErrRange)
				r.Must(errors.Join(w.UnlockAll(r.Ctx), w.Free(r.Ctx)))
				return
			}
			r.Must(errors.Join(w.Put(0, disp, []int64{1, 2}), w.Flush(r.Ctx, 0), w.Detach(disp)))
		}
		r.Fatalf("displacements are given out beyond the last")
	})
}
