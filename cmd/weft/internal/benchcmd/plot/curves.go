package plot

import (
	"errors"
	"image/color"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Chart is figures against sizes, with both axes logarithmic.
type Chart struct {
	Title, Unit string
	FormatSize  func(size int) string
	Curves      []Curve
}

// Curve is one line of a Chart.
type Curve struct {
	Name   string
	Points []Point // by size
	Best   []Point // of the fastest round, if there were several
}

// Point is one measurement.
type Point struct {
	Size   int
	Figure float64
}

// The layout, in points from the bottom left corner.
const (
	chartWidth, chartHeight = 560, 340
	plotLeft, plotRight     = 56, 430
	plotBottom, plotTop     = 42, 305
	legendLeft              = plotRight + 16
)

// SVG draws the chart.
func (c Chart) SVG() ([]byte, error) {
	var sizes []int
	var figures []float64
	for _, line := range c.Curves {
		for _, p := range slices.Concat(line.Points, line.Best) {
			sizes, figures = append(sizes, p.Size), append(figures, p.Figure)
		}
	}
	if len(sizes) == 0 || slices.Min(sizes) == slices.Max(sizes) {
		return nil, errors.New("there are no figures for two sizes")
	}
	s, err := newSheet(chartWidth, chartHeight)
	if err != nil {
		return nil, err
	}
	s.low = Point{slices.Min(sizes), math.Pow(10, math.Floor(math.Log10(slices.Min(figures))))}
	s.high = Point{slices.Max(sizes), math.Pow(10, math.Floor(math.Log10(slices.Max(figures)))+1)}
	s.label(c.Title, (plotLeft+plotRight)/2, plotTop+20, alignCentre)
	s.drawAxes(c.Unit, c.FormatSize)
	for i, line := range c.Curves {
		s.drawCurve(i, line)
	}
	if len(c.Curves[0].Best) > 0 {
		s.label("solid: median", legendLeft, plotBottom+23, alignLeft)
		s.label("dotted: best round", legendLeft, plotBottom+6, alignLeft)
	}
	return s.svg()
}

func (s *sheet) place(p Point) vg.Point {
	share := func(value, low, high float64) vg.Length { return vg.Length(math.Log(value/low) / math.Log(high/low)) }
	return vg.Point{
		X: plotLeft + (plotRight-plotLeft)*share(float64(p.Size), float64(s.low.Size), float64(s.high.Size)),
		Y: plotBottom + (plotTop-plotBottom)*share(p.Figure, s.low.Figure, s.high.Figure),
	}
}

func (s *sheet) placeAll(points []Point) (places []vg.Point) {
	for _, p := range points {
		places = append(places, s.place(p))
	}
	return places
}

func (s *sheet) drawAxes(unit string, formatSize func(int) string) {
	major := draw.LineStyle{Color: color.Gray{200}, Width: 0.6}
	minor := draw.LineStyle{Color: color.Gray{235}, Width: 0.4}
	for power := math.Round(math.Log10(s.low.Figure)); ; power++ {
		figure := math.Pow(10, power)
		y := s.place(Point{s.low.Size, figure}).Y
		s.StrokeLine2(major, plotLeft, y, plotRight, y)
		s.label(strconv.FormatFloat(figure, 'f', max(-int(power), 0), 64), plotLeft-7, y, alignRight)
		if 2*figure > s.high.Figure {
			break
		}
		for _, multiple := range []float64{2, 5} {
			y := s.place(Point{s.low.Size, multiple * figure}).Y
			s.StrokeLine2(minor, plotLeft, y, plotRight, y)
		}
	}
	const maxTicks = 12
	doublings := int(math.Ceil(math.Log2(float64(s.high.Size) / float64(s.low.Size))))
	step := (doublings + maxTicks - 1) / maxTicks
	for size := int64(s.low.Size); size <= int64(s.high.Size); size <<= max(step, 1) {
		x := s.place(Point{int(size), s.low.Figure}).X
		s.StrokeLine2(major, x, plotBottom, x, plotTop)
		s.label(formatSize(int(size)), x, plotBottom-12, alignCentre)
	}
	s.label("bytes", (plotLeft+plotRight)/2, plotBottom-29, alignCentre)
	s.label(unit, plotLeft-7, plotTop+20, alignRight)
}

// drawCurve draws the i-th curve, and its entry in the legend.
func (s *sheet) drawCurve(i int, c Curve) {
	glyph := curveStyle(i)
	line := draw.LineStyle{Color: glyph.Color, Width: 1.3}
	places := s.placeAll(c.Points)
	s.StrokeLines(line, places)
	s.StrokeLines(draw.LineStyle{Color: glyph.Color, Width: 0.9, Dashes: []vg.Length{1.5, 2}}, s.placeAll(c.Best))
	y := plotTop - 6 - 17*vg.Length(i)
	s.StrokeLine2(line, legendLeft, y, legendLeft+18, y)
	for _, place := range append(places, vg.Point{X: legendLeft + 9, Y: y}) {
		s.DrawGlyph(glyph, place)
	}
	s.label(c.Name, legendLeft+24, y, alignLeft)
}
