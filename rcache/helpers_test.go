package rcache

import (
	"errors"
	"math/bits"
	"slices"
	"testing"
)

const (
	read Access = 1 << iota
	write
)

var errRefused = errors.New("refused")

// A fixture is a cache whose handles count up from 1, and a record of its
// callbacks. The record relies on the cache's lock, so the race detector also
// checks that the callbacks run under it.
type fixture struct {
	*Cache[int]
	t            *testing.T
	mem          []byte
	refusals     int // how many of the next registrations fail
	attempts     int
	registered   map[int][]byte
	deregistered []int
}

func newFixture(t *testing.T, maxEntries int, maxBytes int64) *fixture {
	f := &fixture{t: t, mem: make([]byte, 1024), registered: map[int][]byte{}}
	f.Cache = New(Config[int]{Register: f.register, Deregister: f.undo, MaxEntries: maxEntries, MaxBytes: maxBytes})
	t.Cleanup(f.audit)
	return f
}

func (f *fixture) register(mem []byte, _ Access) (int, error) {
	f.attempts++
	if f.refusals > 0 {
		f.refusals--
		return 0, errRefused
	}
	return f.record(mem), nil
}

func (f *fixture) record(mem []byte) int {
	handle := len(f.registered) + len(f.deregistered) + 1
	f.registered[handle] = mem
	return handle
}

func (f *fixture) undo(mem []byte, handle int) {
	if was, ok := f.registered[handle]; !ok || !sameRange(was, mem) {
		f.t.Errorf("handle %d was deregistered twice, or with another range", handle)
	}
	delete(f.registered, handle)
	f.deregistered = append(f.deregistered, handle)
}

// insert registers mem as the caller of Insert would.
func (f *fixture) insert(mem []byte, access Access) (Ref[int], error) {
	f.mu.Lock()
	handle := f.record(mem)
	f.mu.Unlock()
	return f.Insert(mem, access, handle)
}

func (f *fixture) must(ref Ref[int], err error) Ref[int] {
	f.t.Helper()
	f.ok(err)
	return ref
}

func (f *fixture) ok(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) hold(start, end int) Ref[int] {
	f.t.Helper()
	return f.must(f.Acquire(f.mem[start:end], read))
}

func (f *fixture) use(start, end int) {
	f.t.Helper()
	f.ok(f.Release(f.hold(start, end)))
}

// wantFound checks which handle serves a range; 0 stands for a miss.
func (f *fixture) wantFound(start, end int, access Access, handle int) {
	f.t.Helper()
	ref, hit := f.Find(f.mem[start:end], access)
	if ref.Handle() != handle || hit == ref.IsZero() {
		f.t.Errorf("Find [%d,%d) with rights %b: handle %d, hit %t; want handle %d", start, end, access, ref.Handle(), hit, handle)
	}
	if hit {
		f.ok(f.Release(ref))
	}
}

func (f *fixture) wantDeregistered(handles ...int) {
	f.t.Helper()
	if !slices.Equal(f.deregistered, handles) {
		f.t.Errorf("deregistered %v, want %v", f.deregistered, handles)
	}
}

func (f *fixture) wantError(got, want error) {
	f.t.Helper()
	if !errors.Is(got, want) {
		f.t.Errorf("got error %v, want %v", got, want)
	}
}

// audit checks the trees, the recency list and their totals.
func (f *fixture) audit() {
	f.mu.Lock()
	defer f.mu.Unlock()
	var cached, evictable, listed usage
	for _, g := range f.index.groups {
		if g.tree.root == nil {
			f.t.Errorf("the group for rights %b is empty", g.access)
		}
		for _, n := range checkTree(f.t, &g.tree) {
			e := n.value
			if !e.cached || e.access != g.access || !sameRange(f.registered[e.handle], e.mem) {
				f.t.Errorf("handle %d does not belong in the tree for rights %b", e.handle, g.access)
			}
			cached = cached.plus(e.mem)
			if e.evictable() {
				evictable = evictable.plus(e.mem)
			}
		}
	}
	var last *entry[int]
	for e := f.idle.oldest; e != nil; last, e = e, e.newer {
		if !e.evictable() || e.older != last {
			f.t.Errorf("handle %d is misplaced in the recency list", e.handle)
		}
		listed = listed.plus(e.mem)
	}
	if cached != f.cached || listed != evictable || listed != f.idle.total || last != f.idle.newest {
		f.t.Errorf("cached %v, recorded as %v; evictable %v, listed %v, recorded as %v", cached, f.cached, evictable, listed, f.idle.total)
	}
	if listed.entries > 0 && !f.fits(cached) {
		f.t.Errorf("%v is over the limits although %v could be evicted", cached, listed)
	}
}

// checkTree checks order, balance and each node's summary, and returns the
// nodes in order.
func checkTree[V any](t *testing.T, tr *tree[V]) (nodes []*node[V]) {
	var walk func(n *node[V]) (height int, maxEnd uintptr)
	walk = func(n *node[V]) (int, uintptr) {
		if n == nil {
			return 0, 0
		}
		left, leftEnd := walk(n.left)
		if len(nodes) > 0 && !nodes[len(nodes)-1].before(n) {
			t.Errorf("node %d is out of order", n.serial)
		}
		nodes = append(nodes, n)
		right, rightEnd := walk(n.right)
		height, maxEnd := 1+max(left, right), max(n.end, leftEnd, rightEnd)
		if left > right+1 || right > left+1 || int(n.height) != height || n.maxEnd != maxEnd {
			t.Errorf("node %d has height %d over %d and %d, and largest end %d for %d", n.serial, n.height, left, right, n.maxEnd, maxEnd)
		}
		return height, maxEnd
	}
	if height, _ := walk(tr.root); height > maxHeight(len(nodes)) {
		t.Errorf("%d nodes have height %d", len(nodes), height)
	}
	return nodes
}

// maxHeight bounds the height of an AVL tree of n nodes, 1.44 log2(n).
func maxHeight(n int) int { return 3 * bits.Len(uint(n)) / 2 }

func sameRange(a, b []byte) bool {
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0])
}
