package rma

import (
	"cmp"
	"fmt"
	"os"
	"runtime"

	"github.com/edsrzf/mmap-go"

	"github.com/weft/weft/internal/base/pages"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/rcache"
)

// The default limits on what stays pinned after its last use.
const (
	DefaultCacheEntries = 1024
	DefaultCacheBytes   = 64 << 20
)

// resident is the right of a pin whose pages are locked in memory.
const resident rcache.Access = 1

// Pins is the owner's registration cache: it keeps registered memory alive, in
// place and, on request, resident. The zero Pins caches nothing and locks no pages.
type Pins struct {
	cache  *rcache.Cache[*pin]
	locked map[*pin]struct{}
}

// Pin is one use of pinned memory. The zero Pin is none.
type Pin struct {
	cached   rcache.Ref[*pin]
	uncached *pin
}

type pin struct {
	mem     mmap.MMap
	pinner  *runtime.Pinner
	cleanup runtime.Cleanup
}

// NewPins makes a cache with the given limits.
func NewPins(entries int, bytes int64) *Pins {
	p := &Pins{locked: map[*pin]struct{}{}}
	p.cache = rcache.New(rcache.Config[*pin]{Register: p.register, Deregister: p.deregister, MaxEntries: entries, MaxBytes: bytes})
	return p
}

// Pin pins mem, and locks its pages if asked.
func (p *Pins) Pin(mem []byte, lock bool) (use Pin, err error) {
	switch {
	case len(mem) == 0:
	case p.cache == nil:
		use.uncached, err = p.register(mem, 0)
	case lock:
		use.cached, err = p.cache.Acquire(mem, resident)
	default:
		use.cached, err = p.cache.Acquire(mem, 0)
	}
	return use, err
}

// Unpin ends one use. The memory stays pinned until the cache needs the room.
func (p *Pins) Unpin(use Pin) {
	if use.uncached != nil {
		p.deregister(nil, use.uncached)
	} else if !use.cached.IsZero() {
		_ = p.cache.Release(use.cached) // every caller releases once
	}
}

// Forget drops what the cache holds of mem.
func (p *Pins) Forget(mem []byte) {
	if p.cache != nil {
		p.cache.Invalidate(mem)
	}
}

// Close makes a cache unpin everything that is not in use, and the rest as it is released.
func (p *Pins) Close() { _ = p.cache.Close() }

func (p *Pins) register(mem []byte, access rcache.Access) (*pin, error) {
	n := &pin{mem: mem, pinner: new(runtime.Pinner)}
	if access&resident != 0 {
		// Locking part of a mapping cuts it in three.
		if err := cmp.Or(pages.ClaimMapping(), pages.ClaimMapping()); err != nil {
			return nil, err
		}
		if err := n.mem.Lock(); err != nil {
			return nil, fmt.Errorf("%d bytes cannot be locked in memory, beside those that are; the system limits this (ulimit -l): %w", len(mem), err)
		}
		p.locked[n] = struct{}{}
	}
	n.pinner.Pin(&mem[0])
	// A Pinner that is collected with its pins panics, and a job may be dropped unclosed.
	n.cleanup = runtime.AddCleanup(n, (*runtime.Pinner).Unpin, n.pinner)
	return n, nil
}

func (p *Pins) deregister(_ []byte, n *pin) {
	n.cleanup.Stop()
	n.pinner.Unpin()
	runtime.KeepAlive(n)
	if _, locked := p.locked[n]; !locked {
		return
	}
	delete(p.locked, n)
	_ = n.mem.Unlock() // fails only if the user has unmapped it
	// Locks do not nest, so those that shared a page with this one are renewed.
	first, last := pageSpan(n.mem)
	for other := range p.locked {
		if from, to := pageSpan(other.mem); from <= last && first <= to {
			_ = other.mem.Lock() // within the limit, as it was a moment ago
		}
	}
}

func pageSpan(mem []byte) (first, last uintptr) {
	size := uintptr(os.Getpagesize())
	return elem.Address(mem) / size, (elem.Address(mem) + uintptr(len(mem)) - 1) / size
}
