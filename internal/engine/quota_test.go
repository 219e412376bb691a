package engine

import (
	"testing"

	"github.com/weft/weft/internal/base/cpu"
)

func TestALongSpinNeedsRoomInTheQuota(t *testing.T) {
	for quota, want := range map[float64]bool{0: true, 1: false, 2: true} {
		e := new(Engine)
		e.spinLimit.Duration = maxSpinTime
		e.cfg.Processors = cpu.Share{Ranks: 2, Processors: 8, Quota: cpu.Quota{Processors: quota}, QuotaRanks: 2}
		if got := e.worthSpinning(new(wait), maxSpinTime); got != want {
			t.Errorf("with a quota of %v for two ranks, spinning on is %t", quota, got)
		}
	}
}
