package main

import (
	"context"
	"maps"
	"math"
	"math/bits"
	"slices"

	"github.com/weft/weft/proc/coll"
)

type cgClass struct {
	size, nonzeros int // the second of each vector from which the matrix is made
	shift, zeta    float64
}

var cgClasses = map[string]cgClass{
	"S": {1400, 7, 10, 8.5971775078648},
	"W": {7000, 8, 12, 10.362595087124},
	"A": {14000, 11, 20, 17.130235054029},
}

// cg estimates an eigenvalue of a sparse matrix by inverse iteration, solving by conjugate gradients.
// Each rank has some rows of the matrix, and that part of each vector.
func cg(ctx context.Context, r *run, class string) ([]value, error) {
	const iterations = 15
	c := cgClasses[class]
	first, end := r.share(r.world.Rank(), c.size)
	s := &solver{run: r, rows: c.matrix(first, end), whole: make([]float64, c.size)}
	for rank := range r.world.Size() {
		first, end := r.share(rank, c.size)
		s.parts = append(s.parts, s.whole[first:end])
	}
	x, zeta := slices.Repeat([]float64{1}, end-first), 0.0
	r.timed(ctx, func() {
		for range iterations {
			z := s.solve(ctx, x)
			dots := sum(ctx, r, []float64{dot(x, z), dot(z, z)})
			zeta = c.shift + 1/dots[0]
			for i := range x {
				x[i] = z[i] / math.Sqrt(dots[1])
			}
		}
	})
	return []value{{"zeta", zeta, c.zeta, 1e-10}}, r.err
}

type solver struct {
	*run
	rows  []sparse
	whole []float64   // the vector that the matrix multiplies
	parts [][]float64 // of that, by rank
}

// solve returns z for which A z is nearly x.
func (s *solver) solve(ctx context.Context, x []float64) []float64 {
	const steps = 25
	z, q := make([]float64, len(x)), make([]float64, len(x))
	residual, direction := slices.Clone(x), slices.Clone(x)
	rho := s.dot(ctx, residual, residual)
	for range steps {
		s.multiply(ctx, q, direction)
		alpha := rho / s.dot(ctx, direction, q)
		for i := range z {
			z[i] += alpha * direction[i]
			residual[i] -= alpha * q[i]
		}
		before := rho
		rho = s.dot(ctx, residual, residual)
		for i := range direction {
			direction[i] = residual[i] + rho/before*direction[i]
		}
	}
	return z
}

func (s *solver) multiply(ctx context.Context, product, x []float64) {
	s.weft(func() error { return coll.AllgathervInto(ctx, s.world, x, s.parts) })
	for i, row := range s.rows {
		total := 0.0
		for k, column := range row.places {
			total += row.values[k] * s.whole[column]
		}
		product[i] = total
	}
}

func (s *solver) dot(ctx context.Context, a, b []float64) float64 {
	return sum(ctx, s.run, []float64{dot(a, b)})[0]
}

func dot(a, b []float64) (total float64) {
	for i := range a {
		total += a[i] * b[i]
	}
	return total
}

// A sparse vector has its values at its places, and zero elsewhere.
type sparse struct {
	places []int32
	values []float64
}

// matrix returns some rows of a sum of outer products of random vectors, with falling weights, less the shift.
func (c cgClass) matrix(first, end int) []sparse {
	const condition = 0.1
	rows := make([]map[int32]float64, end-first)
	for i := range rows {
		rows[i] = map[int32]float64{int32(first + i): condition - c.shift}
	}
	numbers, weight := usualSeed.after(1), 1.0
	for i := range int32(c.size) {
		v := c.vector(&numbers, i)
		for k, row := range v.places {
			if first <= int(row) && int(row) < end {
				for l, column := range v.places {
					rows[int(row)-first][column] += weight * v.values[k] * v.values[l]
				}
			}
		}
		weight *= math.Pow(condition, 1/float64(c.size))
	}
	matrix := make([]sparse, len(rows))
	for i, row := range rows {
		matrix[i].places = slices.Sorted(maps.Keys(row))
		for _, column := range matrix[i].places {
			matrix[i].values = append(matrix[i].values, row[column])
		}
	}
	return matrix
}

// vector returns the next random vector, which has a half at the given place.
func (c cgClass) vector(numbers *random, half int32) (v sparse) {
	span := float64(int(1) << bits.Len(uint(c.size-1)))
	for len(v.places) < c.nonzeros {
		value, place := numbers.next(), int32(span*numbers.next())
		if int(place) < c.size && !slices.Contains(v.places, place) {
			v.places, v.values = append(v.places, place), append(v.values, value)
		}
	}
	if k := slices.Index(v.places, half); k >= 0 {
		v.values[k] = 0.5
		return v
	}
	return sparse{append(v.places, half), append(v.values, 0.5)}
}
