package rdma_test

import (
	"context"
	"math"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc/rdma"
	"github.com/weft/weft/proc"
)

type waited struct {
	value uint64
	err   error
}

// waiting starts a Wait, and checks that it does wait.
func (p pair) waiting(region *rdma.Region, offset int64, old uint64) <-chan waited {
	p.Helper()
	result := make(chan waited, 1)
	go func() {
		value, err := region.Wait(p.ctx, offset, old)
		result <- waited{value, err}
	}()
	select {
	case w := <-result:
		p.Fatalf("Wait returned %v before its word changed", w)
	case <-time.After(moment / 2):
	}
	return result
}

func TestWaitReturnsWhenAnyKindOfWriteChangesItsWord(t *testing.T) {
	eachPair(t, routes, func(p pair) {
		region, _ := p.region(p.long(), all)
		key, long := region.Key(), aligned(p.long())
		*wordAt(long, 8) = 4
		for old, change := range []func() error{
			func() error { return p.wait(rdma.Put(p.origin, key, 8, []uint64{1})) },
			func() error { return p.add(key, 8, 1) },
			func() error { return p.swap(key, 8, 2, 3) },
			func() error { return p.put(key, 0, long) },
		} {
			result := p.waiting(region, 8, uint64(old))
			p.must(p.add(key, 0, 1)) // its neighbour
			p.must(change())
			if got := <-result; got != (waited{value: uint64(old + 1)}) {
				p.Fatalf("Wait gave %v, want %d", got, old+1)
			}
		}
	})
}

func TestEveryWaiterSeesTheOwnersOwnStore(t *testing.T) {
	for _, s := range sources {
		p := direct.start(t, s, false)
		region, mem := p.fresh(8, 0)
		first, second := p.waiting(region, 0, 0), p.waiting(region, 0, 0)
		atomic.StoreUint64(wordAt(mem, 0), 7)
		if a, b := <-first, <-second; a != (waited{value: 7}) || b != a {
			t.Errorf("%s: the waiters got %v and %v, want 7", s, a, b)
		}
	}
}

func TestWaitEndsWithItsContextRegionDomainOrJob(t *testing.T) {
	for _, s := range sources {
		for name, end := range map[string]func(pair, *rdma.Region){
			"Release":      func(p pair, region *rdma.Region) { p.must(region.Release()) },
			"Domain.Close": func(p pair, _ *rdma.Region) { p.closeAll() },
			"Job.Close":    func(p pair, _ *rdma.Region) { p.must(p.jobs[0].Close(p.ctx)) },
		} {
			t.Run(string(s)+"/"+name, func(t *testing.T) {
				p := direct.start(t, s, false)
				region, _ := p.region(8, all)
				short, cancel := context.WithTimeout(p.ctx, moment)
				defer cancel()
				_, err := region.Wait(short, 0, 0)
				p.fails(err, context.DeadlineExceeded)

				result := p.waiting(region, 0, 0)
				end(p, region)
				p.fails((<-result).err, proc.ErrClosed)
				_, err = region.Wait(p.ctx, 0, 1)
				p.fails(err, proc.ErrClosed)
			})
		}
	}
}

func TestWaitNeedsAnAlignedWordInsideTheRegion(t *testing.T) {
	for _, s := range sources {
		p := direct.start(t, s, false)
		region, _ := p.fresh(20, all)
		for _, offset := range []int64{-8, 1, 4, 16, 24, 1 << 32, math.MaxInt64 - 7} {
			_, err := region.Wait(p.ctx, offset, 1)
			p.fails(err, rdma.ErrRange)
		}
		if value, err := region.Wait(testjob.Ended(), 8, 1); value != 0 || err != nil {
			t.Errorf("%s: a word that differs already gave %d and %v", s, value, err)
		}
	}
}

func TestAPutThatTheOwnerHasSeenSucceedsThoughItReleasesAtOnce(t *testing.T) {
	// The copy is long, so that the origin is still inside Put at the release.
	const size = 4 << 20
	p := direct.start(t, allocated, false)
	for range 5 {
		region, mem := p.region(size, all)
		released := make(chan error)
		go func() {
			for atomic.LoadUint64(wordAt(mem, size/2)) == 0 && p.ctx.Err() == nil {
			}
			released <- region.Release()
		}()
		err := p.put(region.Key(), 0, payload(1, size))
		p.must(<-released)
		p.must(err)
	}
}
