package main

import (
	"math"
	"math/rand/v2"
)

// samples holds points of the surface: an x and a y in inputs for each target.
type samples struct{ inputs, targets []float64 }

// newSamples returns the given part of count samples that are cut into so many parts.
func newSamples(count, part, parts int) (s samples) {
	for i := part; i < count; i += parts {
		random := rand.New(rand.NewPCG(1, uint64(i)))
		x, y := 2*random.Float64()-1, 2*random.Float64()-1
		s.inputs = append(s.inputs, x, y)
		s.targets = append(s.targets, 0.8*math.Sin(2*x)*math.Cos(y))
	}
	return s
}

// network is a list of layers, each of which feeds the next.
type network []*layer

// newNetwork uses a fixed seed, so every rank starts from the same weights.
func newNetwork(width int) network {
	random := rand.New(rand.NewPCG(2, 0))
	return network{newLayer(2, width, random), newLayer(width, width, random), newLayer(width, 1, random)}
}

// misses returns each prediction less its target. That is also the slope of the
// sample's loss with respect to the prediction, from which backward starts.
func (n network) misses(s samples) []float64 {
	values := s.inputs
	for _, l := range n {
		values = l.forward(values)
	}
	misses := make([]float64, len(values))
	for i, target := range s.targets {
		misses[i] = values[i] - target
	}
	return misses
}

// loss returns half the mean squared miss.
func (n network) loss(s samples) float64 {
	sum := 0.0
	for _, miss := range n.misses(s) {
		sum += miss * miss / 2
	}
	return sum / float64(len(s.targets))
}

// descend takes one step against gradients that are sums over count samples.
func (n network) descend(count int) {
	for _, l := range n {
		// A unit with more inputs takes shorter steps, which keeps wide networks stable.
		rate := 0.5 / float64(l.inputs+1) / float64(count)
		for i, slope := range l.gradient {
			l.weights[i] -= rate * slope
		}
	}
}

// weights returns a copy of the layers' weights, end to end.
func (n network) weights() (all []float64) {
	for _, l := range n {
		all = append(all, l.weights...)
	}
	return all
}
