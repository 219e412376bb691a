package onecopy

import (
	"math"
	"sync/atomic"

	"github.com/weft/weft/internal/base/clock"
)

// The kernel pins each page that it copies from, which for small pages takes longer than the
// copy. So memory that is sent again and again is moved to huge pages. Its address and contents
// stay the same.
const (
	hugePageBytes = 2 << 20

	// A move can take as long as twenty copies, so a pause of so many times its length follows it.
	pauseFactor = 32

	firstCollapseBytes = 4 << 20
	// It is tried again after so many, since pages may have been split or become available.
	nextCollapseBytes = 256 << 20

	maxKnownPages = 4096
)

// A pageRun is the huge pages that some memory touches, by their numbers.
type pageRun struct{ first, end uint64 }

func pagesOf(address uint64, size int) pageRun {
	return pageRun{address / hugePageBytes, (address + uint64(size) + hugePageBytes - 1) / hugePageBytes}
}

// hugePages knows which of a process's memory is in huge pages, and which should be.
type hugePages struct {
	collapse func(pageRun) bool
	known    map[uint64]pageState

	// A goroutine does the moving, since the kernel may have to compact memory first.
	collapsing pageRun
	collapsed  chan move // nil unless it runs
	stopped    atomic.Bool
	nextMove   clock.Time
}

// A move is that goroutine's result.
type move struct {
	succeeded    bool
	began, ended clock.Time
}

type pageState struct {
	due  int // so many more bytes are sent from it before it is collapsed
	huge bool
}

// cover reports whether the whole run is believed to be huge.
func (h *hugePages) cover(run pageRun) bool {
	for page := run.first; page < run.end; page++ {
		if !h.known[page].huge {
			return false
		}
	}
	return true
}

// count notes a message that its receiver would rather have copied from huge pages.
func (h *hugePages) count(run pageRun, size int) {
	if h.known == nil || len(h.known) > maxKnownPages {
		h.known = map[uint64]pageState{}
	}
	soonest := math.MaxInt
	for page := run.first; page < run.end; page++ {
		state, ok := h.known[page]
		if !ok {
			state.due = firstCollapseBytes
		}
		state.due = max(state.due-min(size, hugePageBytes), 0)
		h.known[page], soonest = state, min(soonest, state.due)
	}
	if soonest == 0 && h.collapsed == nil && clock.Now() >= h.nextMove {
		collapsed := make(chan move, 1)
		h.collapsing, h.collapsed = run, collapsed
		go func() {
			began := clock.Now()
			succeeded := h.collapseInSteps(run)
			collapsed <- move{succeeded, began, clock.Now()}
		}()
	}
}

func (h *hugePages) collapseInSteps(run pageRun) bool {
	const stepPages = 4 // so that stop never waits long
	for at := run.first; at < run.end; at += stepPages {
		if h.stopped.Load() || !h.collapse(pageRun{at, min(at+stepPages, run.end)}) {
			return false
		}
	}
	return true
}

func (h *hugePages) stop() {
	h.stopped.Store(true)
	h.wait()
}

// isMoving reports whether any of the run is on its way to huge pages. That fails if it is pinned.
func (h *hugePages) isMoving(run pageRun) bool {
	if len(h.collapsed) > 0 {
		h.wait()
	}
	return h.collapsed != nil && run.first < h.collapsing.end && h.collapsing.first < run.end && !h.cover(h.collapsing)
}

// wait waits for the goroutine, if there is one, and notes its result.
func (h *hugePages) wait() {
	if h.collapsed == nil {
		return
	}
	m := <-h.collapsed
	h.nextMove = m.ended + pauseFactor*(m.ended-m.began)
	state := pageState{due: nextCollapseBytes, huge: m.succeeded}
	for page := h.collapsing.first; page < h.collapsing.end; page++ {
		h.known[page] = state
	}
	h.collapsed = nil
}
