package engine

import (
	"context"
	"runtime"
	"time"

	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/base/cpu"
)

// Spin says whether a waiting caller may use a processor.
type Spin uint8

// The choices.
const (
	SpinAuto   Spin = iota // for as long as that has lately paid
	SpinNever              // it polls once, and sleeps
	SpinAlways             // it never sleeps for want of traffic
)

const (
	// The bounds of how long a waiter spins after the last traffic. A sleep costs some
	// 50 µs, which is a twentieth of the upper one.
	minSpinTime = 25 * time.Microsecond
	maxSpinTime = time.Millisecond
	// Ranks that take turns spin no less than this, since one that sleeps holds up many.
	inTurnsSpinTime = 250 * time.Microsecond
	// After a knock it spins less, since the answering thread may need this core.
	knockedSpinTime = 100 * time.Microsecond
	// And it sleeps soon while it does not yield the processor to others.
	unyieldingSpinTime = 50 * time.Microsecond

	// The time for which other ranks have the processor counts only this fraction as
	// spinning. It is not wasted, and sleeping after each of their turns would be.
	awayDiscount = 16

	// A yield to other goroutines wakes a thread, so the first comes only after this long,
	// unless such goroutines have lately sent while the poller waited. Then so many waits
	// begin with one.
	goschedTime = 50 * time.Microsecond
	earlyYields = 4

	// Reading the clock costs several looks at a ring, so it is done once a tick. A poll
	// that makes a system call counts as several.
	pollsPerTick = 16
	slowPoll     = 2

	// A poll looks at the rings so many times, which takes about a tenth of a microsecond.
	looksPerPoll = 32
	// And so many times between two looks at what a task waits for.
	looksPerAdvance = 4
)

const (
	// A rank whose waits are all short still yields the processor this often. Threads of
	// its own runtime may be queued behind it, and a collection lasts until they have run.
	busyYieldInterval = 200 * time.Microsecond
	// Two that keep their processors from other ranks yield sooner, or those would take them to be computing.
	pairTime        = 80 * time.Microsecond
	watchesPerClock = 32
)

// A spinLimit is how long to spin after the last traffic. It grows with each gap in the
// traffic that the longest spin would have bridged, and falls faster with each other one.
// So it is high in a solver, whose gaps are alike, and low in a server with random ones.
type spinLimit struct{ time.Duration }

func (l *spinLimit) learn(gap time.Duration) {
	switch {
	case gap > maxSpinTime:
		l.Duration = max(l.Duration/4, minSpinTime)
	case gap > l.Duration/2:
		l.Duration = min(l.Duration*3/2, maxSpinTime)
	}
}

// spinning is what a rank has learned about how to spin.
type spinning struct {
	spinLimit   spinLimit
	yields      cpu.YieldPolicy
	earlyYields int  // waits that are yet to begin by yielding to other goroutines
	ticksAlways bool // every poll that finds nothing is followed by a tick

	waitsBriefly bool // a wait may begin with a brief one
	takesTurns   bool // and that yields, since ranks outnumber processors
	dialogue     dialogue

	watches   uint // calls of mayWatch
	vainPolls uint
	yieldDue  bool
	yieldedAt clock.Time

	counted   int // sleeping neighbours
	countedAt clock.Time
}

// pace is a spinning waiter's sense of time.
type pace struct {
	now        clock.Time // as last read, or zero
	quietSince clock.Time // the last traffic
	gosched    time.Duration
	moved      bool // since the last tick
	knocked    bool
	inQuota    bool // the CPU quota has been found to allow a long spin
}

