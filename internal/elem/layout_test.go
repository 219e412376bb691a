package elem

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/weft/weft/internal/base/errs"
)

// A modelled layout comes with the offsets that it should pick, found naively.
type modelled struct {
	*Layout
	picks []int
}

func pickBlock(picks []int, offset, length int) []int {
	for i := range length {
		picks = append(picks, offset+i)
	}
	return picks
}

func pickBox(picks []int, base int, sizes, lengths, starts []int) []int {
	if len(sizes) == 0 {
		return append(picks, base)
	}
	for i := range lengths[0] {
		picks = pickBox(picks, base*sizes[0]+starts[0]+i, sizes[1:], lengths[1:], starts[1:])
	}
	return picks
}

func drawLayout(t *rapid.T) (m modelled) {
	upTo := func(n int, name string) int { return n - rapid.IntRange(0, n).Draw(t, name) }
	var err error
	switch upTo(2, "kind") {
	case 0:
		count, length, stride := upTo(9, "count"), rapid.IntRange(0, 6).Draw(t, "length"), upTo(9, "stride")
		for i := range count {
			m.picks = pickBlock(m.picks, i*stride, length)
		}
		m.Layout, err = Strided(count, length, stride)
	case 1:
		var offsets, lengths []int
		for i := range upTo(6, "blocks") {
			offsets, lengths = append(offsets, upTo(40, "offset")), append(lengths, rapid.IntRange(0, 4).Draw(t, "length"))
			if i > 0 && upTo(3, "adjoins") == 0 {
				offsets[i] = offsets[i-1] + lengths[i-1]
			}
			m.picks = pickBlock(m.picks, offsets[i], lengths[i])
		}
		m.Layout, err = Indexed(offsets, lengths)
		clear(offsets)
		clear(lengths)
	case 2:
		var sizes, lengths, starts []int
		for d := range 1 + upTo(3, "dimensions") {
			sizes = append(sizes, 1+upTo(4, "size"))
			lengths = append(lengths, upTo(sizes[d], "length"))
			starts = append(starts, upTo(sizes[d]-lengths[d], "start"))
		}
		m.picks = pickBox(nil, 0, sizes, lengths, starts)
		m.Layout, err = Subarray(sizes, lengths, starts)
		clear(sizes)
		clear(lengths)
		clear(starts)
	}
	if err != nil {
		t.Fatal(err)
	}
	return m
}

type failer interface{ Fatalf(string, ...any) }

// agree checks all that a layout says of itself, walking it from one element on.
func (m modelled) agree(t failer, from int) {
	wantLo, wantHi := 0, 0
	if len(m.picks) > 0 {
		wantLo, wantHi = slices.Min(m.picks), slices.Max(m.picks)+1
	}
	repeats := len(slices.Compact(slices.Sorted(slices.Values(m.picks)))) < len(m.picks)
	if lo, hi := m.Bounds(); lo != wantLo || hi != wantHi || m.Count() != len(m.picks) || m.Repeats() != repeats {
		t.Fatalf("count %d, bounds %d to %d and repeats %t do not describe %v", m.Count(), lo, hi, m.Repeats(), m.picks)
	}
	var got []int
	for offset, length := range m.Runs(from) {
		if length <= 0 || len(got) > 0 && got[len(got)-1]+1 == offset {
			t.Fatalf("the run of %d at %d is empty, or continues %v", length, offset, got)
		}
		got = pickBlock(got, offset, length)
	}
	if !slices.Equal(got, m.picks[from:]) {
		t.Fatalf("from %d it picks %v, want %v", from, got, m.picks[from:])
	}
}

func TestLayoutPicksWhatItsDefinitionSays(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawLayout(t)
		for from := range len(m.picks) + 1 {
			m.agree(t, from)
		}
	})
}

func noise(n int, seed byte) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b)
	return b
}

