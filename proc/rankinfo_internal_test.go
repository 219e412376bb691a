package proc

import (
	"encoding/json"
	"math/bits"
	"slices"
	"testing"

	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/test/testwire"
)

// The input changes a rankInfo that is this rank's own, so all that it proves is true.
func FuzzRankInfoIsRefusedOrSharesMemoryOnlyWithItsProof(f *testing.F) {
	for _, seed := range []string{
		`{}`, `{"Proof":"../../weft-A.seg"}`, `{"ProofToken":[1]}`, `{"WordBits":16}`, `{"NoProof":"full"}`, `{"Host":"b"}`,
		`{"CPUs":"/////w==","Machine":"m"}`, `{"Terms":{"EagerBytes":-1,"Credit":-1}}`, `{"PeerTimeout":8}`, `{"PeerTimeout":-1}`,
	} {
		f.Add([]byte(seed))
	}
	j := &joiner{Settings: &settings.Settings{Size: 2, ShmDir: f.TempDir()}}
	own := rankInfo{WordBits: bits.UintSize}
	j.makeProof(&own)
	if j.proof == nil {
		f.Fatal(own.NoProof)
	}
	defer j.proof.Close()
	f.Fuzz(func(t *testing.T, changes []byte) {
		other := own
		if json.Unmarshal(changes, &other) != nil || other.check() != nil {
			return
		}
		if other.Terms.Credit < 0 || other.PeerTimeout != 0 && other.PeerTimeout < settings.MinPeerTimeout {
			t.Fatalf("the rankInfo %+v is accepted", other)
		}
		j.infos = []rankInfo{own, other}
		testwire.Frugal(t, len(changes), func() {
			proved := other.Proof == own.Proof && other.ProofToken == own.ProofToken && other.NoProof == ""
			alike := other.Host == own.Host && !j.mixedWords() && other.Transport != settings.TCP
			if err := j.checkProof(&other); (err == nil) != (proved && alike) {
				t.Errorf("the rankInfo %+v gives %v", other, err)
			}
			if here, everywhere := j.processors(); everywhere && !here.Oversubscribed(0) {
				t.Error("every machine is oversubscribed, but not this one")
			}
		})
	})
}

func FuzzRanksShareAHostOnlyIfEachHasAttachedTheOther(f *testing.F) {
	f.Add([]byte(`[[1,2],[0,2],[0,1],null]`))
	f.Add([]byte(`[[1,2],[0],[0,1]]`))
	f.Add([]byte(`[[0,99],[-1,0,0,1],[1,0]]`))
	f.Fuzz(func(t *testing.T, lists []byte) {
		var reach [][]int
		if json.Unmarshal(lists, &reach) != nil {
			return
		}
		hosts := groupHosts(reach)
		for a, first := range hosts {
			if first < 0 || first > a || hosts[first] != first {
				t.Fatalf("the hosts are %v", hosts)
			}
			for b := range hosts {
				if a != b && hosts[b] == first && !slices.Contains(reach[a], b) {
					t.Fatalf("rank %d shares a host with rank %d, and has attached only %v", a, b, reach[a])
				}
			}
		}
	})
}

func FuzzAPeersAddressesAreOnlyReordered(f *testing.F) {
	f.Add([]byte(`{"Offered":["172.17.0.1:1","192.0.2.1:1","[::1","x"]}`))
	f.Fuzz(func(t *testing.T, part []byte) {
		var l listing
		if json.Unmarshal(part, &l) != nil {
			return
		}
		got := ownLast(l.Offered, []string{"172.17.0.1:2"})
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(l.Offered))) {
			t.Fatalf("%q becomes %q", l.Offered, got)
		}
	})
}
