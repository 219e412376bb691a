package engine

import (
	"runtime"
	"sync"
	"testing"
	"time"
)

// lockOnly returns an engine of which only the lock works.
func lockOnly(spins int) *Engine {
	e := &Engine{closed: true}
	e.contended.Store(spins == 1)
	e.mu.wakeup = make(chan bool, 1)
	return e
}

func TestLockExcludesCallersAndWakeUps(t *testing.T) {
	const goroutines, turns = 6, 2000
	for _, spins := range []int{1, lockSpins} {
		e, count := lockOnly(spins), 0
		var running sync.WaitGroup
		for range goroutines {
			running.Go(func() {
				for turn := range turns {
					e.Lock()
					before := count
					if turn%500 == 0 {
						time.Sleep(2 * starvationTime) // so that others starve
					} else if turn%8 == 0 {
						runtime.Gosched()
					}
					count = before + 1
					e.Unlock()
					e.wake(false)
				}
			})
		}
		running.Wait()
		if state := e.mu.state.Load(); count != goroutines*turns || state != 0 {
			t.Fatalf("with %d spins, counted %d of %d turns and left the state %04b", spins, count, goroutines*turns, state)
		}
	}
}

// overtake parks a goroutine on a held mutex, and takes the mutex back after every
// unlock until it no longer can. It returns once that goroutine holds it.
func overtake(t *testing.T, m *mutex) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that the parked one loses every race
	locked := make(chan struct{})
	go func() {
		m.lock(0)
		close(locked)
	}()
	for range 10 {
		for m.state.Load()&parked == 0 {
			runtime.Gosched()
		}
		time.Sleep(2 * starvationTime)
		m.unlock()
		if !m.tryLock() {
			<-locked
			return
		}
	}
	t.Fatal("a parked goroutine is overtaken every time")
}

func TestParkedGoroutineIsNotStarved(t *testing.T) {
	e := lockOnly(1)
	e.Lock()
	overtake(t, &e.mu)
	if e.mu.tryLock() {
		t.Fatal("the lock is free while the goroutine that was parked holds it")
	}
}

func TestMissedWakeUpSurvivesUntilItIsServed(t *testing.T) {
	e := lockOnly(1)
	e.Lock()
	e.wake(false)
	overtake(t, &e.mu)
	if !e.mu.hasMissed() {
		t.Fatal("the wake-up was lost as the lock changed hands")
	}
	e.Unlock()
	if e.mu.state.Load() != 0 {
		t.Fatalf("Release left the state %04b, and so did not serve the wake-up", e.mu.state.Load())
	}
}
