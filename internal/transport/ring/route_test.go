package ring

import (
	"bytes"
	"testing"
	"time"
)

// follow sends payloads whose times depend on their way, and counts those that bypass.
func follow(r *Route, payloads int, cached, bypassing time.Duration) (bypassed int) {
	for range payloads {
		bypass, timed := r.next()
		took := cached
		if bypass {
			took, bypassed = bypassing, bypassed+1
		}
		if timed {
			r.took(bulkBytes, took)
		}
	}
	return bypassed
}

func TestRouteFollowsTheFasterWay(t *testing.T) {
	var r Route
	for _, phase := range []struct {
		name              string
		cached, bypassing time.Duration
		want              int // of ten cycles
	}{
		{"a shared cache", 50, 60, 10},
		{"two caches", 250, 60, 10 * (cycle - 1)},
		{"too small a gain", 70, 60, 10},
		{"a clock too coarse to tell", 0, 0, 10},
	} {
		follow(&r, 2*cycle, phase.cached, phase.bypassing)
		if got := follow(&r, 10*cycle, phase.cached, phase.bypassing); got != phase.want {
			t.Errorf("with %s, %d payloads bypass, not %d", phase.name, got, phase.want)
		}
	}
}

func TestOneSlowCopyLeavesTheRouteAlone(t *testing.T) {
	var r Route
	follow(&r, cycle, 5000, 60)
	if r.bypass {
		t.Fatal("one trial has changed the route")
	}
}

func TestBypassingCopiesExactlyAtEveryAlignment(t *testing.T) {
	source := pattern(3, 2*bulkBytes)
	for at := range lineBytes + 1 {
		for size := bulkBytes; size <= bulkBytes+lineBytes; size++ {
			got, want, payload := make([]byte, 2*bulkBytes), make([]byte, 2*bulkBytes), source[size%7:][:size]
			copyPast(got[at:], payload)
			copy(want[at:], payload)
			if !bytes.Equal(got, want) {
				t.Fatalf("%d bytes at offset %d are copied wrongly", size, at)
			}
		}
	}
}
