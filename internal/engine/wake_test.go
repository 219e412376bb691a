package engine_test

import (
	"testing"

	"github.com/weft/weft/internal/test/testspin"
)

// wakeScenes lists each model's scenes, and the steps that each scene shows to be needed.
var wakeScenes = []struct {
	model, scene string
	needs        []string
}{
	{"wake.pml", "ONE_RECEIVER", []string{"PARK_CATCH_UP", "SECOND_LOOK", "DISARM", "AWAIT_CHORES", "RING_FOR_FRAME"}},
	{"wake.pml", "TWO_RECEIVERS", []string{"TAKE_OVER_DISARMS", "RESUME_CHORES"}},
	{"wake.pml", "THREE_SLEEPERS", []string{"ALARM_FOR_TURN", "FINAL_ENDS_TURN"}},
	{"wake.pml", "LENT_LOCK", []string{"VACATE_CHORES", "NOTIFY_CHORES"}},
	{"wake.pml", "LAZY_ARMING", []string{"TAKE_OVER_CHORES", "ALARM_FOR_ARMING", "FINAL_ARMS", "FINAL_ENDS_LATER"}},
	{"wake.pml", "LONG_TURN", []string{"END_TURN_CHORES", "TICK_ENDS_TURN", "TURN_KEEPS_ALARM"}},
	{"wake.pml", "COMPUTING_RECEIVER", []string{"MISSED_FLAG", "UNLOCK_CATCH_UP"}},
	{"wake.pml", "KNOCKED_POLLER", []string{"TICK_MARKS_DIRTY", "STAYS_WOKEN"}},
	{"wake.pml", "URGENT_SENDER", []string{"BUSY_CHORES", "FINAL_KNOCK", "ALARM_FOR_KNOCK"}},
	{"wake.pml", "BLOCKED_SENDER", []string{"CHORES_REMAIN", "RING_FOR_ROOM", "KNOCK_WHEN_FULL", "ALARM_FOR_ROUNDS", "ENQUEUE_DIRTY"}},
	{"wake.pml", "IMPATIENT_SENDER", []string{"LOOK_AFTER_KNOCK"}},
	{"wake.pml", "BLOCKED_BESIDE_SLEEPER", nil},
	{"wake.pml", "URGENT_BESIDE_SLEEPER", nil},
	{"wake.pml", "SENDER_IN_LONG_TURN", nil},

	{"link.pml", "STOPPED_SENDER", []string{"RING_FIRST", "ARMING_COUNT", "COMMIT_FIRST", "WATCHED_INTEREST", "LOOK_AFTER_WATCH"}},
	{"link.pml", "QUIET_RINGS", []string{"WATCHED_BIT", "ANNOUNCE_FIRST", "LOOK_AFTER_DROP"}},
	{"link.pml", "SHARED_BIT", nil},
	{"link.pml", "CHANGING_FILTER", []string{"PUBLISH_FILTER"}},
}

func TestWakeModelLosesNoWakeUp(t *testing.T) {
	for _, s := range wakeScenes {
		t.Run(s.scene, func(t *testing.T) { testspin.Holds(t, s.model, s.scene) })
	}
}

func TestWakeModelNeedsEveryStep(t *testing.T) {
	for _, s := range wakeScenes {
		for _, step := range s.needs {
			t.Run(step, func(t *testing.T) { testspin.Fails(t, s.model, s.scene, "WITHOUT="+step) })
		}
	}
}
