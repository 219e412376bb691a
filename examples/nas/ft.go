package main

import (
	"context"
	"fmt"
	"math"
	"math/bits"
	"math/cmplx"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

type ftClass struct {
	nx, ny, nz int
	checksums  []complex128
}

var ftClasses = map[string]ftClass{
	"S": {64, 64, 64, []complex128{
		554.6087004964 + 484.5363331978i, 554.6385409189 + 486.5304269511i, 554.6148406171 + 488.3910722336i,
		554.5423607415 + 490.1273169046i, 554.4255039624 + 491.7475857993i, 554.2683411902 + 493.2597244941i,
	}},
	"W": {128, 128, 32, []complex128{
		567.3612178944 + 529.3246849175i, 563.1436885271 + 528.2149986629i, 559.4024089970 + 527.0996558037i,
		556.0698047020 + 526.0027904925i, 553.0898991250 + 524.9400845633i, 550.4159734538 + 523.9212247086i,
	}},
	"A": {256, 256, 128, []complex128{
		504.6735008193 + 511.4047905510i, 505.9412319734 + 509.8809666433i, 506.9376896287 + 509.8144042213i,
		507.7892868474 + 510.1336130759i, 508.5233095391 + 510.4914655194i, 509.1487099959 + 510.7917842803i,
	}},
}

// A box is the array of one rank, which is cut across z in space, and across y as a spectrum.
type box struct {
	*run
	ftClass
	depth, height   int            // of the two slabs
	space, spectrum []complex128   // as [depth][ny][nx] and [nz][height][nx]
	inSpace         []*proc.Layout // by rank, the cells that go to its spectrum
	inSpectrum      []*proc.Layout // and those that go to its space
}

// ft solves a diffusion equation in a periodic box: it transforms a random field, and at each time
// damps its spectrum and transforms that back.
func ft(ctx context.Context, r *run, class string) (values []value, err error) {
	b, err := newBox(r, ftClasses[class])
	if err != nil {
		return nil, err
	}
	r.timed(ctx, func() {
		numbers := usualSeed.after(2 * r.world.Rank() * len(b.space))
		for i := range b.space {
			b.space[i] = complex(numbers.next(), numbers.next())
		}
		b.forward(ctx)
		initial := append([]complex128(nil), b.spectrum...)
		for i, want := range b.checksums {
			b.damp(initial, i+1)
			b.backward(ctx)
			got := b.checksum(ctx)
			values = append(values,
				value{fmt.Sprint("checksum ", i+1, " real"), real(got), real(want), 1e-12},
				value{fmt.Sprint("checksum ", i+1, " imaginary"), imag(got), imag(want), 1e-12})
		}
	})
	return values, r.err
}

func newBox(r *run, c ftClass) (*box, error) {
	ranks := r.world.Size()
	if c.nz%ranks != 0 {
		return nil, fmt.Errorf("ft of this class needs a power of two ranks, up to %d", c.nz)
	}
	b := &box{run: r, ftClass: c, depth: c.nz / ranks, height: c.ny / ranks}
	b.space, b.spectrum = make([]complex128, b.depth*c.ny*c.nx), make([]complex128, c.nz*b.height*c.nx)
	for rank := range ranks {
		piece := []int{b.depth, b.height, c.nx}
		inSpace, err := proc.Subarray([]int{b.depth, c.ny, c.nx}, piece, []int{0, rank * b.height, 0})
		if err != nil {
			return nil, err
		}
		inSpectrum, err := proc.Subarray([]int{c.nz, b.height, c.nx}, piece, []int{rank * b.depth, 0, 0})
		if err != nil {
			return nil, err
		}
		b.inSpace, b.inSpectrum = append(b.inSpace, inSpace), append(b.inSpectrum, inSpectrum)
	}
	return b, nil
}

func (b *box) forward(ctx context.Context) {
	transform(b.space, b.nx, 1, -1)
	transform(b.space, b.ny, b.nx, -1)
	b.weft(func() error { return coll.AlltoallLayout(ctx, b.world, b.space, b.inSpace, b.spectrum, b.inSpectrum) })
	transform(b.spectrum, b.nz, b.height*b.nx, -1)
}

func (b *box) backward(ctx context.Context) {
	transform(b.spectrum, b.nz, b.height*b.nx, +1)
	b.weft(func() error { return coll.AlltoallLayout(ctx, b.world, b.spectrum, b.inSpectrum, b.space, b.inSpace) })
	transform(b.space, b.ny, b.nx, +1)
	transform(b.space, b.nx, 1, +1)
}

// damp sets the spectrum to what the initial one has become by a time.
func (b *box) damp(initial []complex128, time int) {
	const diffusivity = 1e-6
	factors := func(n int) (each []float64) {
		for i := range n {
			wavenumber := float64(min(i, n-i))
			each = append(each, math.Exp(-4*diffusivity*math.Pi*math.Pi*wavenumber*wavenumber*float64(time)))
		}
		return each
	}
	alongX, alongY, i := factors(b.nx), factors(b.ny)[b.world.Rank()*b.height:][:b.height], 0
	for _, z := range factors(b.nz) {
		for _, y := range alongY {
			for _, x := range alongX {
				b.spectrum[i] = initial[i] * complex(x*y*z, 0)
				i++
			}
		}
	}
}

func (b *box) checksum(ctx context.Context) (total complex128) {
	for j := 1; j <= 1024; j++ {
		if z := 5 * j % b.nz; z/b.depth == b.world.Rank() {
			total += b.space[(z%b.depth*b.ny+3*j%b.ny)*b.nx+j%b.nx]
		}
	}
	return sum(ctx, b.run, []complex128{total})[0] / complex(float64(b.nx*b.ny*b.nz), 0)
}

// transform takes the unscaled Fourier transform along the middle axis of cells, which are as
// [][n][width]. N is a power of two, and sign that of the exponent.
func transform(cells []complex128, n, width int, sign float64) {
	roots := make([]complex128, n/2)
	for k := range roots {
		roots[k] = cmplx.Rect(1, sign*2*math.Pi*float64(k)/float64(n))
	}
	// So many lines are done together, which then stay in the cache.
	batch := min(width, 16)
	lines := make([]complex128, n*batch)
	for ; len(cells) > 0; cells = cells[n*width:] {
		for first := 0; first < width; first += batch {
			for i := range n {
				reversed := int(bits.Reverse(uint(i)) >> bits.LeadingZeros(uint(n-1)))
				copy(lines[reversed*batch:][:batch], cells[i*width+first:])
			}
			butterflies(lines, batch, roots)
			for i := range n {
				copy(cells[i*width+first:], lines[i*batch:][:batch])
			}
		}
	}
}

// butterflies transforms interleaved lines whose points are in bit-reversed order.
func butterflies(lines []complex128, batch int, roots []complex128) {
	for half := 1; half <= len(roots); half *= 2 {
		for k := range half {
			root := roots[k*(len(roots)/half)]
			for at := k * batch; at < len(lines); at += 2 * half * batch {
				even, odd := lines[at:][:batch], lines[at+half*batch:][:batch]
				for j, e := range even {
					turned := root * odd[j]
					even[j], odd[j] = e+turned, e-turned
				}
			}
		}
	}
}
