package engine_test

import (
	"testing"

	"github.com/weft/weft/internal/test/testspin"
)

func TestSuspicionModelKeepsHealthyRanksTogether(t *testing.T) {
	for name, hosts := range map[string]string{"abcd": "228", "aabb": "80", "aabc": "144", "abbb": "84"} {
		t.Run(name, func(t *testing.T) { testspin.Holds(t, "suspicion.pml", "HOSTS="+hosts) })
	}
}

func TestSuspicionModelNeedsEveryStep(t *testing.T) {
	for _, step := range []string{"WITNESS", "DISPUTE"} {
		t.Run(step, func(t *testing.T) { testspin.Fails(t, "suspicion.pml", "HOSTS=228", "WITHOUT="+step) })
	}
}
