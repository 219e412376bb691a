package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/proctest"
)

var small = problem{samples: 50, width: 8, steps: 40}

func TestRanksAgreeWithSerialTraining(t *testing.T) {
	for _, job := range []struct {
		ranks, samples int
		transport      string
	}{
		{4, 50, "shm"}, // parts of unequal length
		{3, 50, "tcp"},
		{3, 2, "shm"}, // a rank with no sample
		{1, 50, "auto"},
	} {
		t.Run(fmt.Sprintf("%d ranks/%d samples/%s", job.ranks, job.samples, job.transport), func(t *testing.T) {
			p := small
			p.samples = job.samples
			var out strings.Builder
			proctest.Run(t, job.ranks, func(ctx context.Context, world *proc.Comm) error {
				return run(ctx, world, p, &out)
			}, proc.WithTransport(job.transport))
			if !strings.Contains(out.String(), "against serial training") {
				t.Errorf("the report lacks the comparison:\n%s", &out)
			}
		})
	}
}

func TestTheCheckNoticesGradientsThatNeverArrive(t *testing.T) {
	if worst := largestError(trainAlone(newSamples(small.samples, 0, 2), small), small); worst <= tolerance {
		t.Errorf("a network that saw half the samples is off by only %g", worst)
	}
}

func TestTheCheckNoticesARankThatIsOneBitOff(t *testing.T) {
	proctest.Run(t, 3, func(ctx context.Context, world *proc.Comm) error {
		net, off := newNetwork(small.width), world.Rank() == 2
		if off {
			net[1].weights[5] = math.Nextafter(net[1].weights[5], math.Inf(1))
		}
		if err := checkIdentical(ctx, world, net); (err != nil) != off {
			t.Errorf("rank %d got %v", world.Rank(), err)
		}
		return nil
	})
}

func TestTrainingLowersTheLoss(t *testing.T) {
	all := newSamples(small.samples, 0, 1)
	if before, after := newNetwork(small.width).loss(all), trainAlone(all, small).loss(all); after > before/4 {
		t.Errorf("the loss went from %g to %g", before, after)
	}
}

// Serial training shares backward with the ranks, so it needs a check of its own.
func TestGradientsMatchFiniteDifferences(t *testing.T) {
	const count, nudge = 5, 1e-6
	net, s := newNetwork(3), newSamples(count, 0, 1)
	slopes := net.misses(s)
	for _, l := range slices.Backward(net) {
		slopes = l.backward(slopes)
	}
	for depth, l := range net {
		for i, weight := range l.weights {
			l.weights[i] = weight + nudge
			above := net.loss(s)
			l.weights[i] = weight - nudge
			below := net.loss(s)
			l.weights[i] = weight
			if got, want := l.gradient[i]/count, (above-below)/(2*nudge); math.Abs(got-want) > 1e-7 {
				t.Errorf("weight %d of layer %d has the slope %g, want %g", i, depth, got, want)
			}
		}
	}
}

func TestAnEmptyProblemIsRefused(t *testing.T) {
	proctest.Run(t, 1, func(ctx context.Context, world *proc.Comm) error {
		err := run(ctx, world, problem{samples: 5, steps: 1}, io.Discard)
		if err == nil || !strings.Contains(err.Error(), "-width 0") {
			t.Errorf("got %v, want an error that names -width", err)
		}
		return nil
	})
}
