package rma

import (
	"sync/atomic"
	"time"

	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/elem"
)

// An UpdateLock is one rank's handle on the words that keep updates of some shared memory
// atomic for each element. Any number of updaters share it, and use the processor's atomics.
// One that holds it alone may combine whole vectors with plain loads and stores.
//
// Whoever holds it may be stopped or killed, so no method waits for more than a moment. An
// updater that cannot have it alone shares it instead. One that cannot share it leaves its update
// to the memory's owner, which keeps that until the holder tells it of the release.
//
// The methods do not need the engine's lock. updatelock.pml is a model of them.
type UpdateLock struct {
	words  *updateWords
	own    *atomic.Uint32 // the count that this rank's sharers change
	counts []sharerCount
}

const lineBytes = 64

// updateWords are only read while all updates are short, so every processor keeps their line.
type updateWords struct {
	state   atomic.Uint32
	waiting atomic.Uint32 // updaters that spin until it is not held alone
	_       [lineBytes - 8]byte
}

// The bits of the state.
const (
	aloneBit = 1 << iota
	// postponedBit is set by the owner while it keeps updates. Nobody else then takes the
	// lock alone, and whoever has done so tells the owner of the release.
	postponedBit
)

// A sharerCount has a line to itself, so that short updates by different ranks do not contend.
type sharerCount struct {
	atomic.Uint32
	_ [lineBytes - 4]byte
}

// maxSharerCounts bounds the lock's size. Further ranks use the same counts again.
const maxSharerCounts = 64

// UpdateLockBytes returns the room that the lock of so many ranks takes.
func UpdateLockBytes(ranks int) int { return (1 + min(ranks, maxSharerCounts)) * lineBytes }

// NewUpdateLock returns a handle on the lock in mem, which starts a cache line and began
// as zeros. Ranks that give different places do not slow each other.
func NewUpdateLock(mem []byte, ranks, place int) UpdateLock {
	counts := elem.As[sharerCount](mem[lineBytes:UpdateLockBytes(ranks)])
	return UpdateLock{&elem.As[updateWords](mem)[0], &counts[place%len(counts)].Uint32, counts}
}

// TryShare shares the lock unless it is held alone. Unshare follows if it reports true.
//
// A sharer counts itself and then reads the state, and one that wants the lock alone sets the
// state and then reads the counts, so at least one of the two sees the other.
func (l *UpdateLock) TryShare() bool {
	l.own.Add(1)
	if l.words.state.Load()&aloneBit == 0 {
		return true
	}
	l.Unshare()
	return false
}

// Share is TryShare that waits a moment.
func (l *UpdateLock) Share() bool { return l.TryShare() || l.await(l.TryShare) }

// Unshare undoes TryShare or Share.
func (l *UpdateLock) Unshare() { l.own.Add(^uint32(0)) }

// VectorElements is the length from which an update repays holding the lock alone.
const VectorElements = 64

const (
	// holderTime is how long an updater waits for one that holds the lock alone, which
	// takes a few microseconds if it is running.
	holderTime = 100 * time.Microsecond
	// sharerTime is the longest wait for sharers to leave. A shorter update waits only as
	// long as it would take without them leaving, at atomicTime for each element.
	sharerTime = 10 * time.Microsecond
	atomicTime = 4 * time.Nanosecond
	// turnTime is how long a long update lets those that are waiting go first.
	turnTime = 2 * time.Microsecond
)

// A Hold is one use of an UpdateLock.
type Hold struct {
	Alone bool
	tell  bool // it was alone for a moment, and the owner postponed an update meanwhile
}

// Take takes the lock for an update of so many elements: alone if that pays and is possible,
// and otherwise shared. It reports false if another has held it alone for too long.
func (l *UpdateLock) Take(elements int) (Hold, bool) { return l.take(elements, aloneBit|postponedBit) }

// TryTake is Take for an update of vectors, which waits for no holder and passes nobody who does.
func (l *UpdateLock) TryTake(elements int) (Hold, bool) {
	if l.words.waiting.Load() != 0 {
		return Hold{}, false
	}
	return l.try(elements, aloneBit|postponedBit)
}

// takeAsOwner is Take for the owner's handlers, which postponed updates do not hold back.
func (l *UpdateLock) takeAsOwner(elements int) (Hold, bool) { return l.take(elements, aloneBit) }

func (l *UpdateLock) take(elements int, conflicts uint32) (h Hold, ok bool) {
	if elements < VectorElements {
		return Hold{}, l.Share()
	}
	if waiting := &l.words.waiting; waiting.Load() != 0 {
		spin(turnTime, func() bool { return waiting.Load() == 0 })
	}
	try := func() bool {
		h, ok = l.try(elements, conflicts)
		return ok
	}
	ok = try() || l.await(try)
	return h, ok
}

// await calls try whenever the lock is not held alone, until that succeeds or time is up.
func (l *UpdateLock) await(try func() bool) bool {
	l.words.waiting.Add(1)
	defer l.words.waiting.Add(^uint32(0))
	return spin(holderTime, func() bool { return l.words.state.Load()&aloneBit == 0 && try() })
}

func (l *UpdateLock) try(elements int, conflicts uint32) (Hold, bool) {
	state := l.words.state.Load()
	if state&conflicts != 0 {
		return Hold{}, l.TryShare()
	}
	if !l.words.state.CompareAndSwap(state, state|aloneBit) {
		return Hold{}, false
	}
	// One that is counted after its count was seen as zero finds the bit, and does not stay.
	rest := l.counts
	left := func() bool {
		for len(rest) > 0 && rest[0].Load() == 0 {
			rest = rest[1:]
		}
		return len(rest) == 0
	}
	if left() || spin(min(time.Duration(elements)*atomicTime, sharerTime), left) {
		return Hold{Alone: true}, true
	}
	l.own.Add(1)
	return Hold{tell: l.Release(Hold{Alone: true})}, true
}

// Release undoes Take, and reports whether the owner has postponed updates and must be told.
func (l *UpdateLock) Release(h Hold) (tell bool) {
	if h.Alone {
		return l.words.state.And(^uint32(aloneBit))&postponedBit != 0
	}
	l.Unshare()
	return h.tell
}

// SetPostponed is for the owner, which has postponed an update. It reports whether the
// lock is still held alone. If not, no word of a release will come.
func (l *UpdateLock) SetPostponed() bool { return l.words.state.Or(postponedBit)&aloneBit != 0 }

// ClearPostponed is for the owner, which has no postponed update left.
func (l *UpdateLock) ClearPostponed() { l.words.state.And(^uint32(postponedBit)) }

// spin waits for at most limit until done, and reports whether that came. It counts its
// looks too, since a test's clock may stand still.
func spin(limit time.Duration, done func() bool) bool {
	const fastestLook = 10 * time.Nanosecond
	for began, looks := clock.Now(), limit/fastestLook; !done(); looks-- {
		if looks == 0 || clock.Now().Sub(began) > limit {
			return false
		}
	}
	return true
}
