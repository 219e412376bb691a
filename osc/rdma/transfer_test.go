package rdma_test

import (
	"bytes"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc/rdma"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// sizes lie on both sides of every threshold, each of which is a power of two or
// less than one by a header.
func sizes(c testjob.Config) []int {
	longest := 1 << 20
	if c.Shrunk {
		longest = 64 << 10
	}
	list := []int{0, 1, 7, 8, 9}
	for n := 32; n <= longest; n *= 2 {
		list = append(list, n-1, n, n+1)
	}
	return list
}

func TestTransfersOfEverySizeTouchExactlyTheirBytes(t *testing.T) {
	eachPair(t, routes, func(p pair) {
		const margin = 11
		list := sizes(p.config)
		region, mem := p.region(slices.Max(list)+2*margin, all)
		got, want := make([]byte, len(mem)), make([]byte, len(mem))
		for i, size := range list {
			end := size + 2*margin
			p.must(p.put(region.Key(), margin, payload(i, size)))
			copy(want[margin:], payload(i, size))
			p.same(mem[:end], want[:end])

			clear(got[:end])
			p.must(p.get(region.Key(), margin, got[margin:][:size]))
			p.same(got[:end], want[:end])
		}
	})
}

func TestTheFirstUseOfAKeyMayBeAnyOperation(t *testing.T) {
	eachPair(t, routes, func(p pair) {
		for _, size := range []int{8, p.long()} {
			region, mem := p.fresh(size, all)
			p.must(p.put(region.Key(), 0, payload(1, size)))
			p.same(mem, payload(1, size))

			region, _ = p.fresh(size, all)
			got := bytes.Clone(payload(1, size))
			p.must(p.get(region.Key(), 0, got))
			p.same(got, make([]byte, size))
		}
		region, mem := p.fresh(8, all)
		p.must(p.add(region.Key(), 0, 5))
		if got := atomic.LoadUint64(wordAt(mem, 0)); got != 5 {
			p.Fatalf("the word holds %d, want 5", got)
		}
	})
}

func TestOffsetsCountBytesWhateverTheElement(t *testing.T) {
	type point struct{ X, Y int32 }
	eachPair(t, routes, func(p pair) {
		points := make([]point, 3)
		region, err := rdma.Register(p.owner, points, all)
		if p.source == allocated {
			region, points, err = rdma.Alloc[point](p.owner, 3, all)
		}
		p.must(err)
		p.must(p.wait(rdma.Put(p.origin, region.Key(), 4, []int32{1, 2, 3})))
		got := make([]point, 2)
		p.must(p.wait(rdma.Get(p.origin, region.Key(), 8, got)))
		if want := []point{{0, 1}, {2, 3}, {}}; !slices.Equal(points, want) || !slices.Equal(got, want[1:]) {
			p.Fatalf("the region holds %v and its end reads %v, want %v", points, got, want)
		}
	})
}

func TestARankToldByMessageReadsWhatWasPut(t *testing.T) {
	testjob.Run(t, 3, func(r *testjob.Rank) {
		d := open(r)
		next, previous := (r.ID+1)%r.Size, (r.ID+r.Size-1)%r.Size
		for _, s := range sources {
			_, mem, keys := expose(r, d, s, 100<<10)
			for round, size := range []int{8, 8, 5000, len(mem)} {
				r.Must(proc.WaitAll(r.Ctx, rdma.Put(d, keys[next], 0, payload(10*round+r.ID, size))))
				r.Must(coll.Barrier(r.Ctx, r.World))
				// The previous rank's region was written by the next.
				got := make([]byte, size)
				r.Must(proc.WaitAll(r.Ctx, rdma.Get(d, keys[previous], 0, got)))
				if !bytes.Equal(mem[:size], payload(10*round+previous, size)) || !bytes.Equal(got, payload(10*round+next, size)) {
					r.Fatalf("%s: %d bytes are not those that were put", s, size)
				}
				r.Must(coll.Barrier(r.Ctx, r.World))
			}
		}
		r.Must(d.Close(r.Ctx))
	})
}

func TestAKeyWorksWhileItsOwnerComputesOnItsOnlyThread(t *testing.T) {
	for _, path := range []testjob.Path{testjob.Shm, testjob.TCP} {
		t.Run(string(path), func(t *testing.T) {
			testjob.Config{Path: path}.Spawn(t, 2, func(r *testjob.Rank) {
				d := open(r)
				_, mem, keys := expose(r, d, registered, 100<<10)
				if r.ID == 0 {
					runtime.GOMAXPROCS(1)
					r.Signal("computing")
					for atomic.LoadUint64(wordAt(mem, 0)) == 0 && r.Ctx.Err() == nil {
					}
				} else {
					r.Await("computing")
					got := make([]byte, len(mem)-8)
					r.Must(proc.WaitAll(r.Ctx, rdma.Put(d, keys[0], 8, payload(1, len(got))), rdma.Get(d, keys[0], 8, got)))
					_, err := d.FetchAdd(r.Ctx, keys[0], 0, 1)
					r.Must(err)
					if !bytes.Equal(got, payload(1, len(got))) {
						r.Fatalf("the Get did not bring what was put")
					}
				}
				r.Must(d.Close(r.Ctx))
			}).Wait()
		})
	}
}

func TestAFrozenOwnerDelaysNeitherIssuingNorItsMappedRegions(t *testing.T) {
	const size = 1 << 20
	job := testjob.Config{Path: testjob.Shm}.Spawn(t, 2, func(r *testjob.Rank) {
		d := open(r)
		_, _, mapped := expose(r, d, allocated, size)
		_, mem, streamed := expose(r, d, registered, size)
		if r.ID == 1 {
			got := make([]byte, size)
			r.Must(proc.WaitAll(r.Ctx, rdma.Get(d, mapped[0], 0, got[:1])))
			r.Signal("mapped")
			r.Await("frozen")
			r.Must(proc.WaitAll(r.Ctx, rdma.Put(d, mapped[0], 0, payload(1, size)), rdma.Get(d, mapped[0], 0, got)))
			_, err := d.FetchAdd(r.Ctx, mapped[0], 0, 1)
			r.Must(err)
			if !bytes.Equal(got, payload(1, size)) {
				r.Fatalf("the Get did not bring what was put")
			}
			for i := range 20 {
				if _, done, _ := rdma.Put(d, streamed[0], 0, payload(i, size)).Test(); done {
					r.Fatalf("a Put completed before its owner ran")
				}
			}
			r.Signal("issued")
		} else {
			r.Await("issued")
		}
		r.Must(d.Close(r.Ctx))
		if r.ID == 0 && !bytes.Equal(mem, payload(19, size)) {
			r.Fatalf("the region does not hold the last Put")
		}
	})
	job.Await("mapped")
	job.Stop(0)
	job.Signal("frozen")
	job.Await("issued")
	job.Continue(0)
	job.Wait()
}

func TestOverlappingRegionsHaveTheirOwnKeysRightsAndBounds(t *testing.T) {
	eachPair(t, routes, func(p pair) {
		outer, mem := p.region(64, rdma.Read)
		inner, err := rdma.Register(p.owner, mem[16:32], rdma.Write)
		p.must(err)
		p.must(p.put(inner.Key(), 0, payload(1, 16)))
		p.fails(p.put(inner.Key(), 1, payload(2, 16)), rdma.ErrRange)
		p.fails(p.put(outer.Key(), 16, payload(2, 16)), rdma.ErrAccess)
		p.fails(p.get(inner.Key(), 0, make([]byte, 1)), rdma.ErrAccess)
		p.must(inner.Release())
		got := make([]byte, 64)
		p.must(p.get(outer.Key(), 0, got))
		p.same(got, slices.Concat(make([]byte, 16), payload(1, 16), make([]byte, 32)))
	})
}

func TestAWaitedShortPutAllocatesOnlyItsRequest(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector allocates")
	}
	p := direct.start(t, allocated, false)
	region, _ := p.region(8, all)
	key, src := region.Key(), payload(1, 8)
	if n := testing.AllocsPerRun(1000, func() { _, _ = rdma.Put(p.origin, key, 0, src).Wait(p.ctx) }); n > 1 {
		t.Errorf("a Put makes %v allocations", n)
	}
}
