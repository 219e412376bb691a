package bench

import (
	"context"
	"fmt"

	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
)

// The kinds of window that are measured. Shared and dynamic windows take the same
// two paths as these.
const (
	allocated = "allocated"
	created   = "created"
)

// newWindow makes the trial's kind of window, with count elements on each rank.
func newWindow[T any](ctx context.Context, t trial, count int) (*osc.Window[T], error) {
	if t.window == allocated {
		return osc.Allocate[T](ctx, t.comm, count)
	}
	return osc.Create(ctx, t.comm, newElements[T](count))
}

// isTarget reports whether this rank is the one of a pair whose part of the window
// is accessed. The other, which leads, is the origin.
func (t trial) isTarget() bool { return !t.leads() && t.partner() != proc.Null }

// measureLocked measures rounds that only the origins run, inside one lock epoch,
// and frees the window. A target spends them waiting for the method's next message,
// which also orders its loads and stores against the origin's operations.
func measureLocked[T any](ctx context.Context, t trial, win *osc.Window[T], w workload) (Result, error) {
	target := proc.Null
	if t.leads() {
		target = t.partner()
	}
	if err := win.Lock(ctx, osc.Shared, target); err != nil {
		return Result{}, err
	}
	result, err := t.measure(ctx, w)
	if err != nil {
		return Result{}, err
	}
	if err := win.Unlock(ctx, target); err != nil {
		return Result{}, err
	}
	return result, win.Free(ctx)
}

// sumChecker verifies rounds that each add the same terms to the target's part of a
// window. Unlike a copy, a sum shows every round that was lost or done twice.
type sumChecker struct {
	terms  []int64
	sums   []int64 // nil except on a target
	rounds int64   // since the last reset
}

func (t trial) newSumChecker(win *osc.Window[int64]) *sumChecker {
	y := &sumChecker{terms: newElements[int64](len(win.Local()))}
	for i := range y.terms {
		y.terms[i] = int64(pattern(i, 0)) + 1
	}
	if t.isTarget() {
		y.sums = win.Local()
	}
	return y
}

func (y *sumChecker) workload(run func(context.Context, int) error) workload {
	return workload{operations: 1, run: run, spoil: y.reset, check: y.check}
}

func (y *sumChecker) reset() {
	clear(y.sums)
	y.rounds = 0
}

func (y *sumChecker) check() error {
	for i, got := range y.sums {
		if want := y.rounds * y.terms[i]; got != want {
			return fmt.Errorf("sum %d is %d after %d rounds, not %d", i, got, y.rounds, want)
		}
	}
	return nil
}

// fetched counts a round that added 1, and checks the earlier value that it got.
func (y *sumChecker) fetched(got int64) error {
	if got != y.rounds {
		return miscount(got, y.rounds)
	}
	y.rounds++
	return nil
}

// miscount is apart so that the check, which is timed, is inlined.
func miscount(got, rounds int64) error {
	return fmt.Errorf("fetch-and-add gave %d after %d rounds", got, rounds)
}
