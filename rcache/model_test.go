package rcache

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
)

// A model is a cache written as plainly as possible: one list of live entries,
// in the order of their last release, scanned for every question.
type model struct {
	maxEntries int
	maxBytes   int64
	entries    []*modelEntry
	counters   Stats
}

type modelEntry struct {
	request
	handle, refs       int
	cached, persistent bool
}

type request struct {
	start, end int
	access     Access
}

func randomRequest(random *rand.Rand) request {
	// A coarse grid makes equal, adjacent and empty ranges common.
	start := 4*random.IntN(48) + random.IntN(2)
	return request{start, start + 4*random.IntN(1+random.IntN(16)), Access(random.IntN(8))}
}

func (e *modelEntry) serves(r request) bool {
	return e.cached && r.start < r.end && e.start <= r.start && r.end <= e.end && r.access&^e.access == 0
}

func (e *modelEntry) idle() bool { return e.cached && e.refs == 0 && !e.persistent }

// fits reports whether the cached entries, with or without the idle ones, leave
// room for more.
func (m *model) fits(withIdle bool, entries, bytes int) bool {
	for _, e := range m.entries {
		if e.cached && (withIdle || !e.idle()) {
			entries++
			bytes += e.end - e.start
		}
	}
	return (m.maxEntries == 0 || entries <= m.maxEntries) && (m.maxBytes == 0 || int64(bytes) <= m.maxBytes)
}

func (m *model) evictUntil(enough func() bool) {
	for _, e := range m.entries {
		if e.idle() && !enough() {
			e.cached = false
			m.counters.Evictions++
		}
	}
}

func (m *model) add(r request, persistent bool, handle int) *modelEntry {
	size := r.end - r.start
	e := &modelEntry{r, handle, 1, size > 0 && (persistent || m.fits(false, 1, size)), persistent}
	if e.cached {
		m.evictUntil(func() bool { return m.fits(true, 1, size) })
	}
	m.entries = append(m.entries, e)
	return e
}

func (m *model) release(e *modelEntry) {
	e.refs--
	m.entries = append(slices.DeleteFunc(m.entries, func(x *modelEntry) bool { return x == e }), e)
	m.evictUntil(func() bool { return m.fits(true, 0, 0) })
}

func (m *model) invalidate(r request) (count int) {
	for _, e := range m.entries {
		if e.cached && max(e.start, r.start) < min(e.end, r.end) {
			e.cached = false
			count++
		}
	}
	return count
}

func (m *model) sweep() {
	m.entries = slices.DeleteFunc(m.entries, func(e *modelEntry) bool { return !e.cached && e.refs == 0 })
}

func (m *model) addTo(s *Stats) {
	s.Hits += m.counters.Hits
	s.Misses += m.counters.Misses
	s.Evictions += m.counters.Evictions
	for _, e := range m.entries {
		s.Entries++
		s.Bytes += int64(e.end - e.start)
		s.Refs += e.refs
		if e.cached {
			s.CachedEntries++
			s.CachedBytes += int64(e.end - e.start)
		}
	}
}

// A driver applies the same random operations to a cache and to a model.
type driver struct {
	model
	f      *fixture
	mem    []byte
	random *rand.Rand
	alone  bool // whether it has the cache to itself, and so may make Register fail
	held   []Ref[int]
	stale  Ref[int]
}

func newDriver(f *fixture, seed uint64, alone bool) *driver {
	return &driver{
		model: model{maxEntries: f.config.MaxEntries, maxBytes: f.config.MaxBytes},
		f:     f, mem: make([]byte, 256), random: rand.New(rand.NewPCG(seed, 0)), alone: alone,
	}
}