// spin polls until the wait is over, another caller should run, ctx ends, or it is time
// to sleep. It reports whether it is the last.
func (e *Engine) spin(ctx context.Context, w *wait) (idle bool) {
	if e.closed || e.poller == polling {
		return false
	}
	e.takeOver()
	if e.poller != vacant || e.othersDue() {
		e.poll(1)
		return false
	}
	e.poller = polling
	if e.yieldDue {
		e.yieldToSystem(clock.Now())
	}
	yieldNow := e.earlyYields > 0
	if yieldNow {
		e.earlyYields--
	}
	for work := 0; !w.over() && !e.closed && !idle && e.unparked == 0; work++ {
		moved, slow := e.poll(e.looks())
		if w.over() || e.othersDue() {
			break
		}
		w.moved = w.moved || moved
		if slow {
			work += slowPoll
		}
		switch {
		case yieldNow:
			yieldNow = false
			e.yieldToGoroutines()
		case work >= pollsPerTick || e.ticksAlways && !moved:
			work = 0
			if ctx.Err() != nil {
				e.vacate()
				return false
			}
			idle = !e.tick(w, moved)
		}
		if e.wanting.Load() > 0 {
			e.lend()
		}
	}
	e.vacate()
	return idle
}

// vacate gives up the poller's role. Those that have parked meanwhile rely on it, so
// the next Unlock must pass it on or ask for wake-ups.
func (e *Engine) vacate() { e.poller, e.chores = vacant, e.chores || e.topics.total > 0 }

// looks returns how long the next poll may watch the rings alone.
func (e *Engine) looks() int {
	if e.ticksAlways || e.earlyYields > 0 || e.dirty || e.network.isDue() {
		return 1
	}
	return looksPerPoll
}

// tick does a spinning waiter's chores, and reports whether to spin on. Moved says that
// the last poll found something.
func (e *Engine) tick(w *wait, moved bool) bool {
	now := clock.Now()
	if w.entry == nil && !w.forWork {
		e.waits.enter(w, now)
	}
	if w.moved {
		e.dialogue.answers++
	}
	if w.moved || w.quietSince == 0 {
		w.quietSince, w.knocked, w.gosched = now, false, goschedTime
	}
	w.now, w.moved = now, false
	e.checkTurn(now)
	if e.mu.hasMissed() {
		e.mu.clearMissed() // the next poll serves it
		e.woken = true
		e.endTurn() // it may have been the alarm
		e.markDirty()
	}
	if len(e.busy) > 0 {
		e.dirty = true // a link may find room as it knocks, and no event would tell of that again
		w.knocked = e.knock(now, false) || w.knocked
	}
	if !e.turn.long && e.alarmAt > now && e.alarmAt.Sub(now) < max(alarmMargin, 2*e.yields.Round()) {
		e.stopAlarm()
	}
	if moved {
		return true
	}
	quiet := now.Sub(w.quietSince)
	if !e.worthSpinning(w, quiet) {
		return false
	}
	if e.cfg.SharesProcess || quiet > w.gosched {
		w.gosched = 2 * max(quiet, goschedTime)
		e.yieldToGoroutines()
	}
	if e.yields.Suspended(now) {
		return e.cfg.Spin == SpinAlways || quiet < unyieldingSpinTime && !e.oversubscribed(now)
	}
	if spun := now.Sub(max(e.yieldedAt, w.quietSince)); spun > cpu.YieldInterval || e.yields.Contended() && !e.expectsAnswer(now, spun) {
		e.yieldToSystem(now)
		w.now = e.yieldedAt
		if away := w.now.Sub(now); e.yields.Contended() && away > cpu.YieldInterval {
			w.quietSince += clock.Time(away - away/awayDiscount)
		}
	}
	return true
}

func (e *Engine) worthSpinning(w *wait, quiet time.Duration) bool {
	limit := e.spinLimit.Duration
	if e.takesTurns {
		limit = max(limit, inTurnsSpinTime)
	}
	switch {
	case e.cfg.Spin == SpinNever:
		return false
	case quiet <= minSpinTime || e.cfg.Spin == SpinAlways && !w.background:
		return true
	case quiet > limit || w.background || e.cfg.SharesProcess || w.knocked && quiet > knockedSpinTime:
		return false
	}
	// Beyond a quota, the time that one rank spins is taken from those that compute.
	w.inQuota = w.inQuota || e.cfg.Processors.Quota.Processors == 0 || !e.cfg.Processors.OverQuota(e.sleepingNeighbours())
	return w.inQuota
}

