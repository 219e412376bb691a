package main

// A random is the state of the benchmarks' generator, which multiplies by 5¹³ modulo 2⁴⁶.
type random uint64

const (
	multiplier = 1220703125
	modulus    = 1 << 46

	usualSeed random = 314159265
)

// next returns a number between 0 and 1.
func (r *random) next() float64 {
	*r = *r * multiplier % modulus // what overflows is a multiple of the modulus
	return float64(int64(*r)) / modulus
}

// after returns the state that n numbers lead to, so that each rank can make its own part of one sequence.
func (r random) after(n int) random {
	for power := random(multiplier); n > 0; n, power = n/2, power*power {
		if n%2 == 1 {
			r *= power
		}
	}
	return r % modulus
}
