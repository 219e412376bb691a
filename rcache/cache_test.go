package rcache

import (
	"runtime"
	"strings"
	"sync"
	"testing"
	"weak"
)

func TestHitNeedsOneEntryWithTheWholeRangeAndTheRights(t *testing.T) {
	f := newFixture(t, 0, 0)
	f.use(10, 20)
	f.use(20, 30)
	f.must(f.Acquire(f.mem[40:50], read|write))

	f.wantFound(10, 20, read, 1)
	f.wantFound(19, 20, 0, 1)
	f.wantFound(20, 21, read, 2)
	f.wantFound(41, 49, write, 3)
	f.wantFound(9, 20, read, 0)
	f.wantFound(20, 31, read, 0)
	f.wantFound(19, 21, read, 0)
	f.wantFound(15, 15, read, 0)
	f.wantFound(10, 20, read|write, 0)
	if got := f.hold(12, 14).Bytes(); !sameRange(got, f.mem[10:20]) || cap(got) != 10 {
		t.Errorf("Bytes has length %d and capacity %d, and is not the entry's range", len(got), cap(got))
	}
}

func TestEmptyRangeIsServedUncached(t *testing.T) {
	f := newFixture(t, 1, 0)
	f.use(0, 10)
	f.use(5, 5)
	f.ok(f.Release(f.must(f.AcquirePersistent(nil, read))))
	if n := f.Invalidate(f.mem[5:5]); n != 0 {
		t.Errorf("an empty range invalidated %d entries", n)
	}
	f.wantDeregistered(2, 3)
}

func TestBufferUsedByManyAtOnceRegistersOnce(t *testing.T) {
	f := newFixture(t, 0, 0)
	var users sync.WaitGroup
	for range 8 {
		users.Go(func() {
			for range 100 {
				ref, _ := f.Acquire(f.mem, read)
				if err := f.Release(ref); err != nil {
					t.Error(err)
				}
			}
		})
	}
	users.Wait()
	want := Stats{Entries: 1, Bytes: 1024, CachedEntries: 1, CachedBytes: 1024, Hits: 799, Misses: 1}
	if got := f.Stats(); got != want || f.attempts != 1 {
		t.Errorf("%d registrations and %+v, want 1 and %+v", f.attempts, got, want)
	}
}

func TestReferenceThatIsNotHeldChangesNothing(t *testing.T) {
	f := newFixture(t, 0, 0)
	released := f.hold(0, 10)
	f.ok(f.Release(released))
	held := f.hold(0, 10) // the same entry, and the same slot of the ticket table
	other := newFixture(t, 0, 0)
	other.use(0, 10)
	before := f.Stats()
	for _, ref := range []Ref[int]{released, other.hold(0, 10), {}} {
		f.wantError(f.Release(ref), ErrNotHeld)
		f.wantError(f.Delete(ref), ErrNotHeld)
	}
	if after := f.Stats(); after != before {
		t.Errorf("%+v became %+v", before, after)
	}
	f.ok(f.Release(held))
}

func TestDeleteRemovesOneEntryAtItsLastRelease(t *testing.T) {
	f := newFixture(t, 0, 0)
	first, second := f.hold(0, 10), f.hold(0, 10)
	f.must(f.insert(f.mem[0:10], read))
	f.ok(f.Delete(first))
	f.ok(f.Delete(second))
	f.wantFound(0, 10, read, 2)
	f.ok(f.Release(first))
	f.wantDeregistered()
	f.ok(f.Release(second))
	f.wantDeregistered(1)
}

func TestLeastRecentlyUsedIdleEntryGoesFirst(t *testing.T) {
	for name, f := range map[string]*fixture{"entries": newFixture(t, 4, 0), "bytes": newFixture(t, 0, 40)} {
		f.hold(0, 10)
		f.use(10, 20)
		f.use(20, 30)
		f.use(30, 40)
		f.wantFound(10, 20, read, 2)
		f.use(40, 50)
		f.use(50, 60)
		f.use(60, 70)
		f.wantDeregistered(3, 4, 2)
		if got := f.Stats().Evictions; got != 3 {
			t.Errorf("limit on %s: %d evictions, want 3", name, got)
		}
	}
}

func TestRangeThatCannotFitIsUncachedAndEvictsNothing(t *testing.T) {
	f := newFixture(t, 0, 100)
	f.hold(0, 50)
	f.use(50, 60)
	large := f.hold(100, 151)
	f.wantFound(100, 151, read, 0)
	f.wantDeregistered()
	f.ok(f.Release(large))
	f.wantDeregistered(3)
}

