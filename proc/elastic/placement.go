package elastic

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/weft/weft/internal/base/cpu"
	"github.com/weft/weft/internal/bootstrap/network"
	"github.com/weft/weft/internal/bootstrap/settings"
)

// A location says what a rank may fail together with. It holds hashes of its machine with its host's
// label, and of its network stack, which tells the containers of one machine apart.
type location [2]uint64

func locate(s *settings.Settings) (l location) {
	for i, name := range []string{cpu.Machine() + " " + s.Host, network.Stack(cpu.Machine())} {
		sum := sha256.Sum256([]byte(name))
		l[i] = binary.LittleEndian.Uint64(sum[:])
	}
	return l
}

// pair returns each rank's partner, or nobody for one that is not staying. It is on another host
// where there is one, and the ranks are partners as evenly often as that allows.
func pair(staying []int, claims []claim) []int {
	level := 0
	if !slices.ContainsFunc(staying, func(rank int) bool { return claims[rank].Location[0] != claims[staying[0]].Location[0] }) {
		level = 1
	}
	host := func(rank int) uint64 { return claims[rank].Location[level] }
	sizes := map[uint64]int{}
	for _, rank := range staying {
		sizes[host(rank)]++
	}
	// With the hosts' ranks in a row, the largest first, each rank's partner is that host's size further on.
	row := slices.Clone(staying)
	slices.SortStableFunc(row, func(a, b int) int {
		return cmp.Or(cmp.Compare(sizes[host(b)], sizes[host(a)]), cmp.Compare(host(a), host(b)))
	})
	largest, partners := sizes[host(row[0])], slices.Repeat([]int{nobody}, len(claims))
	for i, rank := range row {
		switch others := row[largest:]; {
		case len(others) == 0:
			partners[rank] = row[(i+1)%len(row)]
		case i < largest:
			partners[rank] = others[i%len(others)]
		default:
			partners[rank] = row[(i+largest)%len(row)]
		}
	}
	return partners
}

// place returns the two ranks that should hold a shard, with as few new copies as may be. Spread
// decides where one goes that no staying rank has.
func place(have, partners []int, spread int) [2]int {
	first := nobody
	for _, rank := range have {
		if partners[rank] != nobody && (first == nobody || slices.Contains(have, partners[rank])) {
			first = rank
		}
	}
	for ; first == nobody; spread++ {
		first = partners[spread%len(partners)]
	}
	return [2]int{first, partners[first]}
}