func (d *driver) step() error {
	defer d.sweep()
	r := randomRequest(d.random)
	mem := d.mem[r.start:r.end]
	switch choice := d.random.IntN(100); {
	case choice < 45 && len(d.held) > 0:
		return d.drop(choice < 4)
	case choice < 75:
		return d.acquire(r, choice == 74)
	case choice < 85:
		ref, _ := d.f.Find(mem, r.access)
		if hit, err := d.lookup(r, ref, false); hit || ref.IsZero() {
			return err
		}
		return fmt.Errorf("Find %v hit, but nothing serves it", r)
	case choice < 94:
		ref, err := d.f.insert(mem, r.access)
		d.add(r, false, ref.Handle())
		d.held = append(d.held, ref)
		return err
	case choice < 97:
		if got, want := d.f.Invalidate(mem), d.invalidate(r); got != want {
			return fmt.Errorf("Invalidate %v removed %d entries, want %d", r, got, want)
		}
	default:
		if err := d.f.Release(d.stale); !errors.Is(err, ErrNotHeld) {
			return errors.New("a double release was not refused")
		}
	}
	return nil
}

func (d *driver) entryOf(ref Ref[int]) *modelEntry {
	if i := slices.IndexFunc(d.entries, func(e *modelEntry) bool { return e.handle == ref.Handle() }); i >= 0 {
		return d.entries[i]
	}
	return nil
}

// lookup reports whether the model has a hit, and if so checks ref. The cache
// is free to choose among the entries that serve r, and the model follows it.
func (d *driver) lookup(r request, ref Ref[int], persistent bool) (bool, error) {
	if !slices.ContainsFunc(d.entries, func(e *modelEntry) bool { return e.serves(r) }) {
		d.counters.Misses++
		return false, nil
	}
	e := d.entryOf(ref)
	if e == nil || !e.serves(r) || !sameRange(ref.Bytes(), d.mem[e.start:e.end]) {
		return true, fmt.Errorf("%v should hit, but got handle %d, which is %v", r, ref.Handle(), e)
	}
	d.counters.Hits++
	e.refs++
	e.persistent = e.persistent || persistent
	d.held = append(d.held, ref)
	return true, nil
}

func (d *driver) acquire(r request, persistent bool) error {
	refusals := 0
	if d.alone {
		refusals = max(0, d.random.IntN(100)-97)
		d.f.refusals = refusals
	}
	mem := d.mem[r.start:r.end]
	ref, err := d.f.acquireAs(persistent)(mem, r.access)
	if hit, mismatch := d.lookup(r, ref, persistent); hit {
		return errors.Join(err, mismatch)
	}
	if errors.Is(err, errRefused) != (refusals == 2) || ref.IsZero() != (refusals == 2) {
		return fmt.Errorf("%v, refused %d times, gave %w", r, refusals, err)
	}
	if refusals > 0 {
		d.evictUntil(func() bool { return false })
	}
	if err == nil {
		if d.entryOf(ref) != nil || !sameRange(ref.Bytes(), mem) {
			return fmt.Errorf("%v should miss, but got handle %d", r, ref.Handle())
		}
		d.add(r, persistent, ref.Handle())
		d.held = append(d.held, ref)
	}
	return nil
}

func (f *fixture) acquireAs(persistent bool) func([]byte, Access) (Ref[int], error) {
	if persistent {
		return f.AcquirePersistent
	}
	return f.Acquire
}

// drop deletes or releases a random held reference.
func (d *driver) drop(deleting bool) error {
	i := d.random.IntN(len(d.held))
	ref := d.held[i]
	if deleting {
		d.entryOf(ref).cached = false
		return d.f.Delete(ref)
	}
	d.held, d.stale = slices.Delete(d.held, i, i+1), ref
	d.release(d.entryOf(ref))
	return d.f.Release(ref)
}

// wantAgreement checks that the cache holds just what the drivers' models do.
func (f *fixture) wantAgreement(drivers ...*driver) {
	f.t.Helper()
	var want Stats
	for _, d := range drivers {
		d.addTo(&want)
		for _, e := range d.entries {
			if _, ok := f.registered[e.handle]; !ok {
				f.t.Fatalf("%v was deregistered", e)
			}
		}
	}
	if got := f.Stats(); got != want || len(f.registered) != want.Entries {
		f.t.Fatalf("%d registrations and %+v, want %+v", len(f.registered), got, want)
	}
}

