package rcache

// Stats describes a cache at one instant. Byte totals are sums of the lengths
// of entries, so a byte in two entries counts twice.
type Stats struct {
	// Entries and Bytes total the entries that are not yet deregistered.
	Entries int
	Bytes   int64

	// CachedEntries and CachedBytes total those of them that lookups can find,
	// which is what the limits apply to.
	CachedEntries int
	CachedBytes   int64

	// Refs is the number of unreleased references.
	Refs int

	// Hits and Misses count the lookups that Find, Acquire and
	// AcquirePersistent have made while the cache was open.
	Hits, Misses uint64

	// Evictions counts the idle entries given up for the limits or after a
	// failed registration.
	Evictions uint64
}

// Stats returns the cache's totals and counters. It works after Close too.
func (c *Cache[H]) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Stats{
		Entries:       c.live.entries,
		Bytes:         c.live.bytes,
		CachedEntries: c.cached.entries,
		CachedBytes:   c.cached.bytes,
		Refs:          len(c.tickets.generations) - len(c.tickets.free),
		Hits:          c.hits,
		Misses:        c.misses,
		Evictions:     c.evictions,
	}
}
