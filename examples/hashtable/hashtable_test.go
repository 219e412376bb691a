package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/proctest"
)

func TestRanksAgreeWithASerialCount(t *testing.T) {
	for _, transport := range []string{"shm", "tcp"} {
		for _, job := range []struct {
			ranks int
			problem
		}{
			{4, problem{keys: 100, adds: 40, slots: 64}}, // some keys are never added
			{3, problem{keys: 12, adds: 40, slots: 4}},   // every slot is fought over
			{1, problem{keys: 50, adds: 100, slots: 64}},
		} {
			t.Run(fmt.Sprintf("%s/%d ranks", transport, job.ranks), func(t *testing.T) {
				var out strings.Builder
				proctest.Run(t, job.ranks, func(ctx context.Context, world *proc.Comm) error {
					return run(ctx, world, job.problem, &out)
				}, proc.WithTransport(transport))
				if !strings.Contains(out.String(), "every count agrees") {
					t.Errorf("got the report:\n%s", &out)
				}
			})
		}
	}
}

// alone runs f on a table with a single rank.
func alone(t *testing.T, slots int, f func(context.Context, *proc.Comm, *table) error) {
	t.Helper()
	proctest.Run(t, 1, func(ctx context.Context, world *proc.Comm) error {
		table, err := openTable(ctx, world, slots)
		if err != nil {
			return err
		}
		return errors.Join(f(ctx, world, table), table.close(ctx))
	})
}

func TestAFullTableRefusesOnlyNewKeys(t *testing.T) {
	alone(t, 2, func(ctx context.Context, _ *proc.Comm, table *table) error {
		for _, key := range []uint64{1, 2, 3, 1} {
			if _, err := table.add(ctx, key); errors.Is(err, errFull) != (key == 3) {
				t.Errorf("adding key %d gave %v", key, err)
			}
		}
		for key, want := range map[uint64]uint64{1: 2, 2: 1, 3: 0} {
			if got, err := table.count(ctx, key); got != want || err != nil {
				t.Errorf("key %d has the count %d and the error %v, want %d", key, got, err, want)
			}
		}
		return nil
	})
}

func TestTheCheckNoticesAKeyInsertedOrCountedTwice(t *testing.T) {
	p := problem{keys: 5, adds: 50, slots: 8}
	alone(t, p.slots, func(ctx context.Context, world *proc.Comm, table *table) error {
		inserted, err := fill(ctx, world, table, p)
		if err != nil {
			return err
		}
		if err := check(ctx, world, table, p, inserted+1); err == nil {
			t.Error("an extra insertion went unnoticed")
		}
		if _, err := table.add(ctx, 4); err != nil {
			return err
		}
		if err := check(ctx, world, table, p, inserted); err == nil || !strings.Contains(err.Error(), "key 4") {
			t.Errorf("got %v, want an error that names key 4", err)
		}
		return nil
	})
}

func TestATableWithNoSlotsIsRefused(t *testing.T) {
	proctest.Run(t, 2, func(ctx context.Context, world *proc.Comm) error {
		if err := run(ctx, world, problem{keys: 1, adds: 1}, io.Discard); err == nil || !strings.Contains(err.Error(), "-slots 0") {
			t.Errorf("got %v, want an error that names -slots", err)
		}
		return nil
	})
}
