package rma_test

import (
	"testing"

	"github.com/weft/weft/internal/test/testspin"
)

func TestUpdateLockModelExcludesAndNeverStalls(t *testing.T) {
	for name, scene := range map[string][]string{
		"own counts":        {"COUNTS=2"},
		"one count":         {"COUNTS=1"},
		"one updates again": {"COUNTS=2", "TWICE"},
	} {
		t.Run(name, func(t *testing.T) { testspin.Holds(t, "updatelock.pml", scene...) })
	}
}

func TestUpdateLockModelNeedsEveryStep(t *testing.T) {
	for _, step := range []string{
		"COUNT_BEFORE_LOOK", "BIT_BEFORE_COUNTS", "UNSHARING", "RELEASE_NOTICE", "NOTICE_ON_SHARING",
		"OWN_NOTICE", "KEEPING_ORDER", "CLEARING_THE_BIT",
	} {
		t.Run(step, func(t *testing.T) { testspin.Fails(t, "updatelock.pml", "COUNTS=2", "WITHOUT="+step) })
	}
}
