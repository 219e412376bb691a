package osc_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
)

// The states of rank 0's access epoch, in a job of two. Its peer is rank 1.
const (
	inNone      = "no epoch"
	inFenceIdle = "an unused fence epoch"
	inFenceUsed = "a used fence epoch"
	inStart     = "Start of the peer"
	inLockPeer  = "Lock of the peer"
	inLockSelf  = "Lock of itself"
	inLockBoth  = "Lock of both"
	inLockAll   = "LockAll"
)

// transitions holds, for each state, the calls that are legal and the state that
// each leads to. Every other call gives ErrSync. Post, Wait and Test also depend
// on the exposure epoch: see epochState.after.
var transitions = map[string]map[string]string{
	inNone: {
		"Fence": inFenceIdle, "Fence NoPrecede": inFenceIdle, "Fence NoSucceed": inNone, "Free": inNone, "Post": inNone,
		"Start": inStart, "Lock peer": inLockPeer, "Lock self": inLockSelf, "LockAll": inLockAll,
	},
	inFenceIdle: {
		"Fence": inFenceIdle, "Fence NoPrecede": inFenceIdle, "Fence NoSucceed": inNone, "Free": inNone, "Post": inNone,
		"Start": inStart, "Lock peer": inLockPeer, "Lock self": inLockSelf, "LockAll": inLockAll,
		"operate peer": inFenceUsed, "operate self": inFenceUsed,
	},
	inFenceUsed: {
		"Fence": inFenceIdle, "Fence NoSucceed": inNone, "operate peer": inFenceUsed, "operate self": inFenceUsed,
	},
	inStart: {"Complete": inNone, "Post": inStart, "operate peer": inStart},
	inLockPeer: {
		"Unlock peer": inNone, "Lock self": inLockBoth, "Post": inLockPeer, "flush all": inLockPeer,
		"operate peer": inLockPeer, "request peer": inLockPeer, "flush peer": inLockPeer,
	},
	inLockSelf: {
		"Unlock self": inNone, "Lock peer": inLockBoth, "Post": inLockSelf, "flush all": inLockSelf,
		"operate self": inLockSelf, "request self": inLockSelf, "flush self": inLockSelf,
	},
	inLockBoth: {
		"Unlock peer": inLockSelf, "Unlock self": inLockPeer, "Post": inLockBoth, "flush all": inLockBoth,
		"operate peer": inLockBoth, "request peer": inLockBoth, "flush peer": inLockBoth,
		"operate self": inLockBoth, "request self": inLockBoth, "flush self": inLockBoth,
	},
	inLockAll: {
		"UnlockAll": inNone, "Post": inLockAll, "flush all": inLockAll,
		"operate peer": inLockAll, "request peer": inLockAll, "flush peer": inLockAll,
		"operate self": inLockAll, "request self": inLockAll, "flush self": inLockAll,
	},
}

type epochState struct {
	access string
	posted bool
}

// after returns the state that a call leads to, if it is legal.
func (s epochState) after(call string) (next epochState, legal bool) {
	switch {
	case call == "Sync":
		return s, true
	case call == "Wait" || call == "Test":
		return epochState{s.access, call == "Test"}, s.posted
	case s.posted && (call == "Post" || call == "Free" || strings.HasPrefix(call, "Fence")):
		return s, false
	}
	access, legal := transitions[s.access][call]
	return epochState{access, s.posted || call == "Post"}, legal
}

var epochCalls = []string{
	"Wait", "Complete", "Unlock peer", "Unlock self", "UnlockAll", "Fence NoSucceed", "Fence", "Fence NoPrecede",
	"Post", "Test", "Start", "Lock peer", "Lock self", "LockAll", "Sync", "Free",
	"operate peer", "operate self", "request peer", "request self", "flush peer", "flush self", "flush all",
}

