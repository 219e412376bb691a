package clock

import (
	"slices"
	"testing"
	"time"
)

// The scheduler lengthens a few steps, and wine shortens a few of a coarse clock's.
func TestTheClockStepsByFarLessThanAMillisecond(t *testing.T) {
	steps := make([]time.Duration, 101)
	for i := range steps {
		before := Now()
		after := Now()
		for after == before {
			after = Now()
		}
		steps[i] = after.Sub(before)
	}
	slices.Sort(steps)
	if median := steps[len(steps)/2]; steps[0] <= 0 || median > 100*time.Microsecond {
		t.Errorf("the least step is %v, and the median %v", steps[0], median)
	}
}

func TestTheClockKeepsPaceWithPackageTime(t *testing.T) {
	const pause, coarsestStep = 100 * time.Millisecond, 2 * 16 * time.Millisecond
	start, before := time.Now(), Now()
	time.Sleep(pause)
	got, most := Now().Sub(before), time.Since(start)
	if before <= 0 || got < pause-coarsestStep || got > most+coarsestStep {
		t.Errorf("from %d the clock counts %v, in between %v and %v", before, got, pause, most)
	}
}

func TestReadingTheClockAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(100, func() { Now() }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkNow(b *testing.B) {
	for b.Loop() {
		Now()
	}
}
