package rcache

import "slices"

// This file moves entries between their states. Everything in it needs the
// cache's lock.

// lookup takes a reference to an entry that serves the request, if there is one.
func (c *Cache[H]) lookup(mem []byte, access Access) (Ref[H], bool) {
	e := c.index.covering(mem, access)
	if e == nil {
		c.misses++
		return Ref[H]{}, false
	}
	c.hits++
	if e.evictable() {
		c.idle.remove(e)
	}
	e.refs++
	return Ref[H]{e, c.tickets.issue()}, true
}

// holds reports whether ref is an unreleased reference from this cache.
func (c *Cache[H]) holds(ref Ref[H]) bool {
	return !ref.IsZero() && ref.entry.cache == c && c.tickets.outstanding(ref.ticket)
}

// prepare returns an entry that lacks only its handle. It decides whether the
// entry will be cached, and if so makes room for it.
func (c *Cache[H]) prepare(mem []byte, access Access, persistent bool) *entry[H] {
	// Storing the slice here is what makes the compiler keep the caller's memory
	// off the stack, where its address could change.
	e := &entry[H]{cache: c, mem: slices.Clip(mem), access: access, persistent: persistent}
	unevictable := usage{c.cached.entries - c.idle.total.entries, c.cached.bytes - c.idle.total.bytes}
	e.cached = len(mem) > 0 && (persistent || c.fits(unevictable.plus(mem)))
	if e.cached {
		c.makeRoom(usage{}.plus(mem))
	}
	return e
}

// add takes charge of a prepared and registered entry, and returns its first
// reference.
func (c *Cache[H]) add(e *entry[H]) Ref[H] {
	c.live = c.live.plus(e.mem)
	if e.cached {
		c.cached = c.cached.plus(e.mem)
		c.index.insert(e)
	}
	e.refs = 1
	return Ref[H]{e, c.tickets.issue()}
}

func (c *Cache[H]) fits(t usage) bool {
	return (c.config.MaxEntries <= 0 || t.entries <= c.config.MaxEntries) &&
		(c.config.MaxBytes <= 0 || t.bytes <= c.config.MaxBytes)
}

// makeRoom evicts until the limits have room for extra or nothing is evictable.
func (c *Cache[H]) makeRoom(extra usage) {
	for c.idle.oldest != nil && !c.fits(usage{c.cached.entries + extra.entries, c.cached.bytes + extra.bytes}) {
		c.evictOldest()
	}
}

func (c *Cache[H]) evictOldest() {
	c.evictions++
	c.uncache(c.idle.oldest)
}

// uncache hides a cached entry from lookups, and deregisters it if it is idle.
func (c *Cache[H]) uncache(e *entry[H]) {
	if e.evictable() {
		c.idle.remove(e)
	}
	c.index.remove(e)
	c.cached = c.cached.minus(e.mem)
	e.cached = false
	if e.refs == 0 {
		c.deregister(e)
	}
}

func (c *Cache[H]) deregister(e *entry[H]) {
	c.live = c.live.minus(e.mem)
	c.config.Deregister(e.mem, e.handle)
}
