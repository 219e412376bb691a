package tcplink_test

import (
	"strings"
	"testing"

	"github.com/weft/weft/internal/test/testspin"
)

func TestResumeModelDeliversEachByteOnceAndSettles(t *testing.T) {
	for _, scene := range []string{"RESETS=1 BYTES=2", "RESETS=2 BYTES=0"} {
		t.Run(scene, func(t *testing.T) { testspin.Holds(t, "resume.pml", strings.Fields(scene)...) })
	}
}

func TestResumeModelNeedsEveryStep(t *testing.T) {
	for _, step := range []string{"REWIND", "DROP_OLD", "SAME_SESSION", "TIE_BREAK", "STALL"} {
		t.Run(step, func(t *testing.T) { testspin.Fails(t, "resume.pml", "RESETS=1", "BYTES=2", "WITHOUT="+step) })
	}
}
