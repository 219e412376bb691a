package clock

import (
	"testing"
	"time"
)

func TestYearsOfTicksConvertExactly(t *testing.T) {
	const seconds = 10 * 365 * 24 * 3600
	for _, perSecond := range []int64{10e6, 24e6, 4e9} {
		if got, want := duration(seconds*perSecond+perSecond/2, perSecond), seconds*time.Second+time.Second/2; got != want {
			t.Errorf("at %d Hz: %v, want %v", perSecond, got, want)
		}
	}
}
