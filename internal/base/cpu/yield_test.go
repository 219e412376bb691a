package cpu

import (
	"testing"
	"time"

	"github.com/weft/weft/internal/base/clock"
)

// afterYields returns a policy that has seen yields of one length, with no time between them.
func afterYields(away time.Duration, crowd int) (p YieldPolicy, now clock.Time) {
	for now = 1; now < clock.Time(20*away); now += clock.Time(away) {
		p.Returned(now, now+clock.Time(away), crowd)
	}
	return p, now
}

func TestALongYieldStopsTheYieldsUnlessACrowdExplainsIt(t *testing.T) {
	for crowd, want := range map[int]bool{0: true, 4: true, 16: false} {
		if p, now := afterYields(3*time.Millisecond, crowd); p.Suspended(now) != want {
			t.Errorf("with %d ranks to a processor, suspended is %v", crowd, !want)
		}
	}
}

func TestYieldsStopBrieflyAfterAPhaseOfComputingAndLongBesideEndlessComputing(t *testing.T) {
	const slice = clock.Time(3 * time.Millisecond)
	var p YieldPolicy
	now := clock.Time(time.Second)
	stopped := func() time.Duration {
		p.Returned(now, now, 0) // the computing thread may be elsewhere just then
		for ; !p.Suspended(now); now += slice {
			p.Returned(now, now+slice, 0)
		}
		length := p.suspended.Sub(now)
		now = p.suspended
		return length
	}
	first, last := stopped(), time.Duration(0)
	for range 3 {
		last = stopped()
	}
	now += clock.Time(time.Second)
	if again := stopped(); first != minSuspendTime || last != maxSuspendTime || again != minSuspendTime {
		t.Errorf("they stop for %v, then %v, and after a pause for %v", first, last, again)
	}
}

func TestARoundIsMadeOfTurnsAndNotOfAComputingThreadsSlices(t *testing.T) {
	for away, want := range map[time.Duration]time.Duration{300 * time.Microsecond: 300 * time.Microsecond, 3 * time.Millisecond: 0} {
		if p, _ := afterYields(away, 4); p.Round() != want {
			t.Errorf("after yields of %v a round takes %v", away, p.Round())
		}
	}
}

func TestYieldsResumeWhenWaitsBecomeFarShorterAndNotWhileTheyStayAlike(t *testing.T) {
	const slice, long, short = clock.Time(3 * time.Millisecond), 5 * time.Millisecond, 100 * time.Microsecond
	var p YieldPolicy
	now := clock.Time(time.Second)
	stopped := func(betweenSleeps time.Duration) time.Duration {
		for ; !p.Suspended(now); now += slice {
			p.Returned(now, now+slice, 0)
		}
		began := now
		for p.Suspended(now) {
			now += clock.Time(betweenSleeps)
			p.Slept(now)
		}
		return now.Sub(began)
	}
	for range 4 {
		stopped(long)
	}
	steady, changed, steadyAgain := stopped(long), stopped(short), stopped(short)
	if steady != maxSuspendTime || changed != burstSleeps*short || steadyAgain != maxSuspendTime {
		t.Errorf("they stop for %v, then for %v as the waits shorten, and then for %v", steady, changed, steadyAgain)
	}
}
