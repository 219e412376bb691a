package hostlist

import (
	"strings"
	"testing"

	"github.com/weft/weft/internal/bootstrap/settings"
)

// place returns the names of the ranks' hosts, run together.
func place(t *testing.T, file string, n int) (string, error) {
	t.Helper()
	hosts, err := read("hosts", strings.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	before := show(hosts)
	placed, err := Place(hosts, n)
	if show(hosts) != before {
		t.Errorf("Place changed its argument from %q to %q", before, show(hosts))
	}
	var names strings.Builder
	for _, h := range placed {
		names.WriteString(h.Name)
	}
	return names.String(), err
}

func TestRanksFillSlotsInOrderAndThenGoRoundAgain(t *testing.T) {
	for _, c := range []struct {
		file string
		n    int
		want string
	}{
		{"a:2,b,a", 0, "aaba"},
		{"a:2,b:2", 3, "aab"},
		{"a:2,b", 7, "aabaaba"},
		{"a:2 max_slots=3\nb", 7, "aababbb"},
		{"a:1 max_slots=3\nb\na", 7, "abaabbb"},
		{"a,b max_slots=2", 4, "aabb"},
		{"a:65536,b:65536", 2, "aa"},
	} {
		if got, err := place(t, c.file, c.n); err != nil || got != c.want {
			t.Errorf("%d ranks on %q: got %q, %v; want %q", c.n, c.file, got, err, c.want)
		}
	}
}

func TestRanksThatCannotBePlacedAreRefused(t *testing.T) {
	for _, c := range []struct {
		file string
		n    int
		want string
	}{
		{"a,b slots=1 max_slots=2", 5, "max_slots allow only 4"},
		{"a", -1, "from 1 to 65536"},
		{"a", settings.MaxRanks + 1, "from 1 to 65536"},
		{"n[1-65536]:65536", 0, "4294967296 slots"},
	} {
		if _, err := place(t, c.file, c.n); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%d ranks on %q: got %v, want %q", c.n, c.file, err, c.want)
		}
	}
	if _, err := Place(nil, 1); err == nil {
		t.Error("a rank was placed on no hosts")
	}
}