func movesAsTheModel[T any](t *rapid.T) {
	m, size := drawLayout(t), Of[T]().Size
	_, hi := m.Bounds()
	s := make([]T, hi+rapid.IntRange(0, 2).Draw(t, "spare"))
	mem := AsBytes(s)
	copy(mem, noise(len(mem), 1))
	var places []int // of each byte of the sequence
	for _, pick := range m.picks {
		places = pickBlock(places, pick*size, size)
	}
	b, err := Scatter(s, m.Layout, !m.Repeats())
	if err != nil || b.Len() != len(places) {
		t.Fatalf("got %d bytes and %v, want %d bytes", b.Len(), err, len(places))
	}
	adjoin := func(p []int) bool { return len(p) == 0 || slices.Equal(p, pickBlock(nil, p[0], len(p))) }
	if plain := adjoin(places); plain != (b.Type == Of[T]()) || plain == b.Scattered() {
		t.Fatalf("the buffer of %v has the type %+v", m.picks, b.Type)
	}

	for at := 0; at < len(places); {
		n := rapid.IntRange(1, len(places)-at).Draw(t, "piece")
		if rapid.Bool().Draw(t, "long") {
			n = len(places) - at + 1 - n
		}
		piece, packed := places[at:at+n], make([]byte, n)
		b.Pack(packed, at)
		for i, place := range piece {
			if packed[i] != mem[place] {
				t.Fatalf("byte %d of %d packed from %d is wrong", i, n, at)
			}
		}
		direct := b.Direct(at, n)
		if (direct != nil) != adjoin(piece) || direct != nil && (len(direct) != n || &direct[0] != &mem[piece[0]]) {
			t.Fatalf("Direct gives %d bytes, or the wrong ones, for those at %v", len(direct), piece)
		}
		if !m.Repeats() {
			want, src := slices.Clone(mem), noise(n, 2)
			for i, place := range piece {
				want[place] = src[i]
			}
			if direct != nil && rapid.Bool().Draw(t, "in place") {
				copy(direct, src)
				src = direct
			}
			b.Unpack(src, at)
			if !bytes.Equal(mem, want) {
				t.Fatalf("unpacking %d bytes at %d gives %v, want %v", n, at, mem, want)
			}
		}
		at += n
	}

	whole := make([]byte, len(places)+1)
	b.Pack(whole, 0)
	copied := b.CopyTo(make([]byte, b.Len()))
	if !bytes.Equal(append(copied.Mem, 0), whole) || copied.Type.Layout != nil ||
		copied.Type.Restrictions != Of[T]().Restrictions || copied.Type.Signature != b.Type.Signature {
		t.Fatalf("the copy is %v of type %+v, and packing gives %v", copied.Mem, copied.Type, whole)
	}
}

func TestScatteredBufferMovesAnyRangeOfBytes(t *testing.T) {
	t.Run("0 bytes", rapid.MakeCheck(movesAsTheModel[struct{}]))
	t.Run("1 byte", rapid.MakeCheck(movesAsTheModel[byte]))
	t.Run("3 bytes", rapid.MakeCheck(movesAsTheModel[[3]byte]))
	t.Run("4 bytes", rapid.MakeCheck(movesAsTheModel[float32]))
	t.Run("8 bytes", rapid.MakeCheck(movesAsTheModel[int64]))
}

func TestZeroBufferAndZeroLayoutAreEmpty(t *testing.T) {
	var b Buffer
	b.Pack(nil, 0)
	b.Unpack(nil, 0)
	if b.Len() != 0 || len(b.Direct(0, 0)) != 0 {
		t.Error("the zero Buffer has bytes")
	}
	modelled{Layout: new(Layout)}.agree(t, 0)
}

func TestBufferIsFourWords(t *testing.T) {
	if got := unsafe.Sizeof(Buffer{}) / unsafe.Sizeof(uintptr(0)); got != 4 {
		t.Errorf("it is %d words", got)
	}
}

func built(l *Layout, err error) *Layout {
	if err != nil {
		panic(err)
	}
	return l
}

func TestRegularLayoutOfABillionBlocksIsSmallAndSeeks(t *testing.T) {
	const billion = 1_000_000_000
	for name, c := range map[string]struct {
		l    *Layout
		last int
	}{
		"strided":  {built(Strided(billion, 1, 2)), 2*billion - 2},
		"subarray": {built(Subarray([]int{1000, 1001, 1001, 2}, []int{1000, 1000, 1000, 1}, []int{0, 1, 1, 1})), 1000*1001*1001*2 - 1},
	} {
		var got []int
		for offset, length := range c.l.Runs(billion - 1) {
			got = pickBlock(got, offset, length)
		}
		if c.l.Count() != billion || !slices.Equal(got, []int{c.last}) || len(c.l.axes)+len(c.l.list) > 3 {
			t.Errorf("%s: %+v ends with %v, want %d", name, c.l, got, c.last)
		}
	}
}

func TestUsingALayoutAgainAllocatesNothing(t *testing.T) {
	s, packed := make([]float64, 20), make([]byte, 48)
	for _, l := range []*Layout{built(Strided(3, 2, 5)), built(Indexed([]int{9, 0, 4}, []int{2, 2, 2}))} {
		allocations := testing.AllocsPerRun(100, func() {
			b, _ := Scatter(s, l, true)
			b.Pack(packed, 0)
			b.Unpack(packed, 0)
			for offset := range l.Runs(1) {
				s[offset]++
				if offset > 0 {
					break
				}
			}
		})
		if allocations != 0 {
			t.Errorf("%+v: %v allocations", l, allocations)
		}
	}
}

func TestOneLayoutServesSeveralTypes(t *testing.T) {
	l := built(Strided(2, 1, 2))
	narrow, _ := Scatter(make([]int16, 3), l, true)
	wide, _ := Scatter(make([]int64, 3), l, true)
	if narrow.Len() != 4 || wide.Len() != 16 {
		t.Errorf("got %d and %d bytes, want 4 and 16", narrow.Len(), wide.Len())
	}
}

