package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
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
		picture, err := newChart(rows, r.libraries()).svg()
		if err == nil {
			err = os.WriteFile(filepath.Join(folder, file), picture, 0o666)
		}
		if err != nil {
			return fmt.Errorf("plot %s: %w", file, err)
		}
	}
	return nil
}

// newChart gives each library one curve, of its fastest settings at each size.
func newChart(rows []reportRow, libraries []string) chart {
	first, better := rows[0], "lower"
	if strings.HasSuffix(first.Unit, "/s") {
		better = "higher"
	}
	c := chart{
		title: fmt.Sprintf("%s over %s, %d ranks (%s is better)", first.Benchmark, first.Transport, first.Ranks, better),
		unit:  first.Unit,
	}
	for _, library := range libraries {
		line := curve{name: library}
		for _, row := range rows {
			if s, ran := row.scoreOf(library); ran && s.Median > 0 {
				line.points = append(line.points, point{row.Bytes, s.Median})
				if len(s.Rounds) > 1 {
					line.best = append(line.best, point{row.Bytes, atItsBest(row.scoresOf(library)).Best})
				}
			}
		}
		c.curves = append(c.curves, line)
	}
	return c
}
