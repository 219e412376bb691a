package profilecmd

import (
	"fmt"
	"html"
	"io"
	"math"
	"slices"

	"github.com/weft/weft/internal/profile"
)

const (
	// maxCells is how many rows and columns the picture has. Beyond that, each is of several ranks.
	maxCells = 64
	// Up to so many have room for their figures.
	maxLabelledCells = 8

	gridPixels, leftPixels, topPixels = 576, 90, 100

	// The shades reach down to the largest amount divided by this.
	shadeRange = 1000
)

// traffic returns the bytes from each block of ranks to each, and how many ranks make a block.
func (j *job) traffic() (cells [][]int64, block int) {
	block = (j.size + maxCells - 1) / maxCells
	cells = make([][]int64, (j.size+block-1)/block)
	for i := range cells {
		cells[i] = make([]int64, len(cells))
	}
	for _, r := range j.ranks {
		for peer, t := range r.Traffic {
			cells[r.number/block][peer/block] += t.Sent
			cells[peer/block][r.number/block] += t.Fetched
		}
	}
	return cells, block
}

// shade returns how dark a cell is, from 0 to 1, on a logarithmic scale.
func shade(bytes, most int64) float64 {
	return max(1+math.Log(float64(bytes)/float64(most))/math.Log(shadeRange), 0)
}

func colour(shade float64) string {
	mix := func(light, dark float64) int { return int(light + shade*(dark-light)) }
	return fmt.Sprintf("#%02x%02x%02x", mix(214, 8), mix(230, 58), mix(244, 128))
}

func (j *job) writeTraffic(w io.Writer) error {
	cells, block := j.traffic()
	var most, total int64
	for _, row := range cells {
		most = max(most, slices.Max(row))
		for _, bytes := range row {
			total += bytes
		}
	}
	side := float64(gridPixels) / float64(len(cells))
	text := func(x, y float64, attributes, words string) {
		fmt.Fprintf(w, `<text x="%.1f" y="%.1f" %s>%s</text>`+"\n", x, y, attributes, html.EscapeString(printable(words)))
	}
	width, height := leftPixels+gridPixels+130, topPixels+gridPixels+20
	fmt.Fprintf(w, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="13" text-anchor="middle">`+"\n", width, height)
	fmt.Fprintln(w, `<rect width="100%" height="100%" fill="white"/>`)
	text(leftPixels+gridPixels/2, 30, `font-size="18"`, "Who sent how much to whom: "+size(total)+" in all")
	text(leftPixels+gridPixels/2, topPixels-34, "", "to rank")
	text(-(topPixels + gridPixels/2), leftPixels-60, `transform="rotate(-90)"`, "from rank")
	names := j.blockNames(len(cells), block)
	for from, row := range cells {
		y := topPixels + side*float64(from)
		if from%((len(cells)+15)/16) == 0 {
			text(leftPixels-8, y+side/2+4, `text-anchor="end"`, fmt.Sprint(from*block))
			text(leftPixels+side*(float64(from)+0.5), topPixels-8, "", fmt.Sprint(from*block))
		}
		for to, bytes := range row {
			if bytes <= 0 {
				continue
			}
			x, dark := leftPixels+side*float64(to), shade(bytes, most)
			fmt.Fprintf(w, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1[3]f" fill="%s" stroke="white"><title>%s</title></rect>`+"\n",
				x, y, side, colour(dark), html.EscapeString(printable(fmt.Sprintf("%s to %s: %s", names[from], names[to], size(bytes)))))
			if ink := `fill="black"`; len(cells) <= maxLabelledCells {
				if dark > 0.5 {
					ink = `fill="white"`
				}
				text(x+side/2, y+side/2+4, ink, size(bytes))
			}
		}
	}
	fmt.Fprintf(w, `<rect x="%d" y="%d" width="%d" height="%[3]d" fill="none" stroke="#888"/>`+"\n", leftPixels, topPixels, gridPixels)
	for bytes, y := most, topPixels; bytes > 0 && bytes >= most/shadeRange; bytes, y = bytes/10, y+26 {
		fmt.Fprintf(w, `<rect x="%d" y="%d" width="18" height="18" fill="%s"/>`+"\n", leftPixels+gridPixels+20, y, colour(shade(bytes, most)))
		text(leftPixels+gridPixels+44, float64(y+14), `text-anchor="start"`, size(bytes))
	}
	_, err := fmt.Fprintln(w, "</svg>")
	return err
}

func (j *job) blockNames(blocks, block int) []string {
	names := make([]string, blocks)
	for i := range names {
		names[i] = fmt.Sprint("rank ", i)
		if block > 1 {
			names[i] = fmt.Sprintf("ranks %d-%d", i*block, min((i+1)*block, j.size)-1)
		}
	}
	for _, r := range j.ranks {
		if block == 1 {
			names[r.number] += " on " + profile.Text(r.Host[:])
		}
	}
	return names
}
