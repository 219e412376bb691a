// Train fits a small neural network to a surface, with the data spread over the
// ranks.
//
// Every rank holds the whole network and a part of the samples. In each step it
// finds the gradient for its own samples, and the ranks add theirs up. A layer's
// sum travels while the rank computes the next layer's gradient. At the end the
// ranks check that their networks are identical, and rank 0 compares its own
// with one that it trains alone.
//
//	weft run -n 4 ./examples/train
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/weft/weft/proc"
)

type problem struct {
	samples int // over all ranks
	width   int // units in each hidden layer
	steps   int
}

func main() {
	var p problem
	flag.IntVar(&p.samples, "samples", 512, "`number` of samples, over all ranks")
	flag.IntVar(&p.width, "width", 32, "`units` in each hidden layer")
	flag.IntVar(&p.steps, "steps", 300, "`number` of training steps")
	flag.Parse()

	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		return run(ctx, world, p, os.Stdout)
	})
}

// run is what every rank does. Only rank 0 writes to out.
func run(ctx context.Context, world *proc.Comm, p problem, out io.Writer) error {
	if min(p.samples, p.width, p.steps) < 1 {
		return fmt.Errorf("-samples %d, -width %d and -steps %d must all be positive", p.samples, p.width, p.steps)
	}
	net := newNetwork(p.width)
	mine := newSamples(p.samples, world.Rank(), world.Size())

	start := time.Now()
	if err := train(ctx, world, net, mine, p); err != nil {
		return err
	}
	elapsed := time.Since(start)

	if err := checkIdentical(ctx, world, net); err != nil || world.Rank() != 0 {
		return err
	}
	all, worst := newSamples(p.samples, 0, 1), largestError(net, p)
	fmt.Fprintf(out, "network  %d weights, %d steps\n", len(net.weights()), p.steps)
	fmt.Fprintf(out, "ranks    %d, sharing %d samples\n", world.Size(), p.samples)
	fmt.Fprintf(out, "time     %v\n", elapsed.Round(time.Microsecond))
	fmt.Fprintf(out, "loss     %.3g, from %.3g\n", net.loss(all), newNetwork(p.width).loss(all))
	fmt.Fprintf(out, "error    %.3g against serial training\n", worst)

	// Written this way round, the test also fails for NaN.
	if worst <= tolerance {
		return nil
	}
	return fmt.Errorf("the weights differ from the serial ones by up to %g", worst)
}
