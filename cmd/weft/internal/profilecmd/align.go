package profilecmd

import (
	"math"

	"github.com/weft/weft/internal/profile"
)

// The ranks that read one wall clock are aligned by it. Two such clocks are aligned by what has passed
// between them: a message cannot arrive before it is sent, nor a barrier end before all have begun it.
// That bounds their difference from each side, and the middle is taken, as NTP does. Failing any
// such bounds, the ranks are taken to have left Init together.

const unbounded = math.MaxInt64

// A clockPair is a cause on one clock and its effect on another, by their indices.
type clockPair struct{ from, to int }

// align sets every rank's offset, so that the earliest starts at zero.
func (j *job) align() {
	indices, first, clockOf := map[uint64]int{}, []*rank{}, map[*rank]int{}
	for _, r := range j.ranks {
		index, known := indices[r.Clock]
		if !known {
			index, indices[r.Clock], first = len(first), len(first), append(first, r)
		}
		clockOf[r], r.offset = index, r.Wall-first[index].Wall
	}
	shifts := shiftsFor(len(first), j.leastDelays(clockOf))
	earliest := int64(unbounded)
	for _, r := range j.ranks {
		r.offset += shifts[clockOf[r]]
		earliest = min(earliest, r.offset)
	}
	for _, r := range j.ranks {
		r.offset -= earliest
	}
}

// leastDelays returns the shortest time from a cause to its effect, as the clocks read now.
func (j *job) leastDelays(clockOf map[*rank]int) map[clockPair]int64 {
	least := map[clockPair]int64{}
	note := func(cause, effect call) {
		if cause.rank.Clock == effect.rank.Clock || effect.Outcome != profile.Succeeded {
			return
		}
		pair, delay := clockPair{clockOf[cause.rank], clockOf[effect.rank]}, effect.done()-cause.begin()
		if known, ok := least[pair]; !ok || delay < known {
			least[pair] = delay
		}
	}
	for _, f := range j.flows {
		note(f.send, f.receive)
	}
	for _, calls := range j.collectives {
		for _, c := range calls[1:] {
			if c.Kind == profile.Exchange {
				note(calls[0], c)
				note(c, calls[0])
			}
		}
	}
	return least
}

// shiftsFor returns what to add to each clock. Each is set against one that has been already,
// beginning with those that are bounded from both sides.
func shiftsFor(clocks int, least map[clockPair]int64) []int64 {
	shifts, set, queue := make([]int64, clocks), make([]bool, clocks), []int(nil)
	for root := range clocks {
		if set[root] {
			continue
		}
		for known := range clocks { // a bound on one side only keeps effects after their causes
			if delay, ok := least[clockPair{known, root}]; ok && set[known] {
				shifts[root] = max(shifts[root], shifts[known]-delay)
			} else if delay, ok := least[clockPair{root, known}]; ok && set[known] {
				shifts[root] = min(shifts[root], shifts[known]+delay)
			}
		}
		for set[root], queue = true, append(queue, root); len(queue) > 0; queue = queue[1:] {
			for other := range clocks {
				there, outward := least[clockPair{queue[0], other}]
				back, inward := least[clockPair{other, queue[0]}]
				if outward && inward && !set[other] {
					shifts[other], set[other], queue = shifts[queue[0]]+(back-there)/2, true, append(queue, other)
				}
			}
		}
	}
	return shifts
}
