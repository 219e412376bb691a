package benchcmd

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weft/weft/cmd/weft/internal/benchcmd/plot"
)

// writePlots draws a picture for each benchmark and transport that has two sizes
// or more. A logarithmic axis has no place for size 0.
func writePlots(folder string, r *report) error {
	rowsByFile := map[string][]reportRow{}
	for _, row := range r.Rows {
		if row.Bytes > 0 {
			file := strings.ReplaceAll(row.Benchmark, "/", "-") + "-" + row.Transport + ".svg"
			rowsByFile[file] = append(rowsByFile[file], row)
		}
	}
	for file, rows := range rowsByFile {
		slices.SortStableFunc(rows, func(a, b reportRow) int { return cmp.Compare(a.Bytes, b.Bytes) })
		if rows[0].Bytes == rows[len(rows)-1].Bytes {
			continue
		}
		picture, err := newChart(rows, r.libraries()).SVG()
		if err == nil {
			err = os.WriteFile(filepath.Join(folder, file), picture, 0o666)
		}
		if err != nil {
			return fmt.Errorf("plot %s: %w", file, err)
		}
	}
	return nil
}

// writeRatios draws every row of a comparison in one picture.
func writeRatios(folder string, r *report) error {
	picture, err := plot.Ratios("weft's total time over the fastest MPI's; left of 1, weft is faster", ratioDots(r.Rows))
	if err != nil {
		return fmt.Errorf("plot ratios.svg: %w", err)
	}
	return os.WriteFile(filepath.Join(folder, "ratios.svg"), picture, 0o666)
}

func ratioDots(rows []reportRow) (dots []plot.Dot) {
	for _, row := range rows {
		if len(row.Peers) > 0 && row.RatioOfMeans > 0 {
			dots = append(dots, plot.Dot{
				Line: row.Benchmark + ", " + row.Transport, Panel: fmt.Sprint(row.Ranks, " ranks"),
				Series: formatSize(row.Bytes), Ratio: row.RatioOfMeans,
			})
		}
	}
	return dots
}

// newChart gives each library one curve, of its fastest settings at each size.
func newChart(rows []reportRow, libraries []string) plot.Chart {
	first, better := rows[0], "lower"
	if strings.HasSuffix(first.Unit, "/s") {
		better = "higher"
	}
	c := plot.Chart{
		FormatSize: formatSize,
		Title:      fmt.Sprintf("%s over %s, %d ranks (%s is better)", first.Benchmark, first.Transport, first.Ranks, better),
		Unit:       first.Unit,
	}
	for _, library := range libraries {
		line := plot.Curve{Name: library}
		for _, row := range rows {
			if s, ran := row.scoreOf(library); ran && s.Median > 0 {
				line.Points = append(line.Points, plot.Point{Size: row.Bytes, Figure: s.Median})
				if len(s.Rounds) > 1 {
					line.Best = append(line.Best, plot.Point{Size: row.Bytes, Figure: atItsBest(row.scoresOf(library)).Best})
				}
			}
		}
		c.Curves = append(c.Curves, line)
	}
	return c
}
