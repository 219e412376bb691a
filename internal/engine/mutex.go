package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft/weft/internal/base/clock"
)

// A mutex is the engine's lock, together with the flag by which a wake-up that finds
// it taken leaves word. Both are in one word, so that taking and leaving an undisturbed
// engine are one instruction each, and are inlined. With a sync.Mutex each is a call,
// and those make a sixth of the time of a short message.
type mutex struct {
	state   atomic.Uint32
	parking sync.Mutex // lets one goroutine at a time park
	wakeup  chan bool  // wakes that one, and says whether it has been handed the lock
}

const (
	held     = 1 << iota
	missed   // a wake-up has found it held
	parked   // a goroutine waits on wakeup
	starving // and has for so long that it must be the next to hold it
)

// starvationTime is how long running goroutines may take the lock ahead of a parked one.
// Handing it over every time would leave it held while each new holder is scheduled.
const starvationTime = time.Millisecond

func (m *mutex) tryLock() bool {
	for {
		state := m.state.Load()
		if state&held != 0 {
			return false
		}
		if m.state.CompareAndSwap(state, state|held) {
			return true
		}
	}
}

// lock tries so many times, and then parks.
func (m *mutex) lock(spins int) {
	for range spins {
		if m.tryLock() {
			return
		}
	}
	began := clock.Now()
	m.parking.Lock()
	defer m.parking.Unlock()
	for !m.tryLock() {
		request := uint32(parked)
		if clock.Now().Sub(began) > starvationTime {
			request |= starving
		}
		if state := m.state.Load(); state&held != 0 && m.state.CompareAndSwap(state, state|request) && <-m.wakeup {
			return
		}
	}
}

func (m *mutex) unlock() {
	for {
		state := m.state.Load()
		next, handOver := state&missed, state&starving != 0
		if handOver {
			next |= held
		}
		if m.state.CompareAndSwap(state, next) {
			if state&parked != 0 {
				m.wakeup <- handOver
			}
			return
		}
	}
}

func (m *mutex) miss()           { m.state.Or(missed) }
func (m *mutex) hasMissed() bool { return m.state.Load()&missed != 0 }
func (m *mutex) clearMissed()    { m.state.And(^uint32(missed)) }