// An epochWalker is a rank that takes part in a walk through the states.
type epochWalker struct {
	*rank
	w     *window[int]
	state epochState
	added [2]int // to each rank's first element, by legal calls on this window
}

// try makes a call, or each of a family of calls, and checks for the wanted error.
func (e *epochWalker) try(call string, want error) {
	verb, object, _ := strings.Cut(call, " ")
	w, target := e.w, map[string]int{"self": 0, "peer": 1}[object]
	check := func(err error) { e.gives(fmt.Sprintf("%s in %+v", call, e.state), err, want) }
	switch verb {
	case "Fence":
		check(w.Fence(e.Ctx, map[string]osc.Assert{"NoPrecede": osc.NoPrecede, "NoSucceed": osc.NoSucceed}[object]))
	case "Post":
		check(w.Post([]int{1}))
	case "Start":
		check(w.Start(e.Ctx, []int{1}))
	case "Complete":
		check(w.Complete(e.Ctx))
	case "Wait":
		check(w.Wait(e.Ctx))
	case "Test":
		check(errorOf(w.Test()))
	case "Lock":
		check(w.Lock(e.Ctx, osc.Exclusive, target))
	case "Unlock":
		check(w.Unlock(e.Ctx, target))
	case "LockAll":
		check(w.LockAll(e.Ctx))
	case "UnlockAll":
		check(w.UnlockAll(e.Ctx))
	case "Sync":
		w.Sync()
	case "Free":
		check(w.Free(e.Ctx))
	case "flush":
		if object == "all" {
			check(w.FlushAll(e.Ctx))
			check(w.FlushLocalAll(e.Ctx))
		} else {
			check(w.Flush(e.Ctx, target))
			check(w.FlushLocal(e.Ctx, target))
		}
	case "request":
		for i, a := range requestAccesses[int]() {
			check(a.issue(w, target, w.at(target, 1+i), []int{0}))
		}
	case "operate":
		for i, a := range slices.Concat(elementAccesses[int](), sliceAccesses[int]()) {
			check(a.issue(w, target, w.at(target, 1+i), []int{0}))
		}
		check(w.Accumulate(target, w.at(target, 0), []int{1}, proc.Sum))
		if want == nil {
			e.added[target]++
		}
	}
}

// match makes the calls with which the peer answers one of rank 0's.
func (e *epochWalker) match(call string) {
	switch verb, _, _ := strings.Cut(call, " "); verb {
	case "Fence":
		e.try(call, nil)
	case "Start":
		e.Must(e.w.Post([]int{0}))
	case "Complete":
		e.Must(e.w.Wait(e.Ctx))
	case "Wait":
		e.hear(0) // until then, Test must find the epoch open
		e.Must(e.w.Start(e.Ctx, []int{0}))
		e.Must(e.w.Complete(e.Ctx))
	case "Free":
		e.w.free()
	case "operate":
		e.added[1] += strings.Count(call, "peer")
	}
}

// step makes a legal call, and then every call that has become illegal.
func (e *epochWalker) step(call string) {
	if call == "Free" {
		e.w.fence(map[string]osc.Assert{inNone: osc.NoSucceed}[e.state.access])
		equal(e.rank, "the sum of the legal operations", e.w.mem[:1], e.added[e.ID:][:1])
	}
	if e.ID == 1 {
		e.match(call)
	} else {
		if call == "Wait" {
			e.tell(1)
		}
		e.try(call, nil)
	}
	e.state, _ = e.state.after(call)
	if call == "Free" {
		e.w, e.added = newWindow[int](e.rank, 10), [2]int{}
	}
	for _, call := range epochCalls {
		if _, legal := e.state.after(call); !legal && e.ID == 0 {
			e.try(call, osc.ErrSync)
		}
	}
}

