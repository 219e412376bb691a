package engine_test

import (
	"maps"
	"math"
	"testing"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/internal/test/testspin"
	"github.com/weft/weft/internal/transport"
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

// If only one end of a link that loses long packets forgot the dispute, the wrong rank could resign.
func TestADisputeCountsUntilTheLinkHasCarriedAProbe(t *testing.T) {
	r := newRank(t, 0)
	defer func() { _ = r.engine.Close(testjob.Ended()) }()
	receive := func(from int, f frame) {
		f.from = from
		r.mesh.put(f)
		r.locked(r.engine.Poll)
	}
	wantDisputes := func(want uint32, when string) {
		receive(2, probe(0, 2, 0))
		r.locked(func() {
			if answer := r.mesh.links[2].last; answer.Code != 1 || answer.ID != want {
				t.Errorf("%s the rank answers %+v, want %d disputes", when, answer, want)
			}
		})
	}
	mend := func() {
		r.locked(func() { r.mesh.host.Troubled(1, transport.Trouble{Cause: transport.ErrSilent}) })
		receive(2, probe(1, 0, 1))
		wantDisputes(1, "while the link is silent")
		r.locked(func() { r.mesh.host.Troubled(1, transport.Trouble{}) })
		wantDisputes(1, "while it only seems well")
	}
	mend()
	mend()
	receive(1, probe(1, 0, 1))
	wantDisputes(0, "once it has carried a probe")
	mend()
	r.locked(func() { r.mesh.links[1].End(errs.ErrLeft) })
	r.locked(r.engine.Poll)
	wantDisputes(0, "once the peer has left")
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
