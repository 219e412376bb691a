package proc_test

import (
	"errors"
	"runtime"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

// A picking is a layout, with the offsets that it should pick from a slice of
// span elements.
type picking struct {
	layout *proc.Layout
	picks  []int
	span   int
}

func (p *picking) pick(offset, length int) {
	for i := range length {
		p.picks = append(p.picks, offset+i)
		p.span = max(p.span, offset+i+1)
	}
}

// drawPicking draws a layout whose blocks, or the number of them, grow with scale.
func drawPicking(t *rapid.T, scale int, writing bool) (p picking) {
	upTo := func(n int, name string) int { return n - rapid.IntRange(0, n).Draw(t, name) }
	count, length := upTo(6, "count"), 1+upTo(3, "length")
	if rapid.Bool().Draw(t, "long blocks") {
		length *= scale
	} else {
		count *= scale
	}
	stride := length + upTo(3, "gap")
	if !writing && upTo(3, "repeats") == 0 {
		stride = upTo(length, "stride")
	}
	var err error
	switch rapid.IntRange(0, 3).Draw(t, "kind") {
	case 0:
		for i := range count {
			p.pick(i*stride, length)
		}
		p.layout, err = proc.Strided(count, length, stride)
	case 1:
		offsets, lengths := make([]int, count), make([]int, count)
		for i := range count {
			offsets[i], lengths[i] = 2+(count-1-i)*stride, max(length-i%3, 0)
			p.pick(offsets[i], lengths[i])
		}
		p.layout, err = proc.Indexed(offsets, lengths)
	case 2:
		margin := upTo(2, "margin")
		rows, columns := count+1, length+margin
		for i := range 2 * count {
			p.pick(((1+i/count)*rows+1+i%count)*columns+margin, length)
		}
		p.layout, err = proc.Subarray([]int{3, rows, columns}, []int{2, count, length}, []int{1, 1, margin})
	case 3:
		p.pick(0, count*length)
	}
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// A cell has a size that divides no fragment, so that frames end inside one.
type cell [3]int32

func numberedCells(n int, sign int32) []cell {
	cells := make([]cell, n)
	for i := range cells {
		cells[i] = cell{sign, sign * int32(i), sign * int32(n-i)}
	}
	return cells
}

func TestLayoutsAtBothEndsMoveElementKToElementK(t *testing.T) {
	testjob.Each(t, func(t *testing.T, c testjob.Config) {
		ctx, jobs := c.Start(t, 3)
		rapid.Check(t, func(t *rapid.T) {
			scale := rapid.SampledFrom([]int{1, 7, 1 + long(c)/150}).Draw(t, "scale")
			from, to := drawPicking(t, scale, false), drawPicking(t, scale, true)
			dst := rapid.IntRange(0, 2).Draw(t, "receiver")
			sender, receiver := jobs[0].World(), jobs[dst].World()
			src, got := numberedCells(from.span, 1), numberedCells(to.span, -1)
			want, count := slices.Clone(got), min(len(from.picks), len(to.picks))
			for k := range count {
				want[to.picks[k]] = src[from.picks[k]]
			}

			var status proc.Status
			var sendErr, recvErr, wantErr error
			if rapid.Bool().Draw(t, "receive first") {
				req := proc.IrecvLayout(receiver, 0, 5, got, to.layout)
				sendErr = proc.SendLayout(ctx, sender, dst, 5, src, from.layout)
				status, recvErr = req.Wait(ctx)
			} else {
				req := proc.IsendLayout(sender, dst, 5, src, from.layout)
				_, probeErr := receiver.Probe(ctx, 0, 5)
				status, recvErr = proc.RecvLayout(ctx, receiver, 0, 5, got, to.layout)
				sendErr = errors.Join(probeErr, errOf(req.Wait(ctx)))
			}
			if len(from.picks) > count {
				wantErr = proc.ErrTruncated
			}
			if sendErr != nil || !errors.Is(recvErr, wantErr) {
				t.Fatalf("the send gives %v and the receive %v, want nil and %v", sendErr, recvErr, wantErr)
			}
			if want := (proc.Status{Tag: 5, Count: count, Bytes: 12 * int64(len(from.picks))}); status != want {
				t.Fatalf("got %+v, want %+v", status, want)
			}
			if !slices.Equal(got, want) {
				t.Fatal("the wrong elements were stored")
			}
		})
	})
}

func (e end) strided(count, length, stride int) *proc.Layout {
	l, err := proc.Strided(count, length, stride)
	e.Must(err)
	return l
}

func TestLayoutWithRunsLongerThanAFrameArrivesIntact(t *testing.T) {
	run := func(e end) int { return huge(e.Config) / 3 }
	oneWay(t, func(e end) {
		n := run(e)
		e.Must(proc.SendLayout(e.Ctx, e.World, e.peer, 0, payload(1, 2*n+5), e.strided(2, n, n+5)))
	}, func(e end) {
		n := run(e)
		sent, got := payload(1, 2*n+5), blank(2*n+3)
		e.Must(errOf(proc.RecvLayout(e.Ctx, e.World, e.peer, 0, got, e.strided(2, n, n+3))))
		e.same(got, slices.Concat(sent[:n], blank(3), sent[n+5:]))
	})
}

func TestLayoutTransferMakesNoFullSizeCopy(t *testing.T) {
	const count = 1 << 22 // of 8 bytes each, and far more than the sockets hold, of which a link keeps a copy
	for _, path := range []testjob.Path{testjob.Shm, testjob.TCP} {
		t.Run(string(path), func(t *testing.T) {
			if race.Enabled && path == testjob.TCP {
				t.Skip("under the race detector a pool drops some of its buffers, and a link takes one for all that it sends")
			}
			// Each rank has a fresh process, in which no pool has a large buffer to lend.
			testjob.Config{Path: path}.Spawn(t, 2, func(r *testjob.Rank) {
				e, buf := with(r, 1-r.ID), make([]int64, 2*count)
				buf[2*count-2] = int64(1 - r.ID)
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				l := e.strided(count, 1, 2)
				if r.ID == 0 {
					e.Must(proc.SendLayout(e.Ctx, e.World, e.peer, 0, buf, l))
				} else {
					e.Must(errOf(proc.RecvLayout(e.Ctx, e.World, e.peer, 0, buf, l)))
				}
				runtime.ReadMemStats(&after)
				equal(r, buf[2*count-2], 1)
				if got := after.TotalAlloc - before.TotalAlloc; got > 8*count/2 {
					r.Fatalf("a transfer of %d bytes allocates %d", 8*count, got)
				}
			}).Wait()
		})
	}
}

func TestSmallLayoutTransferAllocatesNothing(t *testing.T) {
	if race.Enabled {
		t.Skip("under the race detector a pool drops some of its buffers")
	}
	testjob.Config{Path: testjob.Shm}.Spawn(t, 1, func(r *testjob.Rank) {
		e := with(r, 0)
		buf, l := make([]float64, 3), e.strided(2, 1, 2)
		equal(r, testing.AllocsPerRun(1000, func() {
			e.Must(proc.SendLayout(e.Ctx, e.World, 0, 0, buf, l))
			e.Must(errOf(proc.RecvLayout(e.Ctx, e.World, 0, 0, buf, l)))
		}), 0)
	}).Wait()
}

func TestReceivesMayFillEachOthersGaps(t *testing.T) {
	oneWay(t, func(e end) {
		n := long(e.Config)
		data, l := payload(1, 2*n), e.strided(n, 1, 2)
		e.wait(proc.IsendLayout(e.World, e.peer, 0, data, l), proc.IsendLayout(e.World, e.peer, 1, data[1:], l))
	}, func(e end) {
		n := long(e.Config)
		got, l := blank(2*n), e.strided(n, 1, 2)
		e.wait(proc.IrecvLayout(e.World, e.peer, 0, got, l), proc.IrecvLayout(e.World, e.peer, 1, got[1:], l))
		e.same(got, payload(1, 2*n))
	})
}

func TestLayoutKeepsTheRulesOfElementTypes(t *testing.T) {
	alone(t, func(e end) {
		l, got := e.strided(2, 1, 2), []int16{7, 7, 7}
		recv := func() error { return errOf(proc.RecvLayout(e.Ctx, e.World, 0, 0, got, l)) }
		e.Must(proc.SendLayout(e.Ctx, e.World, 0, 0, []uint16{1, 2, 3}, l))
		e.Fails(recv(), proc.ErrType)
		e.send(0, []byte{1, 1, 1})
		e.Fails(recv(), proc.ErrType)
		equal(e.Rank, [3]int16(got), [3]int16{7, 7, 7})
		e.send(0, []byte{1, 1, 2, 2})
		e.Must(recv())
		equal(e.Rank, [3]int16(got), [3]int16{0x101, 7, 0x202})
		e.Fails(proc.SendLayout(e.Ctx, e.World, 0, 0, make([]string, 3), l), proc.ErrType)
	})
}

func TestUnfitLayoutIsRefusedAndConsumesNothing(t *testing.T) {
	alone(t, func(e end) {
		buf, beyond, twice := make([]byte, 4, 8), e.strided(2, 1, 4), e.strided(2, 2, 1)
		e.send(0, payload(1, 2))
		for operation, errs := range map[string][]error{
			"SendLayout":  {proc.SendLayout(e.Ctx, e.World, 0, 0, buf, beyond)},
			"IsendLayout": {errOf(proc.IsendLayout(e.World, 0, 0, buf, beyond).Wait(e.Ctx))},
			"RecvLayout": {
				errOf(proc.RecvLayout(e.Ctx, e.World, 0, 0, buf, beyond)),
				errOf(proc.RecvLayout(e.Ctx, e.World, 0, 0, buf, twice)),
			},
			"IrecvLayout": {
				errOf(proc.IrecvLayout(e.World, 0, 0, buf, beyond).Wait(e.Ctx)),
				errOf(proc.IrecvLayout(e.World, 0, 0, buf, twice).Wait(e.Ctx)),
			},
		} {
			for _, err := range errs {
				e.Fails(err, proc.ErrCount)
				e.Must(mentions(err, operation, "rank 0"))
			}
		}
		e.Fails(proc.SendLayout(e.Ctx, nil, 0, 0, buf, beyond), proc.ErrClosed)
		e.expect(0, payload(1, 2))
		e.nothingWaits()
	})
}

func TestLayoutConstructorsNameThemselvesInErrors(t *testing.T) {
	_, strided := proc.Strided(1, 1, -1)
	_, indexed := proc.Indexed([]int{0}, nil)
	_, subarray := proc.Subarray([]int{2}, []int{2}, []int{1})
	for name, err := range map[string]error{"Strided": strided, "Indexed": indexed, "Subarray": subarray} {
		if !errors.Is(err, proc.ErrCount) || mentions(err, name) != nil {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

// Every rank passes the even bytes of a slice round a ring, into the odd ones and then into themselves.
func TestSendrecvLayoutMayUseOneSliceForBoth(t *testing.T) {
	ring := func(r *testjob.Rank) {
		next, e := (r.ID+1)%r.Size, with(r, (r.ID+r.Size-1)%r.Size)
		for _, n := range sizes(r.Config) {
			for _, offset := range []int{1, 0} {
				buf, theirs, everyOther := payload(r.ID, 2*n+1), payload(e.peer, 2*n+1), e.strided(n, 1, 2)
				want := payload(r.ID, 2*n+1)
				for i := range n {
					want[2*i+offset] = theirs[2*i]
				}
				status, err := proc.SendrecvLayout(r.Ctx, r.World, next, 3, buf, everyOther, proc.AnySource, proc.AnyTag, buf[offset:], everyOther)
				r.Must(err)
				equal(r, status, proc.Status{Source: e.peer, Tag: 3, Count: n, Bytes: int64(n)})
				e.same(buf, want)
			}
		}
	}
	alone(t, func(e end) { ring(e.Rank) })
	testjob.Run(t, 3, ring)
}

func TestSendrecvLayoutWithAnUnfitLayoutDoesNeitherHalf(t *testing.T) {
	alone(t, func(e end) {
		buf, beyond, twice := blank(4), e.strided(3, 1, 2), e.strided(2, 2, 1)
		e.send(0, []byte{1, 2})
		for _, l := range [][2]*proc.Layout{{beyond, nil}, {nil, beyond}, {nil, twice}} {
			err := errOf(proc.SendrecvLayout(e.Ctx, e.World, 0, 1, buf, l[0], 0, 0, buf, l[1]))
			e.Fails(err, proc.ErrCount)
			e.Must(mentions(err, "SendrecvLayout"))
		}
		e.Must(errOf(proc.SendrecvLayout(e.Ctx, e.World, proc.Null, 0, buf, twice, 0, 0, buf, e.strided(2, 1, 3))))
		e.same(buf, []byte{1, untouched, untouched, 2})
		e.nothingWaits()
	})
}