// epochTour returns calls that take every legal transition, and end with Free.
func epochTour() (tour []string) {
	type edge struct {
		from epochState
		call string
	}
	type route struct {
		to    epochState
		calls []string
	}
	taken, at := map[edge]bool{}, epochState{access: inNone}
	// extend adds the shortest route that ends with a wanted transition.
	extend := func(wanted func(edge) bool) bool {
		seen := map[epochState]bool{at: true}
		for queue := []route{{to: at}}; len(queue) > 0; queue = queue[1:] {
			for _, call := range epochCalls {
				next, legal := queue[0].to.after(call)
				calls := append(slices.Clip(queue[0].calls), call)
				if e := (edge{queue[0].to, call}); legal && wanted(e) {
					taken[e], at, tour = true, next, append(tour, calls...)
					return true
				}
				if legal && !seen[next] {
					seen[next], queue = true, append(queue, route{next, calls})
				}
			}
		}
		return false
	}
	for more := true; more; {
		more = extend(func(e edge) bool { return !taken[e] })
	}
	extend(func(e edge) bool { return e.call == "Free" })
	return tour
}

func TestEveryEpochTransitionIsAllowedOrRefusedAsTheTableSays(t *testing.T) {
	tour := epochTour()
	eachWindow(t, 2, func(r *rank) {
		e := &epochWalker{rank: r, w: newWindow[int](r, 10), state: epochState{access: inNone}}
		for _, call := range tour {
			e.step(call)
		}
		e.w.free()
	})
}

func TestEachCallTakesOnlyItsOwnAssertions(t *testing.T) {
	eachWindow(t, 2, func(r *rank) {
		w := newWindow[int](r, 1)
		for name, c := range map[string]struct {
			takes osc.Assert
			call  func(a osc.Assert) error
		}{
			"Fence":   {osc.NoStore | osc.NoPut | osc.NoPrecede | osc.NoSucceed, func(a osc.Assert) error { return w.Fence(r.Ctx, osc.NoStore, a) }},
			"Post":    {osc.NoStore | osc.NoPut | osc.NoCheck, func(a osc.Assert) error { return w.Post([]int{r.left()}, a) }},
			"Start":   {osc.NoCheck, func(a osc.Assert) error { return w.Start(r.Ctx, []int{r.right()}, a) }},
			"Lock":    {osc.NoCheck, func(a osc.Assert) error { return w.Lock(r.Ctx, osc.Shared, r.right(), a) }},
			"LockAll": {osc.NoCheck, func(a osc.Assert) error { return w.LockAll(r.Ctx, a) }},
		} {
			for a := osc.Assert(1); a != 0; a <<= 1 {
				if a&c.takes == 0 {
					r.gives(fmt.Sprint(name, " with assertion ", a), c.call(a), osc.ErrAssert)
				}
			}
		}
		r.Fails(w.Lock(r.Ctx, 0, r.right()), osc.ErrAssert)
		r.Fails(w.Lock(r.Ctx, osc.Exclusive+1, r.right()), osc.ErrAssert)
		r.Fails(w.Put(r.right(), w.at(r.right(), 0), []int{1}), osc.ErrSync)
		w.free()
	})
}

func TestRejectedOperationLeavesAFenceEpochUnused(t *testing.T) {
	eachWindow(t, 2, func(r *rank) {
		w := newWindow[int](r, 1)
		w.fence()
		r.Fails(w.Put(r.Size, 0, []int{1}), proc.ErrRank)
		r.Fails(w.Accumulate(r.right(), w.at(r.right(), 0), []int{1}, proc.NoOp), proc.ErrOp)
		if r.kind != dynamic {
			r.Fails(w.Put(r.right(), 1, []int{1}), osc.ErrRange)
		}
		w.fence(osc.NoPrecede)
		r.Fails(w.Start(r.Ctx, []int{r.Size}), proc.ErrRank)
		r.Fails(w.Post([]int{0, 0}), proc.ErrRank)
		r.Must(w.Put(r.right(), w.at(r.right(), 0), []int{1}))
		w.fence()
		equal(r, "the window", w.mem, []int{1})
		w.free()
	})
}
