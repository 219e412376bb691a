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

// A Dot is one ratio, and the names of the line, the panel and the series that it belongs to.
type Dot struct {
	Line, Panel, Series string
	Ratio               float64
}

// The layout, in points.
const (
	namesWidth, panelWidth, panelGap = 150, 250, 30
	lineHeight, headHeight           = 14, 66
	footHeight                       = 28
)

// Ratios draws the dots on a logarithmic axis. Lines, panels and series come in the order of their first dots.
func Ratios(title string, dots []Dot) ([]byte, error) {
	if len(dots) == 0 {
		return nil, errors.New("there are no ratios")
	}
	var lines, panels, series []string
	low, high := -1.0, 1.0 // powers of two
	for _, d := range dots {
		lines, panels, series = include(lines, d.Line), include(panels, d.Panel), include(series, d.Series)
		low, high = min(low, math.Floor(math.Log2(d.Ratio))), max(high, math.Ceil(math.Log2(d.Ratio)))
	}
	top := footHeight + lineHeight*vg.Length(len(lines))
	s, err := newSheet(namesWidth+(panelWidth+panelGap)*vg.Length(max(len(panels), 2)), top+headHeight)
	if err != nil {
		return nil, err
	}
	x := func(panel int, power float64) vg.Length {
		return namesWidth + (panelWidth+panelGap)*vg.Length(panel) + panelWidth*vg.Length((power-low)/(high-low))
	}
	y := func(line int) vg.Length { return top - lineHeight*(vg.Length(line)+0.5) }

	s.label(title, 12, top+headHeight-14, alignLeft)
	for i, name := range series {
		at := vg.Point{X: 16 + 60*vg.Length(i), Y: top + headHeight - 34}
		s.DrawGlyph(curveStyle(i), at)
		s.label(name, at.X+8, at.Y, alignLeft)
	}
	for i, name := range lines {
		s.label(name, namesWidth-12, y(i), alignRight)
		for panel := range panels {
			s.StrokeLine2(draw.LineStyle{Color: color.Gray{235}, Width: 0.4}, x(panel, low), y(i), x(panel, high), y(i))
		}
	}
	for panel, name := range panels {
		s.label(name, x(panel, (low+high)/2), top+10, alignCentre)
		for power := low; power <= high; power++ {
			rule := draw.LineStyle{Color: color.Gray{200}, Width: 0.6}
			if power == 0 {
				rule.Color = color.Black
			}
			s.StrokeLine2(rule, x(panel, power), footHeight, x(panel, power), top)
			s.label(strconv.FormatFloat(math.Exp2(power), 'g', 3, 64), x(panel, power), footHeight-12, alignCentre)
		}
	}
	for _, d := range dots {
		at := vg.Point{X: x(slices.Index(panels, d.Panel), math.Log2(d.Ratio)), Y: y(slices.Index(lines, d.Line))}
		s.DrawGlyph(curveStyle(slices.Index(series, d.Series)), at)
	}
	return s.svg()
}

func include(names []string, name string) []string {
	if slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}
