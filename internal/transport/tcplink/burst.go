package tcplink

import (
	"time"

	"github.com/weft/weft/internal/base/clock"
)

// A burst is a run of mergeable frames with no poll and no gap between them. One write for
// several costs little more than one for each.
//
// The first frames are written at once, so that a lone one is not delayed, and the rest
// wait until there are enough or they are old. But where bursts keep having several frames
// and the caller waits straight afterwards, which sends them, even the first is held.
type burst struct {
	frames, lastFrames int
	poll               uint64     // the mesh's count of polls when it began
	since              clock.Time // of its last write, or of the oldest frame that waits

	heldAt   clock.Time // of the newest frame, if none has been written
	streak   uint       // bursts of several frames in a row
	distrust uint       // grows each time that holding a burst delays it
}

const (
	burstGap  = 5 * time.Microsecond
	mergeTime = 50 * time.Microsecond
	longBurst = 8 // after a burst this long, only one frame of the next goes alone

	// Bursts are held after a streak of this length, doubled for each step of distrust.
	minStreak   = 8
	maxDistrust = 10
	trustStreak = 256 // undoes one step
)

// add counts a frame, and reports whether it is to wait. Alone says that no other does.
func (b *burst) add(now clock.Time, poll uint64, alone bool) (waits bool) {
	if alone && (b.poll != poll || now.Sub(b.since) > burstGap) {
		b.streak++
		if b.frames < 2 {
			b.streak = 0
		}
		b.lastFrames, b.frames, b.poll = b.frames, 0, poll
	}
	b.frames++
	if alone {
		b.since = now
	}
	if b.heldAt != 0 || b.frames == 1 && b.streak >= minStreak<<b.distrust {
		b.heldAt = now
	} else if b.frames == 1 || b.frames == 2 && b.lastFrames < longBurst {
		return false
	}
	return now.Sub(b.since) <= mergeTime
}

// release learns from the first write of a burst that was held.
func (b *burst) release(now clock.Time) {
	if now.Sub(b.heldAt) > mergeTime/2 {
		b.streak, b.distrust = 0, min(b.distrust+2, maxDistrust)
	} else if b.distrust > 0 && (b.streak+1)%trustStreak == 0 {
		b.distrust--
	}
	b.heldAt = 0
}
