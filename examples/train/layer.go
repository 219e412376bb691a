package main

import (
	"math"
	"math/rand/v2"
	"slices"
)

// layer is a row of units, each the tanh of a weighted sum of all the inputs.
// It works on many samples at once, whose values lie end to end in one slice.
type layer struct {
	inputs, units     int
	weights, gradient []float64 // for each unit, a value for each input and then one for its bias
	in, out           []float64 // kept from forward for backward
}

func newLayer(inputs, units int, random *rand.Rand) *layer {
	l := &layer{inputs: inputs, units: units}
	l.weights = make([]float64, units*(inputs+1))
	l.gradient = make([]float64, len(l.weights))
	for i := range l.weights {
		l.weights[i] = random.NormFloat64() / math.Sqrt(float64(inputs+1))
	}
	return l
}

func (l *layer) forward(in []float64) []float64 {
	l.in, l.out = in, make([]float64, 0, len(in)/l.inputs*l.units)
	for sample := range slices.Chunk(in, l.inputs) {
		for weights := range slices.Chunk(l.weights, l.inputs+1) {
			sum := weights[l.inputs]
			for i, value := range sample {
				sum += weights[i] * value
			}
			l.out = append(l.out, math.Tanh(sum))
		}
	}
	return l.out
}

// backward takes the slopes of the loss with respect to the last outputs. It sets
// the gradient, summed over the samples, and returns the slopes for the inputs.
func (l *layer) backward(slopes []float64) []float64 {
	clear(l.gradient)
	inSlopes := make([]float64, len(l.in))
	for j, out := range l.out {
		sample, unit := j/l.units*l.inputs, j%l.units*(l.inputs+1) // where each starts
		slope := slopes[j] * (1 - out*out)
		for i := range l.inputs {
			l.gradient[unit+i] += slope * l.in[sample+i]
			inSlopes[sample+i] += slope * l.weights[unit+i]
		}
		l.gradient[unit+l.inputs] += slope
	}
	return inSlopes
}
