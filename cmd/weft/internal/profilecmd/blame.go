package profilecmd

import (
	"cmp"
	"slices"

	"github.com/weft/weft/internal/profile"
)

// A rank that waits for another may find that one waiting for a third. So at each of many instants,
// every wait is followed to a rank that is not waiting, and that one is blamed.

// The instants are at most so many, and so many in all the ranks together.
const maxInstants, maxSamples = 4096, 1 << 22

// A wait is the time for which a call could not end because another had yet to begin.
type wait struct {
	from, until int64
	cause       *rank
}

// waits yields them with the ranks that wait.
func (j *job) waits(yield func(*rank, wait) bool) {
	more := true
	add := func(c, cause call) {
		if blocked, ok := c.awaiting(); ok && more && c.rank != cause.rank && cause.begin() > blocked.begin() && cause.begin() <= c.done() {
			more = yield(c.rank, wait{blocked.begin(), cause.begin(), cause.rank})
		}
	}
	for _, f := range j.flows {
		add(f.receive, f.send)
		add(f.send, f.receive)
	}
	for _, f := range j.finds {
		add(f.receive, f.send)
	}
	for _, calls := range j.collectives {
		slices.SortFunc(calls, func(a, b call) int { return cmp.Compare(a.begin(), b.begin()) })
		for _, c := range calls {
			before, _ := slices.BinarySearchFunc(calls, c.done()+1, func(c call, t int64) int { return cmp.Compare(c.begin(), t) })
			add(c, calls[max(before-1, 0)])
		}
	}
}

// window returns the time for which no rank's events have been dropped.
func (j *job) window() (from, until int64) {
	for _, r := range j.ranks {
		until = max(until, r.offset+r.Alive)
		if r.Dropped() > 0 && len(r.Events) > 0 {
			from = max(from, r.offset+r.Events[0].Begin)
		}
	}
	return from, max(until, from+1)
}

// blame returns how long the other ranks, together, have waited for each within the window.
func (j *job) blame() map[*rank]int64 {
	from, until := j.window()
	instants := int64(min(maxInstants, maxSamples/len(j.ranks)))
	step := (until-from)/instants + 1
	sampled := map[*rank][]wait{}
	for _, r := range j.ranks {
		sampled[r] = make([]wait, instants)
	}
	for r, w := range j.waits {
		samples := sampled[r]
		for i := max(w.from-from+step-1, 0) / step; i < instants && from+i*step < w.until; i++ {
			// Of several at once, a long one is likelier to be that of a listener.
			if s := &samples[i]; s.cause == nil || cmp.Or(cmp.Compare(w.from, s.from), cmp.Compare(w.until, s.until)) > 0 {
				*s = w
			}
		}
	}
	blamed := map[*rank]int64{}
	for i := range instants {
		for _, r := range j.ranks {
			if sampled[r][i].cause != nil {
				blamed[rootOf(r, func(r *rank) *wait { return &sampled[r][i] })] += step
			}
		}
	}
	return blamed
}

// rootOf follows a rank's wait at some instant. One that ends later than the wait for its own rank
// has not held that up, so the search cannot go round in a circle.
func rootOf(r *rank, waitOf func(*rank) *wait) *rank {
	w := waitOf(r)
	for next := waitOf(w.cause); next.cause != nil && next.until < w.until; next = waitOf(w.cause) {
		w = next
	}
	return w.cause
}

// inside returns the share of a rank's time in the job that it has spent in weft.
func inside(h *profile.Header) float64 { return float64(h.Inside) / float64(max(h.Alive, 1)) }
