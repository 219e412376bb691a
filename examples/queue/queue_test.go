package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/proctest"
)

func TestEveryItemArrivesWhateverTheCapacity(t *testing.T) {
	testjob.Run(t, 4, func(r *testjob.Rank) {
		for _, c := range []struct{ items, slots int }{{0, 1}, {30, 1}, {30, 2}, {60, 7}, {100, 1000}} {
			var out strings.Builder
			r.Must(run(r.Ctx, r.World, c.items, c.slots, &out))
			if want := fmt.Sprintf("%d items from each of 3 producers", c.items); strings.HasPrefix(out.String(), want) != (r.ID == consumerRank) {
				r.Fatalf("with %d slots the report is %q", c.slots, &out)
			}
		}
	})
}

func TestTheCheckNoticesABadItem(t *testing.T) {
	for name, second := range map[string]item{
		"repeated": itemOf(1, 0), "skipped": itemOf(1, 2), "damaged": {1, 1, 5}, "from nobody": itemOf(2, 0),
	} {
		proctest.Run(t, 2, func(ctx context.Context, world *proc.Comm) error {
			q, err := open(ctx, world, 4)
			if err != nil {
				return err
			}
			if world.Rank() == consumerRank {
				if err := consume(ctx, q, 1, 2, io.Discard); err == nil || !strings.Contains(err.Error(), "after") {
					t.Errorf("%s: got %v, want a complaint about the item", name, err)
				}
				return q.close(ctx)
			}
			for _, it := range []item{itemOf(1, 0), second} {
				if err := q.push(ctx, it); err != nil {
					return err
				}
			}
			return q.close(ctx)
		})
	}
}

func TestAJobThatCannotWorkIsRefused(t *testing.T) {
	for ranks, want := range map[int]string{1: "at least 2 ranks", 2: "-slots 0"} {
		proctest.Run(t, ranks, func(ctx context.Context, world *proc.Comm) error {
			if err := run(ctx, world, 1, 0, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want an error with %q", err, want)
			}
			return nil
		})
	}
}
