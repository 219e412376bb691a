package rcache

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/weft/weft/internal/base/race"
)

var sizes = []int{100, 1000, 10_000, 100_000}

// A shape gives the ith of n entries, within 2n+2 bytes.
type shape func(i, n int) request

func disjoint(i, _ int) request { return request{2 * i, 2*i + 1, read} }

var shapes = map[string]shape{
	"disjoint":    disjoint,
	"nested":      func(i, n int) request { return request{i, 2*n - i, read} },
	"overlapping": func(i, n int) request { return request{i, i + n, read} },
	"equal":       func(_, n int) request { return request{1, n, read} },
	// Half of the entries cover every request, but lack the right that the
	// other half ask for.
	"rights": func(i, n int) request {
		if i%2 == 0 {
			return request{0, 2*n + 1, write}
		}
		return disjoint(i, n)
	},
}

// filled returns a cache at its limit of n idle entries, and their memory.
func filled(tb testing.TB, n int, place shape) (*Cache[int], []byte) {
	c, mem := New(Config[int]{MaxEntries: n}), make([]byte, 2*n+2)
	for i := range n {
		r := place(i, n)
		ref, _ := c.Insert(mem[r.start:r.end], r.access, i)
		if err := c.Release(ref); err != nil {
			tb.Fatal(err)
		}
	}
	return c, mem
}

func TestLookupVisitsLogarithmicallyManyNodes(t *testing.T) {
	for name, place := range shapes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, n := range sizes {
				if race.Enabled && n > 10_000 {
					break // The detector makes filling slow, and one goroutine cannot race.
				}
				c, mem := filled(t, n, place)
				var worst uint64
				// The stride is odd so that it meets both halves of the rights shape.
				for i := 0; i < n; i += 1 + n/2000*2 {
					r := place(i, n)
					if _, hit := c.Find(mem[r.start:r.end], r.access); !hit {
						t.Fatalf("entry %d of %d was not found", i, n)
					}
					worst = max(worst, takeVisits(c))
					c.Find(mem[r.start:r.end+1], read) // one byte too long, so mostly a miss
					worst = max(worst, takeVisits(c))
				}
				t.Logf("%d entries: at most %d visits", n, worst)
				if worst == 0 || worst > uint64(maxHeight(n)) {
					t.Errorf("%d entries: %d visits, want 1 to %d", n, worst, maxHeight(n))
				}
			}
		})
	}
}

func takeVisits(c *Cache[int]) (visits uint64) {
	for i := range c.index.groups {
		visits += c.index.groups[i].tree.visits
		c.index.groups[i].tree.visits = 0
	}
	return visits
}

func TestHitAllocatesNothing(t *testing.T) {
	c, mem := filled(t, 1000, disjoint)
	// One run of many hits, because AllocsPerRun rounds its average down.
	allocs := testing.AllocsPerRun(1, func() {
		for i := range 1000 {
			found, _ := c.Find(mem[2*i:2*i+1], read)
			acquired, _ := c.Acquire(found.Bytes(), read)
			persistent, _ := c.AcquirePersistent(found.Bytes(), read)
			for _, ref := range []Ref[int]{found, acquired, persistent} {
				if err := c.Release(ref); err != nil || ref.Handle() != i {
					t.Fatalf("entry %d: handle %d, error %v", i, ref.Handle(), err)
				}
			}
		}
	})
	if allocs != 0 {
		t.Errorf("3000 hits made %v allocations", allocs)
	}
}

// benchmarkSizes times step in a full cache of each size. The step gets the
// offset of an entry, in a random order, and the byte after it is in no entry.
func benchmarkSizes(b *testing.B, step func(c *Cache[int], mem []byte, offset int) bool) {
	for _, n := range sizes {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			c, mem := filled(b, n, disjoint)
			random := rand.NewPCG(1, 2)
			b.ReportAllocs()
			for b.Loop() {
				if !step(c, mem, 2*int(random.Uint64()>>32*uint64(n)>>32)) {
					b.Fatal("unexpected result")
				}
			}
		})
	}
}

func acquireAndRelease(c *Cache[int], mem []byte) bool {
	ref, err := c.Acquire(mem, read)
	return err == nil && c.Release(ref) == nil
}

// BenchmarkHit acquires and releases a random entry, so in a large cache it
// also pays for the processor's cache misses.
func BenchmarkHit(b *testing.B) {
	benchmarkSizes(b, func(c *Cache[int], mem []byte, offset int) bool {
		return acquireAndRelease(c, mem[offset:offset+1])
	})
}

// BenchmarkHitSameBuffer reuses the last entry, which is a leaf of the tree.
func BenchmarkHitSameBuffer(b *testing.B) {
	benchmarkSizes(b, func(c *Cache[int], mem []byte, _ int) bool {
		return acquireAndRelease(c, mem[len(mem)-4:len(mem)-3])
	})
}

// BenchmarkFindMiss is the failed search alone.
func BenchmarkFindMiss(b *testing.B) {
	benchmarkSizes(b, func(c *Cache[int], mem []byte, offset int) bool {
		_, hit := c.Find(mem[offset+1:offset+2], read)
		return !hit
	})
}

// BenchmarkAcquireMiss searches, evicts and inserts. The callbacks do nothing,
// so a real miss costs this and their time.
func BenchmarkAcquireMiss(b *testing.B) {
	for _, n := range sizes {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			// Cycling through twice as many bytes as fit makes every lookup miss.
			c, mem := New(Config[int]{MaxEntries: n}), make([]byte, 2*n)
			order := rand.New(rand.NewPCG(1, 2)).Perm(len(mem))
			for _, offset := range order {
				acquireAndRelease(c, mem[offset:offset+1])
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				acquireAndRelease(c, mem[order[i%len(order)]:][:1])
			}
			if s := c.Stats(); s.Hits != 0 || s.Entries != n {
				b.Fatalf("%+v, want a full cache and no hits", s)
			}
		})
	}
}
