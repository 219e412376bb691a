// Package rcache caches registrations of memory. A registration is anything
// costly that is done to a range of addresses and must later be undone, such
// as locking its pages or mapping it. The user supplies both steps as
// callbacks, and the cache keeps a registration after its last use, so that a
// buffer used many times is registered once.
//
// # Lookups
//
// A range is the addresses of a slice, from its first byte up to its length,
// and is never rounded to pages. A lookup hits if a single entry covers the
// whole range with every right asked for; if several do, any of them may serve
// it. Entries may be nested, overlapping or equal. A lookup takes logarithmic
// time at worst for each distinct set of rights in the cache. A hit allocates
// nothing, except to grow a table when more references are held at once than
// ever before.
//
// # The life of an entry
//
// An entry is in use while a [Ref] to it is unreleased, and idle otherwise. It
// is cached while lookups can find it. It stops being cached when it is
// evicted, deleted or invalidated, or the cache is closed; one that does not
// fit the limits is never cached at all. An entry is deregistered exactly once,
// as soon as it is neither cached nor in use.
//
// An entry holds its slice, so Go memory is moved to the heap and stays alive
// and in place. The cache cannot see other memory being unmapped: call
// [Cache.Invalidate] first, or a later mapping at the same address is served
// by the old registration.
//
// # Locking
//
// A Cache has one lock, and its methods are safe from any goroutine. The
// callbacks run under that lock. They therefore never overlap, and goroutines
// that miss on one range together register it once, but a slow callback delays
// every other call, and a callback must not call the cache.
package rcache
