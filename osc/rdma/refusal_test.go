package rdma_test

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc/rdma"
	"github.com/weft/weft/proc"
)

func TestEachOperationNeedsItsOwnRight(t *testing.T) {
	eachPair(t, routes, func(p pair) {
		for access := range all + 1 {
			size := []int{8, p.long()}[(access^access>>1^access>>2)&1]
			region, mem := p.region(size, access)
			key, want := region.Key(), make([]byte, size)
			allowed := func(right rdma.Access, err error) bool {
				p.Helper()
				if access&right == 0 {
					p.fails(err, rdma.ErrAccess)
					return false
				}
				p.must(err)
				return true
			}
			allowed(rdma.Atomic, p.swap(key, 0, 0, 1))
			if allowed(rdma.Atomic, p.add(key, 0, math.MaxUint64-1)) {
				copy(want, bytes.Repeat([]byte{0xff}, 8))
			}
			p.same(mem, want)
			if allowed(rdma.Write, p.put(key, 0, payload(1, size))) {
				want = payload(1, size)
			}
			p.same(mem, want)
			got := bytes.Clone(payload(2, size))
			if !allowed(rdma.Read, p.get(key, 0, got)) {
				want = payload(2, size)
			}
			p.same(got, want)
		}
	})
}

func TestAByteOutOfRangeChangesNothing(t *testing.T) {
	eachPair(t, routes, func(p pair) {
		end := int64(p.long())
		region, mem := p.region(p.long(), all)
		key := region.Key()
		for _, size := range []int64{0, 1, 8, 200, end, end + 1} {
			for _, offset := range []int64{-1, -size - 8, end - size + 1, 1 << 32, math.MaxInt64, math.MaxInt64 - size + 1, math.MinInt64} {
				got := bytes.Clone(payload(1, int(size)))
				p.fails(p.put(key, offset, got), rdma.ErrRange)
				p.fails(p.get(key, offset, got), rdma.ErrRange)
				p.same(got, payload(1, int(size)))
			}
		}
		for _, offset := range []int64{-8, 1, 2, 4, 7, end - 4, end, 1 << 32, math.MaxInt64 - 7, math.MinInt64} {
			p.fails(p.add(key, offset, 1), rdma.ErrRange)
			p.fails(p.swap(key, offset, 0, 1), rdma.ErrRange)
		}
		p.same(mem, make([]byte, end))
		p.must(p.put(key, end, nil))
		p.must(p.add(key, end-8, 1))
	})
}

func TestAnAtomicNeedsAnAlignedAddressAndNotAnAlignedOffset(t *testing.T) {
	eachPair(t, routes, func(p pair) {
		_, mem := p.fresh(32, 0)
		region, err := rdma.Register(p.owner, mem[3:20], all)
		p.must(err)
		p.fails(p.add(region.Key(), 0, 1), rdma.ErrRange)
		p.fails(p.add(region.Key(), 13, 1), rdma.ErrRange)
		p.same(mem, make([]byte, 32))
		p.must(p.add(region.Key(), 5, 7))
		if got, err := region.Wait(p.ctx, 5, 0); got != 7 || err != nil {
			p.Fatalf("the word holds %d (%v), want 7", got, err)
		}
	})
}

func TestAnEmptyRegionAllowsOnlyEmptyTransfers(t *testing.T) {
	eachPair(t, routes, func(p pair) {
		region, _ := p.region(0, all)
		p.must(p.put(region.Key(), 0, nil))
		p.refuses(region.Key(), 1, rdma.ErrRange)
		p.must(region.Release())
		p.fails(p.put(region.Key(), 0, nil), rdma.ErrKey)
	})
}

func TestAZeroAlteredOrForeignKeyChangesNothing(t *testing.T) {
	eachPair(t, routes, func(p pair) {
		region, mem := p.region(8, all)
		p.refuses(rdma.Key{}, 8, rdma.ErrKey)
		for i := range len(rdma.Key{}) {
			for _, flip := range []byte{1, 0x80, 0xff} {
				key := region.Key()
				key[i] ^= flip
				p.refuses(key, 8, rdma.ErrKey)
			}
		}
		foreign, foreignMem, err := p.source.make(p.open()[0], 8, all)
		p.must(err)
		p.refuses(foreign.Key(), 8, rdma.ErrKey)
		p.same(foreignMem, make([]byte, 8))
		p.same(mem, make([]byte, 8))
		p.must(p.put(region.Key(), 0, payload(1, 8)))
	})
}

