package engine_test

import (
	"maps"
	"math"
	"testing"

	"github.com/weft/weft/internal/engine"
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

const (
	kindProbe  = engine.KindSolicit + 1
	probeBytes = 256 // all that a mock link's frame holds
)

func probe(answers uint16, asker, target uint64) frame {
	return fromOne(header{Kind: kindProbe, Code: answers, ID: math.MaxUint32, Scope: asker, Place: target, Size: math.MaxUint64}, ones(probeBytes))
}

// These are also the fuzzer's seeds.
func init() {
	maps.Copy(wellFormed, map[string][]frame{
		"probes":            {probe(0, 1, 0), probe(0, 1, 2), probe(0, 2, 0), probe(0, 0, 1)},
		"answers to probes": {probe(1, 0, 1), probe(1, 0, 2), probe(1, 2, 1), probe(1, 1, 2)},
		"cut off":           {fromOne(header{Kind: kindDepartures, Code: 2, ID: 2}), fromOne(header{Kind: kindDepartures, Code: 2, ID: 3})},
		"secession":         {fromOne(header{Kind: kindDepartures, Code: 1})},
	})
	maps.Copy(malformed, map[string][]frame{
		"probe of no rank":      {probe(0, 1, 3)},
		"probe of its own rank": {probe(0, 1, 1)},
		"probe with no padding": {fromOne(header{Kind: kindProbe, Scope: 1})},
	})
}
