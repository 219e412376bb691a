package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/proctest"
)

func TestTheProgramPassesItsOwnCheck(t *testing.T) {
	for _, transport := range []string{"shm", "tcp"} {
		for _, ranks := range []int{1, 4} {
			t.Run(fmt.Sprintf("%s/%d ranks", transport, ranks), func(t *testing.T) {
				var out strings.Builder
				proctest.Run(t, ranks, func(ctx context.Context, world *proc.Comm) error {
					return run(ctx, world, 20_000, &out)
				}, proc.WithTransport(transport))
				if !strings.Contains(out.String(), "in order, and the same keys") {
					t.Errorf("the report lacks the result:\n%s", &out)
				}
			})
		}
	}
}

// sortAll sorts with one rank for each slice of keys, and returns their shares.
func sortAll(t *testing.T, keys [][]uint64) [][]uint64 {
	shares := make([][]uint64, len(keys))
	proctest.Run(t, len(keys), func(ctx context.Context, world *proc.Comm) (err error) {
		shares[world.Rank()], err = sampleSort(ctx, world, keys[world.Rank()])
		return err
	})
	return shares
}

func TestSharesEndToEndEqualASerialSort(t *testing.T) {
	for name, keys := range map[string][][]uint64{
		"no keys":               {nil, nil, nil},
		"fewer keys than ranks": {nil, {7, 3}, nil, nil},
		"equal keys":            {{5, 5, 5}, {5, 5}, {5}},
		"extreme keys":          {{math.MaxUint64, 0}, {0, math.MaxUint64}},
		"uneven ranks":          {randomKeys(1000, 0), nil, randomKeys(3, 2)},
	} {
		want := slices.Concat(keys...)
		slices.Sort(want)
		if got := slices.Concat(sortAll(t, keys)...); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestSkewedKeysAreSharedEvenly(t *testing.T) {
	const ranks, count = 5, 2000
	var keys [][]uint64
	for rank := range ranks {
		keys = append(keys, randomKeys(count, rank))
	}
	for rank, share := range sortAll(t, keys) {
		if len(share) > count+count/10 {
			t.Errorf("rank %d got %d keys, against an average of %d", rank, len(share), count)
		}
	}
}

func TestEveryRankLearnsOfAWrongResult(t *testing.T) {
	original := [][]uint64{{4, 1}, {3}, {2}}
	proctest.Run(t, len(original), func(ctx context.Context, world *proc.Comm) error {
		for _, c := range []struct {
			sorted [][]uint64
			want   error
		}{
			{[][]uint64{{1, 2}, nil, {3, 4}}, nil},
			{[][]uint64{{1, 2}, nil, {4, 3}}, errOrder},
			{[][]uint64{{1, 3}, nil, {2, 4}}, errOrder},
			{[][]uint64{{1, 2}, nil, {4}}, errKeys},
			{[][]uint64{{1, 1}, nil, {4, 4}}, errKeys},
		} {
			if err := check(ctx, world, original[world.Rank()], c.sorted[world.Rank()]); !errors.Is(err, c.want) {
				t.Errorf("%v gave rank %d %v, want %v", c.sorted, world.Rank(), err, c.want)
			}
		}
		return nil
	})
}

func TestANegativeCountIsRefused(t *testing.T) {
	proctest.Run(t, 1, func(ctx context.Context, world *proc.Comm) error {
		if err := run(ctx, world, -1, io.Discard); err == nil || !strings.Contains(err.Error(), "-keys -1") {
			t.Errorf("got %v, want an error that names -keys", err)
		}
		return nil
	})
}
