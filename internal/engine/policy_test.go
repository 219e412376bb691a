package engine

import (
	"testing"
	"time"

	"github.com/weft/weft/internal/base/clock"
)

func TestSpinLimitFollowsTheGapsInTheTraffic(t *testing.T) {
	l := spinLimit{maxSpinTime}
	for range 4 {
		l.learn(2 * maxSpinTime)
	}
	if l.Duration != minSpinTime {
		t.Errorf("a server whose requests are rare spins for %v", l.Duration)
	}
	const phase = 500 * time.Microsecond
	for range 10 {
		l.learn(phase)
	}
	if l.Duration <= phase || l.Duration > maxSpinTime {
		t.Errorf("a solver whose phases last %v spins for %v", phase, l.Duration)
	}
}

// longShare returns the share of many turns that are long, if each short one lasts so long
// and each long one has so many waits.
func longShare(short time.Duration, waits uint) float64 {
	const turns = 1 << 18
	var policy turnPolicy
	var now clock.Time
	long := 0
	for range turns {
		policy.begin(now, 0)
		if policy.credit > 0 {
			now, long = now+clock.Time(turnTime), long+1
			policy.judge(waits)
		} else {
			now += clock.Time(short)
		}
	}
	return float64(long) / turns
}

func TestTurnsAreLongOnlyWhereThatPays(t *testing.T) {
	if share := longShare(time.Microsecond, payingWaits); share < 0.99 {
		t.Errorf("%v of the turns are long where they pay", share)
	}
	if share := longShare(time.Microsecond, 1); share == 0 || share > 0.001 {
		t.Errorf("%v of the turns are long where they do not pay", share)
	}
	if share := longShare(2*quickTime, payingWaits); share != 0 {
		t.Errorf("%v of the turns are long where callers seldom change", share)
	}
}
