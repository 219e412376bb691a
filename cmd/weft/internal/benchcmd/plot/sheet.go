// Package plot draws the results of benchmarks as SVG.
//
// Every launcher, watchdog and rank that runs this executable pays for its imports.
// Gonum's own plot package sets up twelve fonts and a PDF writer when a program starts,
// so this one uses only the drawing layer beneath it, and lays out the axes.
package plot

import (
	"bytes"
	"image/color"

	"codeberg.org/go-fonts/liberation/liberationsansregular"
	"golang.org/x/image/font/opentype"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// Where a label stands in relation to its point, as a share of its width.
const (
	alignLeft   vg.Length = 0
	alignCentre vg.Length = 0.5
	alignRight  vg.Length = 1
)

// curveStyle tells curves apart by shape too, for readers who cannot by colour.
func curveStyle(i int) draw.GlyphStyle {
	colours := []color.RGBA{{0, 114, 178, 255}, {213, 94, 0, 255}, {0, 158, 115, 255}, {204, 121, 167, 255}, {230, 159, 0, 255}}
	shapes := []draw.GlyphDrawer{draw.CircleGlyph{}, draw.SquareGlyph{}, draw.TriangleGlyph{}, draw.CrossGlyph{}}
	return draw.GlyphStyle{Color: colours[i%len(colours)], Shape: shapes[i%len(shapes)], Radius: 2.5}
}

// sheet is a canvas, and the ranges that its axes span.
type sheet struct {
	draw.Canvas
	picture   *vgsvg.Canvas
	face      font.Face
	low, high Point
}

func newSheet(width, height vg.Length) (*sheet, error) {
	typeface, err := opentype.Parse(liberationsansregular.TTF)
	if err != nil {
		return nil, err
	}
	picture := vgsvg.New(width, height)
	s := &sheet{Canvas: draw.New(picture), picture: picture, face: font.Face{Font: font.Font{Variant: "Sans", Size: 11}, Face: typeface}}
	s.SetColor(color.White) // or a dark page would hide the labels
	s.Fill(s.Path())
	return s, nil
}

func (s *sheet) label(text string, x, y, align vg.Length) {
	s.SetColor(color.Black)
	s.FillString(s.face, vg.Point{X: x - align*s.face.Width(text), Y: y - s.face.Font.Size/3}, text)
}

func (s *sheet) svg() ([]byte, error) {
	var text bytes.Buffer
	_, err := s.picture.WriteTo(&text)
	// Arial has the same widths, for a reader who lacks this font.
	return bytes.ReplaceAll(text.Bytes(), []byte("font-family:Liberation Sans"), []byte("font-family:Liberation Sans,Arial,sans-serif")), err
}
