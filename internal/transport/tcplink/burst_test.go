package tcplink

import (
	"strings"
	"testing"
	"time"

	"github.com/weft/weft/internal/base/clock"
)

// A sender uses a burst as a link does, by a clock of its own.
type sender struct {
	burst
	now      clock.Time
	polls    uint64
	buffered bool
}

func (s *sender) pass(d time.Duration) { s.now += clock.Time(d) }

func (s *sender) write() {
	if s.heldAt != 0 {
		s.release(s.now)
	}
	s.buffered = false
}

// send adds n frames, each after a gap. It returns a W for each that causes a
// write, and a dot for each that waits.
func (s *sender) send(n int, gap time.Duration) (fates string) {
	for range n {
		s.pass(gap)
		s.buffered = s.add(s.now, s.polls, !s.buffered)
		if s.buffered {
			fates += "."
			continue
		}
		fates += "W"
		s.write()
		s.since = s.now
	}
	return fates
}

// step sends n frames in quick succession, and waits after a delay.
func (s *sender) step(n int, delay time.Duration) string {
	fates := s.send(n, time.Microsecond)
	s.pass(delay)
	s.write()
	s.polls++
	return fates
}

// streakUntilHeld counts the steps of two frames before the first that is held. Each
// waits after the given delay.
func (s *sender) streakUntilHeld(delay time.Duration) (steps int) {
	for steps <= minStreak<<maxDistrust && s.step(2, delay) != ".." {
		steps++
	}
	return steps
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestLoneFramesAreWrittenAtOnce(t *testing.T) {
	var s sender
	for range 4 * minStreak {
		want(t, "a frame between polls", s.step(1, 0), "W")
	}
	want(t, "frames far apart", s.send(4*minStreak, burstGap+1), strings.Repeat("W", 4*minStreak))
}

func TestLaterFramesOfABurstWaitUntilTheOldestIsOld(t *testing.T) {
	var s sender
	want(t, "a first burst", s.step(longBurst-1, 0), "WW"+strings.Repeat(".", longBurst-3))
	want(t, "after a short one", s.step(longBurst, 0), "WW"+strings.Repeat(".", longBurst-2))
	want(t, "after a long one", s.send(3, time.Microsecond), "W..")
	want(t, "as they age", s.send(2, mergeTime/2), ".W")
}

func TestBurstsAreHeldWholeAfterAStreakThatALoneFrameEnds(t *testing.T) {
	var s sender
	want(t, "the first streak", s.streakUntilHeld(0), minStreak)
	want(t, "a held burst", s.step(3, mergeTime/2), "...")
	want(t, "a lone frame, which looks like a first", s.step(1, 0), ".")
	want(t, "the next streak", s.streakUntilHeld(0), minStreak)
	want(t, "a held burst that ages", s.send(3, mergeTime/2+1), "..W")
}

func TestLateReleaseEndsHoldingAndLengthensTheNextStreakUpToALimit(t *testing.T) {
	var s sender
	s.streakUntilHeld(mergeTime)
	for late := 1; late <= maxDistrust; late++ {
		// The burst that was delayed is the first of the new streak.
		want(t, "the next streak", 1+s.streakUntilHeld(mergeTime), minStreak<<min(2*late, maxDistrust))
	}
}

func TestPromptReleasesShortenTheStreakAgain(t *testing.T) {
	var s sender
	s.streakUntilHeld(mergeTime)
	for _, streak := range []int{2 * minStreak, minStreak, minStreak} {
		s.streakUntilHeld(0)
		for range trustStreak {
			s.step(2, 0)
		}
		s.step(1, 0)
		want(t, "the streak", s.streakUntilHeld(0), streak)
	}
}
