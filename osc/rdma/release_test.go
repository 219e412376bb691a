package rdma_test

import (
	"bytes"
	"errors"
	"runtime"
	"testing"

	"github.com/weft/weft/osc/rdma"
	"github.com/weft/weft/proc"
)

func TestAReleasedKeyStaysDead(t *testing.T) {
	eachPair(t, routes, func(p pair) {
		region, mem := p.region(p.long(), all)
		p.must(region.Release())
		p.fails(region.Release(), proc.ErrClosed)
		p.refuses(region.Key(), 8, rdma.ErrKey)

		// The new region has the same memory, or most likely the same address.
		var again *rdma.Region
		if p.source == registered {
			var err error
			again, err = rdma.Register(p.owner, mem, all)
			p.must(err)
		} else {
			again, mem = p.region(p.long(), all)
		}
		p.refuses(region.Key(), 8, rdma.ErrKey)
		p.refuses(region.Key(), p.long(), rdma.ErrKey)
		p.same(mem, make([]byte, p.long()))
		p.must(p.put(again.Key(), 0, payload(1, 8)))
		p.same(mem[:8], payload(1, 8))
	})
}

// underWay issues several long operations, and releases their region once the
// given number have finished. Those that fail must give ErrKey, and come last.
func (p pair) underWay(region *rdma.Region, finished int, issue func(i int) *proc.Request, released func()) (succeeded int) {
	p.Helper()
	requests, progress := make([]*proc.Request, 4), make(chan *proc.Request, 4)
	go func() {
		defer close(progress)
		for i := range requests {
			requests[i] = issue(i)
			progress <- requests[i]
		}
	}()
	for range finished {
		p.must(p.wait(<-progress))
	}
	runtime.Gosched()
	p.must(region.Release())
	released()
	for range progress {
	}
	for i, request := range requests {
		if err := p.wait(request); err == nil && succeeded == i {
			succeeded++
		} else if !errors.Is(err, rdma.ErrKey) {
			p.Fatalf("operation %d gave %v, after %d had succeeded", i, err, succeeded)
		}
	}
	return succeeded
}

// slow returns a size that takes many turns to transfer.
func (p pair) slow() int {
	if p.config.Shrunk {
		return p.long()
	}
	return 2 << 20
}

func TestReleaseStopsALongPut(t *testing.T) {
	eachPair(t, routes, func(p pair) {
		for finished := range 2 {
			region, mem := p.region(p.slow(), all)
			p.underWay(region, finished, func(i int) *proc.Request {
				return rdma.Put(p.origin, region.Key(), 0, payload(i, p.slow()))
			}, func() {
				if p.source == registered {
					clear(mem)
				}
			})
			p.region(8, all) // the stream still works, and has drained
			if p.source == registered {
				p.same(mem, make([]byte, p.slow()))
			}
		}
	})
}

func TestReleaseStopsALongGet(t *testing.T) {
	eachPair(t, routes, func(p pair) {
		for finished := range 2 {
			region, mem := p.fresh(p.slow(), all)
			p.must(p.put(region.Key(), 0, bytes.Repeat([]byte{'a'}, p.slow())))
			got := make([]byte, 4*p.slow())
			succeeded := p.underWay(region, finished, func(i int) *proc.Request {
				return rdma.Get(p.origin, region.Key(), 0, got[i*p.slow():][:p.slow()])
			}, func() {
				if p.source == registered {
					copy(mem, bytes.Repeat([]byte{'z'}, p.slow()))
				}
			})
			if bytes.IndexByte(got, 'z') >= 0 || bytes.IndexByte(got[:succeeded*p.slow()], 0) >= 0 {
				p.Fatalf("of the Gets, %d of which succeeded, one is incomplete or read released memory", succeeded)
			}
			p.region(8, all)
		}
	})
}