func TestPersistentEntriesAreNeverEvicted(t *testing.T) {
	f := newFixture(t, 1, 0)
	f.use(0, 10)
	f.ok(f.Release(f.must(f.AcquirePersistent(f.mem[0:10], read))))
	f.ok(f.Release(f.must(f.AcquirePersistent(f.mem[10:20], read))))
	f.use(10, 20) // an ordinary use must not undo it
	f.refusals = 1
	f.use(20, 30)
	f.wantDeregistered(3)
	f.wantFound(0, 10, read, 1)
	f.wantFound(10, 20, read, 2)
}

func TestFailedRegistrationIsRetriedOnceAfterEviction(t *testing.T) {
	f := newFixture(t, 0, 0)
	f.config.Register = func(mem []byte, access Access) (int, error) {
		if len(f.registered) == 2 {
			f.refusals = 1
		}
		return f.register(mem, access)
	}
	f.hold(0, 10)
	f.use(10, 20)
	f.hold(20, 30)
	f.wantDeregistered(2)

	f.attempts = 0
	ref, err := f.Acquire(f.mem[30:40], read)
	f.wantError(err, errRefused)
	if s := f.Stats(); !ref.IsZero() || ref.Bytes() != nil || f.attempts != 2 || s.Refs != 2 || s.Entries != 2 {
		t.Errorf("after %d attempts: handle %d and %+v", f.attempts, ref.Handle(), s)
	}
}

func TestInvalidateHidesEveryOverlappingEntryAtOnce(t *testing.T) {
	f := newFixture(t, 0, 0)
	f.use(0, 10)
	f.use(20, 30)
	held := f.hold(5, 11)
	f.ok(f.Release(f.must(f.AcquirePersistent(f.mem[19:25], write))))
	if n := f.Invalidate(f.mem[10:20]); n != 2 {
		t.Errorf("invalidated %d entries, want 2", n)
	}
	f.wantFound(0, 10, read, 1)
	f.wantFound(20, 30, read, 2)
	f.wantFound(5, 11, read, 0)
	f.wantFound(19, 25, write, 0)
	f.wantDeregistered(4)
	f.ok(f.Release(held))
	f.wantDeregistered(4, 3)
}

func TestCloseDeregistersIdleEntriesAndReportsTheRest(t *testing.T) {
	f := newFixture(t, 0, 0)
	f.ok(f.Release(f.must(f.AcquirePersistent(f.mem[0:10], read))))
	held, deleted := f.hold(10, 20), f.hold(20, 25)
	f.ok(f.Delete(deleted))
	err := f.Close()
	f.wantError(err, ErrInUse)
	if err != nil && !strings.Contains(err.Error(), "2, of 15 bytes") {
		t.Errorf("%q does not count the entries in use", err)
	}
	f.wantDeregistered(1)

	f.wantFound(10, 20, read, 0)
	_, err = f.Acquire(f.mem, read)
	f.wantError(err, ErrClosed)
	_, err = f.AcquirePersistent(f.mem, read)
	f.wantError(err, ErrClosed)
	_, err = f.Insert(f.mem, read, 99)
	f.wantError(err, ErrClosed)
	f.wantError(f.Close(), ErrClosed)

	f.ok(f.Release(held))
	f.ok(f.Release(deleted))
	f.wantDeregistered(1, 2, 3)
}

func TestEntryKeepsItsMemoryAliveUntilDeregistered(t *testing.T) {
	c := New(Config[int]{})
	mem := make([]byte, 4096)
	watch := weak.Make(&mem[0])
	ref, _ := c.Acquire(mem, read)
	if err := c.Release(ref); err != nil {
		t.Fatal(err)
	}
	runtime.GC()
	if watch.Value() == nil {
		t.Error("the memory of an idle entry was collected")
	}
	if err := c.Close(); err != nil {
		t.Fatal(err)
	}
	runtime.GC()
	if watch.Value() != nil {
		t.Error("the cache still holds memory that it has deregistered")
	}
	runtime.KeepAlive(c)
}

func TestLocalArrayIsStillFoundAfterTheStackMoves(t *testing.T) {
	c := New(Config[int]{})
	var acquired, inserted [64]byte
	_, _ = c.Acquire(acquired[:], read)
	_, _ = c.Insert(inserted[:], read, 1)
	growStack(1000)
	for i, mem := range [][]byte{acquired[:], inserted[:]} {
		if _, hit := c.Find(mem, read); !hit {
			t.Errorf("array %d has moved", i)
		}
	}
}

//go:noinline
func growStack(depth int) byte {
	var frame [1024]byte
	if depth > 0 {
		frame[depth] = growStack(depth - 1)
	}
	return frame[depth/2]
}
