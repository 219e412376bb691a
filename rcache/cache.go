package rcache

import (
	"fmt"
	"sync"
)

// Access is a set of rights, one for each bit, whose meaning is up to the
// caller. An entry serves a request whose rights it includes.
type Access uint8

// Config holds a cache's callbacks and limits. H is the type of the handle
// that a registration yields. The zero Config is valid.
//
// The callbacks run under the cache's lock, in the goroutine whose call needs
// them, and must not call the cache. A nil callback does nothing.
type Config[H any] struct {
	// Register registers mem after a miss. If it fails, the cache evicts all
	// that it can, in case those entries hold the resource that ran out, and
	// calls it once more.
	Register func(mem []byte, access Access) (H, error)

	// Deregister undoes one Register or Insert. Other entries that overlap mem
	// may still be registered.
	Deregister func(mem []byte, handle H)

	// MaxEntries and MaxBytes limit the number and the summed length of cached
	// entries; zero or less means no limit. The entries that have been idle
	// longest are evicted to make room. A range for which that cannot make room
	// evicts nothing and is served uncached: no lookup finds it, and its release
	// deregisters it.
	MaxEntries int
	MaxBytes   int64
}

// A Cache holds registrations of memory for reuse. Make one with [New].
type Cache[H any] struct {
	config Config[H]

	mu                      sync.Mutex
	closed                  bool
	index                   index[H]
	idle                    recency[H]
	tickets                 ticketTable
	live, cached            usage
	hits, misses, evictions uint64
}

// New returns an empty cache.
func New[H any](config Config[H]) *Cache[H] {
	if config.Register == nil {
		config.Register = func([]byte, Access) (none H, _ error) { return none, nil }
	}
	if config.Deregister == nil {
		config.Deregister = func([]byte, H) {}
	}
	return &Cache[H]{config: config, tickets: newTicketTable()}
}

// Acquire returns a reference to an entry that covers mem with the rights
// given. On a miss it registers exactly that range with exactly those rights.
// An empty range always misses, and is registered and served uncached.
//
// The error wraps [ErrClosed] or the error of Register's second attempt.
func (c *Cache[H]) Acquire(mem []byte, access Access) (Ref[H], error) {
	return c.acquire(mem, access, false)
}

// AcquirePersistent is like [Cache.Acquire], but the entry, new or found, is
// never evicted from then on: only Delete, Invalidate and Close remove it.
// Persistent entries count towards the limits, but are cached even beyond them.
func (c *Cache[H]) AcquirePersistent(mem []byte, access Access) (Ref[H], error) {
	return c.acquire(mem, access, true)
}

func (c *Cache[H]) acquire(mem []byte, access Access, persistent bool) (Ref[H], error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return Ref[H]{}, fmt.Errorf("rcache: acquire %d bytes: %w", len(mem), ErrClosed)
	}
	if ref, ok := c.lookup(mem, access); ok {
		ref.entry.persistent = ref.entry.persistent || persistent
		return ref, nil
	}

	// Room is made first, so that the old and the new are never registered together.
	e := c.prepare(mem, access, persistent)
	var err error
	if e.handle, err = c.config.Register(e.mem, access); err != nil {
		for c.idle.oldest != nil {
			c.evictOldest()
		}
		if e.handle, err = c.config.Register(e.mem, access); err != nil {
			return Ref[H]{}, fmt.Errorf("rcache: register %d bytes: %w", len(mem), err)
		}
	}
	return c.add(e), nil
}

// Find returns a reference to an entry that covers mem with the rights given,
// and reports whether there is one. It never registers. In a closed cache it
// finds nothing.
func (c *Cache[H]) Find(mem []byte, access Access) (Ref[H], bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return Ref[H]{}, false
	}
	return c.lookup(mem, access)
}

// Insert adds an entry for a range that the caller has registered itself, such
// as a mapping whose address is known only once it is made, and returns a
// reference to it. The entry is new even if another covers the range. It obeys
// the limits, and is given to Deregister, like any other.
//
// The error wraps [ErrClosed], and the caller then still owns the registration.
func (c *Cache[H]) Insert(mem []byte, access Access, handle H) (Ref[H], error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return Ref[H]{}, fmt.Errorf("rcache: insert %d bytes: %w", len(mem), ErrClosed)
	}
	e := c.prepare(mem, access, false)
	e.handle = handle
	return c.add(e), nil
}

// Release drops a reference. After its last one a cached entry stays
// registered for reuse, and any other is deregistered. Release works after
// Close too.
//
// The error wraps [ErrNotHeld]. A double release is caught, and changes
// nothing, even while there are other references to the entry.
func (c *Cache[H]) Release(ref Ref[H]) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.holds(ref) {
		return fmt.Errorf("rcache: release: %w", ErrNotHeld)
	}
	c.tickets.release(ref.ticket)
	e := ref.entry
	e.refs--
	switch {
	case e.evictable():
		c.idle.push(e)
		// Persistent entries may have taken its room while it was in use.
		c.makeRoom(usage{})
	case e.refs == 0 && !e.cached:
		c.deregister(e)
	}
	return nil
}

// Delete takes ref's entry, and no other, out of the cache if it is still
// there. It does not release ref: the entry is deregistered when ref and any
// other references to it have been released. The error wraps [ErrNotHeld].
func (c *Cache[H]) Delete(ref Ref[H]) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.holds(ref) {
		return fmt.Errorf("rcache: delete: %w", ErrNotHeld)
	}
	if ref.entry.cached {
		c.uncache(ref.entry)
	}
	return nil
}

// Invalidate takes every entry that shares a byte with mem out of the cache,
// persistent or not, and returns how many there were. Idle ones are
// deregistered before it returns, and those in use at their last release.
func (c *Cache[H]) Invalidate(mem []byte) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	count := 0
	for e := c.index.overlapping(mem); e != nil; e = c.index.overlapping(mem) {
		c.uncache(e)
		count++
	}
	return count
}

// Close empties the cache for good and deregisters every idle entry, persistent
// or not. If some are in use it closes all the same, and returns an error that
// wraps [ErrInUse] and counts them; each is deregistered at its last release.
// The error of a second Close wraps [ErrClosed].
func (c *Cache[H]) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return fmt.Errorf("rcache: close: %w", ErrClosed)
	}
	c.closed = true
	for e := c.index.some(); e != nil; e = c.index.some() {
		c.uncache(e)
	}
	if c.live.entries > 0 {
		return fmt.Errorf("rcache: close: %w: %d, of %d bytes in all", ErrInUse, c.live.entries, c.live.bytes)
	}
	return nil
}
