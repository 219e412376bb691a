package proc_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

var overShm = testjob.Config{Path: testjob.Shm}

func alwaysPull(g *settings.Given) { g.AlwaysPull = true }

// pulledBytes takes several turns to copy.
const pulledBytes = 2<<20 + 77

// allocated returns a copy of data in the middle of an allocation, and what frees that.
func (e end) allocated(data []byte) (part []byte, free func()) {
	all, err := proc.Alloc[byte](e.World, len(data)+20<<10)
	e.Must(err)
	return all[13:][:copy(all[13:], data)], func() { e.Must(proc.Free(e.World, all)) }
}

func TestAllocatedSlicesServeEveryCall(t *testing.T) {
	testjob.Run(t, 3, func(r *testjob.Rank) {
		next, previous := with(r, (r.ID+1)%r.Size), with(r, (r.ID+r.Size-1)%r.Size)
		for _, size := range []int{8, long(r.Config), huge(r.Config)} {
			out, freeOut := next.allocated(payload(r.ID, size))
			in, freeIn := next.allocated(blank(size))
			for _, call := range sendCalls(out) {
				req := previous.irecv(0, in)
				r.Must(call.do(r.Ctx, r.World, next.peer, 0))
				previous.finish(req, in, 0, payload(previous.peer, size))
				clear(in)
			}
			block := size / r.Size
			r.Must(coll.Alltoall(r.Ctx, r.World, out[:block*r.Size], in[:block*r.Size]))
			for rank := range r.Size {
				next.same(in[rank*block:][:block], payload(rank, size)[r.ID*block:][:block])
			}
			freeOut()
			freeIn()
		}
	})
}

// A flow would need the sender, which is frozen from its offer on.
func TestAReceiverCopiesAnAllocatedSliceByItself(t *testing.T) {
	everyOther, err := proc.Strided(pulledBytes, 1, 2)
	must(t, err)
	want := payload(1, pulledBytes)
	overShm.Spawn(t, 2, roles(func(e end) {
		out, free := e.allocated(want)
		sends := []*proc.Request{e.isend(0, out), e.isend(1, out), e.isend(2, out)}
		e.frozen(func() { e.Await("received") })
		e.wait(sends...)
		free()
	}, func(e end) {
		e.expect(0, want)
		part := blank(pulledBytes / 2)
		e.Fails(errOf(proc.Recv(e.Ctx, e.World, e.peer, 1, part)), proc.ErrTruncated)
		e.same(part, want[:len(part)])
		spread := blank(2 * pulledBytes)
		e.Must(errOf(proc.RecvLayout(e.Ctx, e.World, e.peer, 2, spread, everyOther)))
		for i, b := range want {
			if spread[2*i] != b || spread[2*i+1] != untouched {
				e.Fatalf("element %d is wrong, or its neighbour", i)
			}
		}
		e.Signal("received")
	})).Wait()
}

func TestASendThatGivesUpIsReceivedRightOrNotAtAll(t *testing.T) {
	const rounds, size = 300, 300 << 10
	for name, alloc := range map[string]bool{"allocated": true, "ordinary": false} {
		t.Run(name, func(t *testing.T) {
			overShm.Spawn(t, 2, func(r *testjob.Rank) {
				e, dice := with(r, 1-r.ID), rand.New(rand.NewPCG(1, uint64(r.ID)))
				out, in := make([]byte, size), make([]byte, size)
				if alloc {
					out, _ = e.allocated(out)
				}
				for round := range rounds {
					copy(out, payload(round+r.ID, size))
					e.Must(coll.Barrier(r.Ctx, r.World))
					req := e.irecv(round, in)
					ctx, cancel := context.WithTimeout(r.Ctx, time.Duration(dice.IntN(100))*time.Microsecond)
					sent, theirs := []bool{proc.Send(ctx, r.World, e.peer, round, out) == nil}, []bool{false}
					cancel()
					clear(out)
					e.Must(errOf(proc.Sendrecv(r.Ctx, r.World, e.peer, markTag, sent, e.peer, markTag, theirs)))
					if theirs[0] {
						e.finish(req, in, round, payload(round+e.peer, size))
						continue
					}
					req.Cancel()
					e.Fails(errOf(req.Wait(r.Ctx)), proc.ErrCanceled)
				}
			}, alwaysPull).Wait()
		})
	}
}