func TestAFailureDoesNotAffectTheOperationsBehindIt(t *testing.T) {
	eachPair(t, routes, func(p pair) {
		region, mem := p.fresh(p.long(), all)
		barred, _ := p.fresh(p.long(), 0)
		stale, _ := p.fresh(p.long(), all)
		p.must(stale.Release())
		for i, size := range []int{8, p.long()} {
			got, spare := make([]byte, size), make([]byte, size)
			var bad, good []*proc.Request
			for _, key := range []rdma.Key{barred.Key(), stale.Key()} {
				bad = append(bad, rdma.Put(p.origin, key, 0, payload(9, size)), rdma.Get(p.origin, key, 0, spare))
				good = append(good, rdma.Put(p.origin, region.Key(), 0, payload(i, size)))
			}
			p.must(p.get(region.Key(), 0, got))
			p.must(proc.WaitAll(p.ctx, good...))
			for j, request := range bad {
				p.fails(p.wait(request), []error{rdma.ErrAccess, rdma.ErrKey}[j/2])
			}
			p.same(got, payload(i, size))
			p.same(mem[:size], got)
		}
	})
}

func TestErrorsNameTheOperationAndTheOwner(t *testing.T) {
	eachPair(t, routes, func(p pair) {
		region, _ := p.region(8, all)
		key := region.Key()
		for verb, err := range map[string]error{
			"Put": p.put(key, 16, payload(1, 8)), "Get": p.get(key, 16, make([]byte, 8)),
			"FetchAdd": p.add(key, 16, 1), "CompareAndSwap": p.swap(key, 16, 0, 1),
		} {
			if want := verb + " of 8 bytes at byte 16 of a region of rank 0"; err == nil || !strings.Contains(err.Error(), want) {
				p.Errorf("got %v, want an error with %q", err, want)
			}
		}
	})
}

func TestMisuseIsAnError(t *testing.T) {
	p := direct.start(t, allocated, false)
	region, _ := p.region(64, all)
	p.fails(p.wait(rdma.Put(p.origin, region.Key(), 0, []string{"a"})), proc.ErrType)
	p.fails(p.wait(rdma.Get(p.origin, region.Key(), 0, []*int{nil})), proc.ErrType)
	_, err := rdma.Register(p.owner, []*int{nil}, all)
	p.fails(err, proc.ErrType)
	_, _, err = rdma.Alloc[string](p.owner, 1, all)
	p.fails(err, proc.ErrType)
	for _, n := range []int{-1, math.MaxInt, math.MaxInt / 8} {
		_, _, err = rdma.Alloc[uint64](p.owner, n, all)
		p.fails(err, proc.ErrCount)
	}
	for _, s := range sources {
		_, _, err = s.make(p.owner, 8, 1<<4)
		p.fails(err, rdma.ErrAccess)
	}
	// One rank's bad option fails every rank.
	for _, err := range p.everyRank(func(rank int) error {
		_, err := rdma.Open(p.ctx, p.jobs[rank].World(), rdma.WithCacheLimits(rank, 1))
		return err
	}) {
		p.fails(err, proc.ErrCount)
	}
}

func TestNilHandlesGiveErrors(t *testing.T) {
	p := pair{fixture: &fixture{T: t, ctx: t.Context()}}
	_, err := rdma.Open(p.ctx, nil)
	p.fails(err, proc.ErrClosed)
	for _, s := range sources {
		_, _, err = s.make(nil, 8, all)
		p.fails(err, proc.ErrClosed)
	}
	var region *rdma.Region
	p.refuses(region.Key(), 8, proc.ErrClosed)
	rdma.Invalidate(p.owner, payload(1, 8))
	_, err = region.Wait(p.ctx, 0, 0)
	p.fails(err, proc.ErrClosed)
	p.fails(region.Release(), proc.ErrClosed)
	p.fails(p.owner.Close(testjob.Ended()), proc.ErrClosed)
}