func TestImpossibleLayoutIsRefused(t *testing.T) {
	const most = math.MaxInt
	of := func(_ *Layout, err error) error { return err }
	over := func(n int, l *Layout, writing bool) error {
		_, err := Scatter(make([]int64, n, n+8), l, writing)
		return err
	}
	for name, err := range map[string]error{
		"negative count":         of(Strided(-1, 1, 1)),
		"negative length":        of(Strided(0, -1, 1)),
		"negative stride":        of(Strided(1, 1, -1)),
		"overflowing stride":     of(Strided(2, 1, most)),
		"overflowing count":      of(Strided(most, 2, 0)),
		"negative offset":        of(Indexed([]int{-1}, []int{0})),
		"negative block":         of(Indexed([]int{1}, []int{-1})),
		"overflowing block":      of(Indexed([]int{most}, []int{1})),
		"overflowing total":      of(Indexed([]int{0, 0}, []int{most, 1})),
		"a length short":         of(Indexed([]int{0, 1}, []int{1})),
		"no dimension":           of(Subarray(nil, nil, nil)),
		"a start short":          of(Subarray([]int{2, 2}, []int{1, 1}, []int{0})),
		"box outside":            of(Subarray([]int{4, 4}, []int{0, 2}, []int{0, 3})),
		"negative start":         of(Subarray([]int{4}, []int{1}, []int{-1})),
		"overflowing array":      of(Subarray([]int{most, 2}, []int{1, 1}, []int{0, 0})),
		"beyond the slice":       over(4, built(Strided(2, 1, 4)), false),
		"lone block beyond":      over(4, built(Indexed([]int{4}, []int{1})), false),
		"writing twice":          over(4, built(Strided(2, 2, 1)), true),
		"overflowing byte count": over(1, built(Strided(most/4, 1, 0)), false),
	} {
		if !errors.Is(err, errs.ErrCount) {
			t.Errorf("%s: got %v, want ErrCount", name, err)
		}
	}
}

// fits reports whether a*b+c is an int.
func fits(a, b, c int) bool {
	n := new(big.Int).Mul(big.NewInt(int64(a)), big.NewInt(int64(b)))
	return n.Add(n, big.NewInt(int64(c))).Cmp(big.NewInt(math.MaxInt)) <= 0
}

func FuzzLayoutConstructors(f *testing.F) {
	f.Add(3, 2, 4, 1, 1, 2)
	f.Add(5, 7, 2, 3, 1, 2)
	f.Add(0, 0, 0, 0, 0, 0)
	f.Add(2, 1, math.MaxInt-1, 1, 0, math.MinInt)
	f.Add(math.MaxInt/2, 2, 2, 1, math.MaxInt/2-2, 1)
	f.Fuzz(func(t *testing.T, a, b, c, d, e, g int) {
		judge := func(name string, l *Layout, err error, valid bool, model func() []int) {
			if valid != (err == nil) || !valid && !errors.Is(err, errs.ErrCount) {
				t.Fatalf("%s gives %v, but valid is %t", name, err, valid)
			}
			if !valid {
				return
			}
			if l.Count() <= 1000 {
				var picks []int
				if l.Count() > 0 {
					picks = model()
				}
				modelled{l, picks}.agree(t, len(picks)/3)
			}
			lo, hi := l.Bounds()
			for offset, length := range l.Runs(max(l.Count()-3, 0)) {
				if lo < 0 || offset < lo || length > hi-offset {
					t.Fatalf("%s has a run of %d at %d, outside %d to %d", name, length, offset, lo, hi)
				}
			}
		}

		l, err := Strided(a, b, c)
		judge("Strided", l, err, min(a, b, c) >= 0 && (a == 0 || b == 0 || fits(a, b, 0) && fits(a-1, c, b)), func() (picks []int) {
			for i := range a {
				picks = pickBlock(picks, i*c, b)
			}
			return picks
		})

		natural := min(a, b, c, d, e, g) >= 0
		l, err = Indexed([]int{a, c, e}, []int{b, d, g})
		judge("Indexed", l, err, natural && fits(1, a, b) && fits(1, c, d) && fits(1, e, g) && fits(1, b, d) && fits(1, b+d, g), func() []int {
			return pickBlock(pickBlock(pickBlock(nil, a, b), c, d), e, g)
		})

		sizes, lengths, starts := []int{a, b}, []int{c, d}, []int{e, g}
		l, err = Subarray(sizes, lengths, starts)
		judge("Subarray", l, err, natural && c <= a-e && d <= b-g && (c == 0 || d == 0 || fits(a, b, 0)), func() []int {
			return pickBox(nil, 0, sizes, lengths, starts)
		})
	})
}