// Where the system forbids the kernel's copy, and under a layout, the messages flow instead.
func TestOrdinarySlicesArriveWholeWhereTheKernelMayCopyThem(t *testing.T) {
	testjob.Run(t, 3, func(r *testjob.Rank) {
		next, previous := with(r, (r.ID+1)%r.Size), with(r, (r.ID+r.Size-1)%r.Size)
		size := huge(r.Config)
		out, want := payload(r.ID, size), payload(previous.peer, size)
		sends := []*proc.Request{next.isend(0, out), next.isend(1, out), next.isend(2, out)}
		previous.expect(0, want)
		part := blank(size / 2)
		r.Fails(errOf(proc.Recv(r.Ctx, r.World, previous.peer, 1, part)), proc.ErrTruncated)
		next.same(part, want[:len(part)])
		halves, err := proc.Indexed([]int{size - size/2, 0}, []int{size / 2, size - size/2})
		r.Must(err)
		swapped := blank(size)
		r.Must(errOf(proc.RecvLayout(r.Ctx, r.World, previous.peer, 2, swapped, halves)))
		next.same(swapped, slices.Concat(want[size/2:], want[:size/2]))
		next.wait(sends...)
	}, alwaysPull)
}

// On Linux the buffers are moved to huge pages meanwhile, and then pulled.
func TestABufferThatIsExchangedAgainAndAgainArrivesAsItWasEachTime(t *testing.T) {
	const rounds, size = 100, 512 << 10
	overShm.Spawn(t, 2, func(r *testjob.Rank) {
		e, all := with(r, 1-r.ID), payload(0, size+rounds+1)
		out, in := make([]byte, size), make([]byte, size)
		for round := range rounds {
			copy(out, all[round+r.ID:])
			e.wait(e.irecv(0, in), e.isend(0, out))
			e.same(in, all[round+e.peer:][:size])
		}
	}).Wait()
}

func TestMoreAllocatedSendsThanSlotsAllArrive(t *testing.T) {
	const count, size = 300, 70 << 10
	overShm.Run(t, 2, roles(func(e end) {
		out, free := e.allocated(payload(0, size+count))
		var sends []*proc.Request
		for tag := range count {
			sends = append(sends, e.isend(tag, out[tag:][:size]))
		}
		e.mark()
		e.wait(sends...)
		free()
	}, func(e end) {
		e.awaitMark()
		for tag := count - 1; tag >= 0; tag-- {
			e.expect(tag, payload(0, size+count)[tag:][:size])
		}
	}))
}

func TestAllocWorksWhereNothingCanBeShared(t *testing.T) {
	dir := testenv.TempDir(t)
	overShm.Run(t, 2, func(r *testjob.Rank) {
		e := with(r, 1-r.ID)
		r.Meet("joined")
		r.Must(os.RemoveAll(dir))
		r.Meet("removed")
		out, free := e.allocated(payload(r.ID, pulledBytes))
		req := e.isend(0, out)
		e.expect(0, payload(e.peer, pulledBytes))
		e.wait(req)
		free()
	}, proc.WithShmDir(dir))
}

func TestAnAllocatedSliceOutlastsItsJobAndLeavesNoFile(t *testing.T) {
	dir := testenv.TempDir(t)
	overShm.Run(t, 2, func(r *testjob.Rank) {
		e, want := with(r, 1-r.ID), payload(0, 1<<20)
		out, free := e.allocated(want)
		e.leave()
		r.Meet("left")
		files, err := filepath.Glob(filepath.Join(dir, "*", "*.seg"))
		more, _ := filepath.Glob(filepath.Join(dir, "*.seg"))
		if files = append(files, more...); err != nil || len(files) > 0 {
			r.Fatalf("the folder holds %v (%v)", files, err)
		}
		r.Meet("looked")
		e.same(out, want)
		r.Fails(errOf(proc.Alloc[byte](r.World, 1<<20)), proc.ErrClosed)
		free()
	}, proc.WithShmDir(dir))
}

func TestAllocAndFreeRefuseMisuse(t *testing.T) {
	overShm.Run(t, 2, func(r *testjob.Rank) {
		r.Fails(errOf(proc.Alloc[*int](r.World, 1)), proc.ErrType)
		r.Fails(errOf(proc.Alloc[int64](r.World, -1)), proc.ErrCount)
		r.Fails(errOf(proc.Alloc[int64](r.World, math.MaxInt/4)), proc.ErrCount)
		r.Must(mentions(errors.Join(errOf(proc.Alloc[byte](nil, 1)), proc.Free(nil, []byte{1})), "nil"))
		r.Fails(proc.Free(r.World, []byte{1}), proc.ErrClosed)
		for _, n := range []int{0, 3, 1 << 16} {
			s, err := proc.Alloc[float64](r.World, n)
			r.Must(err)
			if len(s) != n || cap(s) != n || slices.ContainsFunc(s, func(x float64) bool { return x != 0 }) {
				r.Fatalf("asked for %d elements, it gives %d, or not zeros", n, len(s))
			}
			if n > 0 {
				r.Fails(proc.Free(r.World, s[1:]), proc.ErrClosed)
			}
			r.Must(proc.Free(r.World, s[:0]))
			if n > 0 {
				r.Fails(proc.Free(r.World, s), proc.ErrClosed)
			}
		}
	})
}
