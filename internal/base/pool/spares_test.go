package pool

import (
	"runtime"
	"runtime/debug"
	"testing"
)

func TestSparesKeepABurstOnlyUntilGarbageIsCollected(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	const burst = 10 * keptSpares
	var s Spares[int]
	putThenTake := func(between func()) (taken int) {
		for i := range burst {
			s.Put(&i)
		}
		between()
		for item := s.Get(); item != nil; item = s.Get() {
			taken++
			if *item != burst-taken {
				t.Fatalf("got record %d, want %d", *item, burst-taken)
			}
		}
		return taken
	}
	if taken := putThenTake(func() {}); taken != burst {
		t.Fatalf("kept %d of %d", taken, burst)
	}
	if taken := putThenTake(runtime.GC); taken == 0 || taken > keptSpares {
		t.Fatalf("kept %d over a collection", taken)
	}
}
