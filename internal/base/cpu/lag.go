package cpu

import (
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/weft/weft/internal/base/clock"
)

// A process's lag is how long its goroutines' queueing for processors could delay an exchange
// with another process. That may have to queue so many times.
const turnsPerExchange = 10

// MaxLag returns the lag that there is if all the goroutines that are queued compute.
func MaxLag() time.Duration {
	const timeSlice = 20 * time.Millisecond // at most, until Go preempts it
	runnable := [1]metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(runnable[:])
	return time.Duration(runnable[0].Value.Uint64()) / time.Duration(runtime.GOMAXPROCS(0)) * timeSlice * turnsPerExchange
}

// A LagMeter finds the lag by sending a goroutine through the queue. Its zero value is ready for use.
type LagMeter struct{ queuedAt, lag atomic.Int64 }

// Sample starts such a goroutine, unless the last is still queued. That shows no bound, so once
// it is clearly no passing burst, the lag is taken to be MaxLag.
func (m *LagMeter) Sample(start func(func())) {
	const burstTime = 500 * time.Millisecond
	now := clock.Now()
	if queuedAt := clock.Time(m.queuedAt.Load()); queuedAt != 0 {
		lag := now.Sub(queuedAt) * turnsPerExchange
		if now.Sub(queuedAt) > burstTime {
			lag = max(lag, MaxLag())
		}
		m.lag.Store(int64(lag))
	} else if m.queuedAt.CompareAndSwap(0, int64(now)) {
		start(func() {
			runtime.Gosched() // a new goroutine runs ahead of the queue
			m.lag.Store(int64(clock.Now().Sub(now) * turnsPerExchange))
			m.queuedAt.Store(0)
		})
	}
}

// Lag returns the latest finding.
func (m *LagMeter) Lag() time.Duration { return time.Duration(m.lag.Load()) }
