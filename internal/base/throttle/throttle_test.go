package throttle

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachPeriodHasItsFewWarnings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w Warnings
		for range 2 {
			for i := range 3 * burst {
				if warns := w.Level() == slog.LevelWarn; warns != (i < burst) {
					t.Fatalf("event %d warns: %t", i, warns)
				}
			}
			time.Sleep(2 * period)
		}
	})
}
