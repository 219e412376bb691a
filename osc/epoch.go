package osc

import (
	"fmt"
	"slices"

	"github.com/weft/weft/proc"
)

// An Assert is a promise about the program, with which a call may do less. A true
// one never changes a result.
type Assert uint8

const (
	// NoStore (for Fence and Post) promises that the caller has not written its own
	// part since it last synchronized.
	NoStore Assert = 1 << iota
	// NoPut (for Fence and Post) promises that no rank will write the caller's part
	// in the epoch that begins.
	NoPut
	// NoPrecede (for Fence) promises that the caller has no operations to complete.
	NoPrecede
	// NoSucceed (for Fence) says that no epoch begins.
	NoSucceed
	// NoCheck (for Post and Start together) promises that every Post comes before
	// its Start, so no notice is sent. For Lock and LockAll it promises that no
	// conflicting lock is held or sought, so none is taken.
	NoCheck
)

func combine(asserts []Assert, allowed Assert) (all Assert, err error) {
	for _, a := range asserts {
		all |= a
	}
	for i, name := range [...]string{"NoStore", "NoPut", "NoPrecede", "NoSucceed", "NoCheck", "32", "64", "128"} {
		if all&^allowed&(1<<i) != 0 {
			return 0, fmt.Errorf("%w: this call does not take %s", ErrAssert, name)
		}
	}
	return all, nil
}

// A window has two epochs, which are independent: access, in which the caller
// issues operations, and exposure, in which it has posted its own part.
//
//	from        Fence      Start  Lock   LockAll  Post  Free  an operation
//	none        fenceIdle  start  locks  lockAll  yes   yes   no
//	fenceIdle   fenceIdle  start  locks  lockAll  none  yes   fenceUsed
//	fenceUsed   fenceIdle  no     no     no       no    no    yes
//	start       no         no     no     no       yes   no    on the group
//	locks       no         no     locks  no       yes   no    on those locked
//	lockAll     no         no     no     no       yes   no    yes
//
// While the exposure is post, Fence, Post and Free are refused too.
type epochKind uint8

const (
	none epochKind = iota
	fenceIdle
	fenceUsed
	start
	locks
	lockAll
	post
)

var epochNames = [...]string{
	none:      "no epoch is open",
	fenceIdle: "a fence epoch is open",
	fenceUsed: "operations are waiting for a Fence",
	start:     "a Start epoch is open",
	locks:     "a Lock is held or awaited",
	lockAll:   "a LockAll epoch is open",
	post:      "a Post epoch is open",
}

type epoch struct {
	kind     epochKind
	group    []int // ascending: the ranks started, posted to, or locked
	heard    int   // how many of the group, from the first, have sent what is awaited
	changing bool  // a call is opening or closing the epoch, and may be waiting
}

// reset closes the epoch, and keeps only the room for its group.
func (e *epoch) reset() { *e = epoch{group: e.group[:0]} }

// idle reports whether any kind of epoch may begin.
func (e *epoch) idle() bool { return e.kind <= fenceIdle && !e.changing }

// is reports whether the epoch is open, and of the given kind.
func (e *epoch) is(kind epochKind) bool { return e.kind == kind && !e.changing }

// refuse returns the error for a call that the epoch does not allow.
func (e *epoch) refuse() error {
	if e.changing {
		return fmt.Errorf("%w: another goroutine is opening or closing an epoch", ErrSync)
	}
	return fmt.Errorf("%w: %s", ErrSync, epochNames[e.kind])
}

// quiet returns an error unless both epochs are idle, as Free needs.
func (w *window) quiet() error {
	if !w.access.idle() {
		return w.access.refuse()
	}
	if !w.exposure.idle() {
		return w.exposure.refuse()
	}
	return nil
}

// open begins an idle epoch over a group of ranks.
func (w *window) open(e *epoch, kind epochKind, ranks []int) error {
	group := e.group[:0]
	for _, rank := range ranks {
		if rank == proc.Null {
			continue
		}
		if err := w.comm.CheckRank(rank); err != nil {
			return err
		}
		group = append(group, rank)
	}
	slices.Sort(group)
	for i := 1; i < len(group); i++ {
		if group[i] == group[i-1] {
			return fmt.Errorf("%w: the group names rank %d twice", proc.ErrRank, group[i])
		}
	}
	*e = epoch{kind: kind, group: group}
	return nil
}

// permits reports whether the access epoch allows an operation on a target.
func (w *window) permits(rank int, t *target) bool {
	switch e := &w.access; {
	case e.changing:
		return false
	case e.kind >= locks:
		return t.hold.stage == held
	case e.kind == start:
		_, started := slices.BinarySearch(e.group, rank)
		return started
	default:
		return e.kind != none
	}
}

// epochError returns the error for an operation or a flush on a target that the access
// epoch does not allow.
func (w *window) epochError() error {
	switch e := &w.access; {
	case e.is(locks):
		return fmt.Errorf("%w: that rank is not locked", ErrSync)
	case e.is(start):
		return fmt.Errorf("%w: a Start epoch is open, and allows only operations on its group", ErrSync)
	default:
		return e.refuse()
	}
}

// use notes that an operation has been issued.
func (e *epoch) use() {
	if e.kind == fenceIdle {
		e.kind = fenceUsed
	}
}
