package engine_test

import (
	"testing"

	"github.com/weft/weft/internal/test/testspin"
)

func TestWakeModelLosesNoWakeUp(t *testing.T) {
	for _, scene := range []string{
		"ONE_RECEIVER", "TWO_RECEIVERS", "COMPUTING_RECEIVER", "URGENT_SENDER", "BLOCKED_SENDER", "IMPATIENT_SENDER",
	} {
		t.Run(scene, func(t *testing.T) { testspin.Holds(t, "wake.pml", scene) })
	}
}

func TestWakeModelNeedsEveryStep(t *testing.T) {
	for step, scene := range map[string]string{
		"MISSED_FLAG":      "COMPUTING_RECEIVER",
		"UNLOCK_CATCH_UP":  "COMPUTING_RECEIVER",
		"SLEEP_CATCH_UP":   "ONE_RECEIVER",
		"SECOND_LOOK":      "ONE_RECEIVER",
		"DISARM":           "ONE_RECEIVER",
		"RING_FOR_FRAME":   "ONE_RECEIVER",
		"RING_FOR_ROOM":    "BLOCKED_SENDER",
		"KNOCK_WHEN_FULL":  "BLOCKED_SENDER",
		"FINAL_KNOCK":      "URGENT_SENDER",
		"ALARM_FOR_KNOCK":  "URGENT_SENDER",
		"ALARM_FOR_ROUNDS": "BLOCKED_SENDER",
		"LOOK_AFTER_KNOCK": "IMPATIENT_SENDER",
	} {
		t.Run(step, func(t *testing.T) { testspin.Fails(t, "wake.pml", scene, "WITHOUT="+step) })
	}
}