// yieldToGoroutines lets those run that are queued on this thread, such as one that the
// program has just started to answer a request.
func (e *Engine) yieldToGoroutines() {
	sent := e.sent
	e.poller, e.chores = yielding, true
	e.mu.unlock()
	runtime.Gosched()
	e.Lock()
	e.poller = polling
	if !e.closed {
		e.takeOver()
	}
	if e.sent != sent {
		e.earlyYields = earlyYields
	}
}

// checkYieldDue has a rank that is kept busy yield in its next spin, if it is time.
func (e *Engine) checkYieldDue() {
	now := clock.Now()
	e.checkTurn(now)
	limit := busyYieldInterval
	if e.takesTurns {
		limit = pairTime
	}
	e.yieldDue = now.Sub(e.yieldedAt) > limit && !e.yields.Suspended(now)
}

// PolledInVain follows a Poll that has not finished what its caller tests for. That may be a loop,
// while the rank that it waits for wants the processor. The lock may be released meanwhile.
func (e *Engine) PolledInVain() {
	const vainPollsPerYield = 256 // where a yield may cost a time slice, or nobody seems to want one
	if !e.cfg.Processors.Oversubscribed(0) || e.closed || e.poller != vacant {
		return
	}
	e.vainPolls++
	if now := clock.Now(); e.vainPolls%vainPollsPerYield == 0 || e.yields.Contended() && !e.yields.Suspended(now) {
		e.yieldToSystem(now)
	}
}

// yieldToSystem lets other threads have the processor.
func (e *Engine) yieldToSystem(now clock.Time) {
	e.showRunning(false)
	e.mu.unlock()
	cpu.Yield()
	e.Lock()
	e.afterYield(now)
}

func (e *Engine) showRunning(runs bool) {
	if e.rings != nil && !e.closed {
		e.rings.ShowRunning(runs)
	}
}

// afterYield learns from a yield that began at the given time.
func (e *Engine) afterYield(now clock.Time) {
	e.showRunning(true)
	e.dialogue.endTurn()
	e.yieldedAt, e.yieldDue, e.network.skips = clock.Now(), false, 0
	oversubscribed := e.oversubscribed(e.yieldedAt)
	crowd := 0
	if oversubscribed {
		crowd = e.cfg.Processors.Crowd()
	}
	e.yields.Returned(now, e.yieldedAt, crowd)
	if oversubscribed && 1+e.neighbours-e.counted == e.cfg.Processors.Ranks { // all are seen to be awake
		e.yields.Spread(now, e.yieldedAt, &e.cfg.Processors)
	}
	e.setPace(oversubscribed)
}

// afterPark learns from a caller's waking. After an idle sleep it undoes the scheduler's move,
// by which a rank tends to join its waker and leave its cache behind.
func (e *Engine) afterPark(idle bool) {
	now := clock.Now()
	e.yields.Slept(now)
	if idle && e.takesTurns {
		e.yields.Spread(now, now, &e.cfg.Processors)
	}
}

// setPace adapts polling and locking to whether others want this processor.
func (e *Engine) setPace(oversubscribed bool) {
	contended := e.yields.Contended()
	spins := !e.cfg.SharesProcess && e.cfg.Spin != SpinNever
	e.ticksAlways = contended || !spins
	e.takesTurns = contended && spins && oversubscribed && e.rings != nil
	e.waitsBriefly = e.takesTurns || !e.ticksAlways
	if e.contended.Load() != contended {
		e.contended.Store(contended)
	}
}

// Oversubscribed reports whether the ranks that may be awake outnumber the processors.
func (e *Engine) Oversubscribed() bool { return e.oversubscribed(clock.Now()) }

// oversubscribed is that at a time that has been read already.
func (e *Engine) oversubscribed(now clock.Time) bool {
	const recountTime = 200 * time.Microsecond
	if !e.cfg.Processors.Oversubscribed(0) {
		return false
	}
	if now.Sub(e.countedAt) > recountTime {
		e.countedAt, e.counted = now, e.sleepingNeighbours()
	}
	return e.cfg.Processors.Oversubscribed(e.counted)
}

func (e *Engine) sleepingNeighbours() (n int) {
	if e.closed {
		return 0 // the meshes may have been unmapped while the lock was lent
	}
	for _, m := range e.cfg.Meshes {
		n += m.Sleeping()
	}
	return n
}
