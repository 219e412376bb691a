package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/proctest"
)

func TestRanksAgreeWithASerialReplay(t *testing.T) {
	for _, transport := range []string{"shm", "tcp"} {
		for _, job := range []struct {
			ranks int
			problem
		}{
			{4, problem{words: 1000, updates: 5*lookAhead + 7}},
			{3, problem{words: 1, updates: 5 * lookAhead}}, // the ranks collide all the time
			{1, problem{words: 64, updates: 10}},
		} {
			t.Run(fmt.Sprintf("%s/%d ranks", transport, job.ranks), func(t *testing.T) {
				var out strings.Builder
				proctest.Run(t, job.ranks, func(ctx context.Context, world *proc.Comm) error {
					return run(ctx, world, job.problem, &out)
				}, proc.WithTransport(transport))
				if !strings.Contains(out.String(), "wrong    0 words") {
					t.Errorf("got the report:\n%s", &out)
				}
			})
		}
	}
}

func TestTheCheckNoticesOneLostUpdate(t *testing.T) {
	p := problem{words: 16, updates: 100}
	part, stream := make([]uint64, p.words), streamOf(0)
	for range p.updates - 1 {
		value := stream.Uint64()
		part[value%16] ^= value
	}
	if wrong := wrongWords(part, 0, 1, p); wrong != 1 {
		t.Errorf("got %d wrong words, want 1", wrong)
	}
}

func TestUpdatesReachEveryWordOfEveryRank(t *testing.T) {
	const ranks = 3
	p, stream, hit := problem{words: 9}, streamOf(0), map[[2]int]bool{}
	for range 1000 {
		rank, disp := p.place(stream.Uint64(), ranks)
		hit[[2]int{rank, disp}] = true
	}
	if len(hit) != ranks*p.words {
		t.Errorf("the updates reached %d words of %d", len(hit), ranks*p.words)
	}
}

func TestAnEmptyTableIsRefused(t *testing.T) {
	proctest.Run(t, 2, func(ctx context.Context, world *proc.Comm) error {
		if err := run(ctx, world, problem{updates: 1}, io.Discard); err == nil || !strings.Contains(err.Error(), "-words 0") {
			t.Errorf("got %v, want an error that names -words", err)
		}
		return nil
	})
}
