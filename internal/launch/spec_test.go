package launch

import (
	"slices"
	"strings"
	"testing"

	"github.com/weft/weft/internal/bootstrap/settings"
)

func TestRunNamesWhatIsWrongWithASpec(t *testing.T) {
	for want, spec := range map[string]Spec{
		"no program":        {Ranks: 1},
		"0 ranks":           {Program: "p"},
		"65537 ranks":       {Program: "p", Ranks: settings.MaxRanks + 1},
		"onto 3 fake hosts": {Program: "p", Ranks: 2, FakeHosts: 3},
		`transport "udp"`:   {Program: "p", Ranks: 1, Transport: "udp"},
	} {
		status, err := Run(t.Context(), spec)
		if status != StatusUsage || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Run = %d, %v; want a usage error with %q", status, err, want)
		}
	}
}

func TestFakeHostsGetEvenBlocks(t *testing.T) {
	spec := Spec{Ranks: 7, FakeHosts: 3}
	var got []string
	for rank := range spec.Ranks {
		got = append(got, spec.Host(rank))
	}
	if want := strings.Fields("fake0 fake0 fake0 fake1 fake1 fake2 fake2"); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}

	spec = Spec{Ranks: settings.MaxRanks, FakeHosts: settings.MaxRanks}
	if got := spec.Host(settings.MaxRanks - 1); got != "fake65535" {
		t.Errorf("the last rank of the largest job is on %s", got)
	}
}
