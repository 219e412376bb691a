package osc_test

import (
	"testing"

	"github.com/weft/weft/internal/test/testspin"
)

func TestLockModelExcludesAndNeverStalls(t *testing.T) {
	for name, scene := range map[string][]string{
		"all direct":             {"DIRECT=3"},
		"two direct":             {"DIRECT=2"},
		"one direct":             {"DIRECT=1"},
		"direct one locks again": {"DIRECT=1", "TWICE"},
		"queued one locks again": {"DIRECT=0", "TWICE"},
	} {
		t.Run(name, func(t *testing.T) { testspin.Holds(t, "lock.pml", scene...) })
	}
}

func TestLockModelNeedsEveryStep(t *testing.T) {
	for _, step := range []string{
		"QUEUED_BIT", "BIT_BEFORE_LOOK", "CLEARING_THE_BIT", "DEFERENCE_TO_QUEUE", "RELEASED_NOTICE",
		"GRANT_AFTER_ABANDON", "WITHDRAWAL", "RELEASE_ON_ABANDON", "REPLY_NUMBER", "HOLDING_THE_UNLOCK",
	} {
		t.Run(step, func(t *testing.T) { testspin.Fails(t, "lock.pml", "DIRECT=1", "TWICE", "WITHOUT="+step) })
	}
}
