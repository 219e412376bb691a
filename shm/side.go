package shm

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/base/cpu"
)

const (
	// spinTime is about what it takes the other end to wake and answer.
	spinTime = 60 * time.Microsecond
	// From goschedTime on, other goroutines may run between looks. A quicker answer
	// needs none of them.
	goschedTime  = 3 * time.Microsecond
	looksPerTick = 32

	// After a spin in vain, a side sleeps at once for twice as many waits as last
	// time, up to this many.
	maxRests = 64
)

// spinner is set while a goroutine spins. One in the process is enough, whatever
// the number of connections: more would take the processors from those with work.
var spinner atomic.Bool

// A side is the reading or the writing half of a connection.
type side struct {
	flags *directionFlags
	body  []byte
	wake  chan struct{}

	// A stream's calls use these. Those of a MessageConn have contexts instead.
	mu       sync.Mutex // held by the one call that uses the ring
	deadline deadline

	yields         cpu.YieldPolicy
	rests, resting int
}

// wakeLocal makes a sleeping call look again.
func (s *side) wakeLocal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// await returns when ready may have become true, or done is closed. One call at a time
// may be in it.
func (s *side) await(asleep *atomic.Uint32, done <-chan struct{}, ready func() bool) {
	if s.resting > 0 {
		s.resting--
	} else if spinner.CompareAndSwap(false, true) {
		found := s.spin(ready)
		spinner.Store(false)
		if found {
			s.rests = 0
			return
		}
		s.resting, s.rests = s.rests, min(2*s.rests+1, maxRests)
	}
	asleep.Store(1)
	if !ready() {
		select {
		case <-s.wake:
		case <-done:
		}
	}
	asleep.Store(0)
}

func (s *side) spin(ready func() bool) bool {
	var began, yielded clock.Time
	for {
		for range looksPerTick {
			if ready() {
				return true
			}
		}
		switch now := clock.Now(); {
		case began == 0:
			began, yielded = now, now
		case now.Sub(began) > spinTime:
			return false
		case now.Sub(yielded) > cpu.YieldInterval && !s.yields.Suspended(now):
			cpu.Yield()
			yielded = clock.Now()
			s.yields.Returned(now, yielded, 0)
		case now.Sub(began) > goschedTime:
			runtime.Gosched()
		}
	}
}

// deadline is a time after which calls fail. Checking it is one load.
type deadline struct {
	passed atomic.Bool

	mu    sync.Mutex
	timer *time.Timer
}

func (d *deadline) err() error {
	if d.passed.Load() {
		return os.ErrDeadlineExceeded
	}
	return nil
}

func (d *deadline) set(t time.Time, wakeLocal func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timer != nil {
		d.timer.Stop()
		d.timer = nil
	}
	left := time.Until(t)
	d.passed.Store(!t.IsZero() && left <= 0)
	switch {
	case t.IsZero():
	case left <= 0:
		wakeLocal()
	default:
		var timer *time.Timer
		timer = time.AfterFunc(left, func() {
			d.mu.Lock()
			defer d.mu.Unlock()
			if d.timer == timer { // or else it was replaced as it fired
				d.passed.Store(true)
				wakeLocal()
			}
		})
		d.timer = timer
	}
}
