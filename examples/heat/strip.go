package main

import "math"

// diffusion is the share of the difference between two adjacent cells that
// flows in one step. Above a quarter the method is unstable.
const diffusion = 0.2

// strip is one rank's part of the plate. Rows 1 to height are its own, and rows
// 0 and height+1 are the halo. Each row has an extra cell at either end. Those
// cells, and a halo row that no neighbour fills, stay zero: they are the plate's
// cold edge.
type strip struct {
	width, height int
	cells, next   []float64
}

// newStrip returns the given part of a plate that is cut into so many parts.
func newStrip(size, part, parts int) *strip {
	first, end := size*part/parts, size*(part+1)/parts
	s := &strip{width: size + 2, height: end - first}
	s.cells = make([]float64, (s.height+2)*s.width)
	s.next = make([]float64, len(s.cells))
	for y := 1; y <= s.height; y++ {
		row := s.row(y)
		for x := 1; x <= size; x++ {
			row[x] = initialTemperature(float64(x)/float64(size), float64(first+y)/float64(size))
		}
	}
	return s
}

// initialTemperature describes a hot spot away from the centre of the unit square.
func initialTemperature(x, y float64) float64 {
	return 100 * math.Exp(-4*math.Hypot(x-0.3, y-0.4))
}

func (s *strip) row(y int) []float64 { return s.cells[y*s.width : (y+1)*s.width] }

func (s *strip) topRow() []float64    { return s.row(1) }
func (s *strip) bottomRow() []float64 { return s.row(s.height) }
func (s *strip) haloAbove() []float64 { return s.row(0) }
func (s *strip) haloBelow() []float64 { return s.row(s.height + 1) }

// owned returns the strip's own rows, end to end.
func (s *strip) owned() []float64 { return s.cells[s.width : (s.height+1)*s.width] }

// step advances the strip's own rows by one time step. The halo must be current.
func (s *strip) step() {
	for y := 1; y <= s.height; y++ {
		above, row, below, next := s.row(y-1), s.row(y), s.row(y+1), s.next[y*s.width:]
		for x := 1; x < s.width-1; x++ {
			next[x] = row[x] + diffusion*(above[x]+below[x]+row[x-1]+row[x+1]-4*row[x])
		}
	}
	s.cells, s.next = s.next, s.cells
}