// finish closes the cache, releases what is held and checks that nothing is left.
func (f *fixture) finish(held []Ref[int]) {
	f.t.Helper()
	if err := f.Close(); errors.Is(err, ErrInUse) != (len(held) > 0) {
		f.t.Errorf("Close with %d references gave %v", len(held), err)
	}
	for _, ref := range held {
		f.ok(f.Release(ref))
	}
	if s := f.Stats(); len(f.registered) != 0 || s.Entries != 0 || s.Bytes != 0 || s.Refs != 0 {
		f.t.Errorf("%d registrations and %+v remain", len(f.registered), s)
	}
}

func TestRandomOperationsAgreeWithTheModel(t *testing.T) {
	for seed := range uint64(18) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f := newFixture(t, []int{0, 3, 30}[seed%3], []int64{0, 50, 500}[seed/3%3])
			d := newDriver(f, seed, true)
			for i := 0; i < 1000 && !t.Failed(); i++ {
				if err := d.step(); err != nil {
					t.Fatalf("step %d: %v", i, err)
				}
				f.wantAgreement(d)
				f.audit()
			}
			f.finish(d.held)
		})
	}
}

// With no limits and with memory of its own, each goroutine can predict every
// result, although all of them share the trees, the list and the ticket table.
func TestConcurrentOperationsAgreeWithTheModel(t *testing.T) {
	f := newFixture(t, 0, 0)
	var drivers []*driver
	var running sync.WaitGroup
	for seed := range uint64(6) {
		d := newDriver(f, seed, false)
		drivers = append(drivers, d)
		running.Go(func() {
			for i := range 3000 {
				if err := d.step(); err != nil {
					t.Errorf("seed %d, step %d: %v", seed, i, err)
					return
				}
				if i%200 == 0 {
					f.audit()
				}
			}
		})
	}
	running.Wait()
	f.wantAgreement(drivers...)
	var held []Ref[int]
	for _, d := range drivers {
		held = append(held, d.held...)
	}
	f.finish(held)
}

// Here the goroutines evict, delete and invalidate one another's entries, so
// results cannot be predicted, but the callbacks' record still says what is live.
func TestTotalsEqualTheLiveEntriesUnderContention(t *testing.T) {
	f := newFixture(t, 16, 300)
	checkHeld := func(ref Ref[int]) {
		f.mu.Lock()
		defer f.mu.Unlock()
		var live usage
		for _, mem := range f.registered {
			live = live.plus(mem)
		}
		if _, ok := f.registered[ref.Handle()]; !ok || live != f.live {
			t.Errorf("held handle registered: %t; live entries %v, recorded as %v", ok, live, f.live)
		}
	}
	var running sync.WaitGroup
	for seed := range uint64(6) {
		running.Go(func() {
			random := rand.New(rand.NewPCG(seed, 1))
			for i := 0; i < 2000 && !t.Failed(); i++ {
				r := randomRequest(random)
				mem := f.mem[r.start:r.end]
				ref, err := f.acquireAs(random.IntN(50) == 0)(mem, r.access)
				switch random.IntN(20) {
				case 0:
					err = errors.Join(err, f.Delete(ref))
				case 1:
					f.Invalidate(mem)
				case 2:
					f.audit()
				}
				checkHeld(ref)
				if err := errors.Join(err, f.Release(ref)); err != nil {
					t.Errorf("seed %d, step %d: %v", seed, i, err)
				}
			}
		})
	}
	running.Wait()
	if s := f.Stats(); s.Hits+s.Misses != 6*2000 || s.Hits == 0 || s.Evictions == 0 {
		t.Errorf("12000 lookups under tight limits gave %+v", s)
	}
	f.finish(nil)
}
