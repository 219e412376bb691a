package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/proctest"
)

func TestRanksAgreeWithASerialSolve(t *testing.T) {
	for _, job := range []struct {
		ranks, size int
		transport   string
	}{
		{6, 31, "shm"}, // tiles of unequal sizes
		{4, 30, "tcp"},
		{3, 3, "shm"}, // one row each
		{1, 30, "self"},
	} {
		for _, window := range []bool{false, true} {
			t.Run(fmt.Sprintf("%d ranks/%s/window=%t", job.ranks, job.transport, window), func(t *testing.T) {
				var opts []proc.Option
				if job.ranks > 1 {
					opts = append(opts, proc.WithTransport(job.transport))
				}
				var out strings.Builder
				proctest.Run(t, job.ranks, func(ctx context.Context, world *proc.Comm) error {
					return run(ctx, world, problem{size: job.size, steps: 25, window: window}, &out)
				}, opts...)
				for _, want := range []string{"error       0 against", "transports  " + job.transport + "\n"} {
					if !strings.Contains(out.String(), want) {
						t.Errorf("the report lacks %q:\n%s", want, &out)
					}
				}
			})
		}
	}
}

func TestAPlateWithTooFewRowsIsRefused(t *testing.T) {
	proctest.Run(t, 3, func(ctx context.Context, world *proc.Comm) error {
		err := run(ctx, world, problem{size: 2, steps: 1}, io.Discard)
		if err == nil || !strings.Contains(err.Error(), "-size 2") {
			t.Errorf("got %v, want an error that names -size", err)
		}
		return nil
	})
}

func TestTheCheckNoticesHalosThatNeverArrive(t *testing.T) {
	p := problem{size: 30, steps: 25}
	var plate []float64
	for part := range 2 {
		s := newTile(p.size, []int{part * p.size / 2, 0}, []int{p.size / 2, p.size})
		for range p.steps {
			s.step()
		}
		plate = append(plate, s.owned()...)
	}
	if worst := largestError(plate, p); worst < 1 {
		t.Errorf("tiles that exchanged nothing are off by only %g", worst)
	}
}

// The serial solve shares step with the ranks, so step needs a check of its own.
// Half a sine wave along each axis keeps its shape and shrinks by a known factor.
func TestASineWaveDecaysAsTheoryPredicts(t *testing.T) {
	const size, steps = 15, 40
	angle := math.Pi / (size + 1)
	wave := func(x, y int) float64 { return math.Sin(angle*float64(x)) * math.Sin(angle*float64(y)) }
	s := newTile(size, []int{0, 0}, []int{size, size})
	for y := 1; y <= size; y++ {
		for x := 1; x <= size; x++ {
			s.row(y)[x] = wave(x, y)
		}
	}
	for range steps {
		s.step()
	}
	decay := math.Pow(1-4*diffusion*(1-math.Cos(angle)), steps)
	for y := 1; y <= size; y++ {
		for x := 1; x <= size; x++ {
			if got, want := s.row(y)[x], decay*wave(x, y); math.Abs(got-want) > 1e-12 {
				t.Fatalf("cell (%d, %d) is %g, want %g", x, y, got, want)
			}
		}
	}
}
