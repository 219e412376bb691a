package cluster

import (
	"testing"

	"github.com/weft/weft/internal/test/testhost"
)

func TestHostNamesDoNotDecideWhoSharesMemory(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		names  [2]string
		shared bool
	}{
		"one name":             {names: [2]string{"twin", "twin"}},
		"one name up to a dot": {names: [2]string{"twin.east", "twin.west"}},
		"one folder":           {names: [2]string{"left", "right"}, shared: true},
	} {
		t.Run(name, func(t *testing.T) {
			network, folder, want := testhost.NewNetwork(t), t.TempDir(), twoByTwo
			hosts := []*testhost.Host{network.Add(c.names[0]), network.Add(c.names[1])}
			if c.shared {
				want = allShm
				for _, h := range hosts {
					h.Shell("mount -n --bind " + folder + " /dev/shm")
				}
			}
			ranks := startJob(hosts, 2, []string{"WEFT_ROOT=" + hosts[0].IP.String() + ":7000", "WEFT_LOG=info"}, "survey")
			wantSurvey(t, ranks.success(t), want)
			if !c.shared {
				ranks[0].Await("its memory is not visible here")
			}
		})
	}
}
