package osc

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/rma"
	"github.com/weft/weft/internal/transport/onecopy"
	"github.com/weft/weft/proc"
)

// Window is one rank's handle on a window, seen as elements of type T.
// Displacements count such elements from the start of the target's part.
type Window[T any] struct {
	w    *window
	elem *elem.Type
}

// flavor is the way in which a window got its memory.
type flavor uint64

const (
	created flavor = iota
	allocated
	allocatedShared
	dynamic
)

// window is what all the views of a window share.
type window struct {
	// These never change once the window is made.
	engine    *engine.Engine
	endpoint  *pt2pt.Endpoint
	table     *rma.Table
	comm      *pt2pt.Comm // a private duplicate
	flavor    flavor
	elemBytes int
	served    bool // some rank may depend on this one's handlers
	fallback  bool // all its own operations go as messages

	// The engine's lock guards the rest.
	ended           error // why no call may proceed: the window is broken, freed or closed
	broken          error
	freeing, freed  bool
	access          epoch
	exposure        epoch
	awaitingOrigins int // callers inside Wait
	targets         []target
	active          []*target     // those that have a channel
	opened          []*target     // those whose guards may be open
	changed         engine.Signal // anything that a call waits for has happened

	loans pt2pt.Loans

	region   rma.Region // this rank's part
	pin      rma.Pin
	ticket   onecopy.Ticket // with which neighbours can read that, or zero
	memories []*rma.Memory  // this rank's own, if any, and its neighbours'
	whole    []byte         // all the parts of a shared window
	attached attachments
	queue    lockQueue
	held     map[*engine.Peer][]engine.Header // notices that wait for their origin's transfers

	postponed map[*engine.Peer]*backlog // by origin; see postponed.go
}

// target is the caller's view of one rank of the window.
type target struct {
	peer  *engine.Peer
	key   rma.Key
	bytes int64

	ticket onecopy.Ticket // for its part, unless that cannot be read

	// On the direct path, these are that rank's own.
	mem     []byte
	word    *lockWord
	updates rma.UpdateLock // unless it is the caller's own part and not allocated

	guard   guard
	opened  bool // it is among the window's opened
	copying int  // direct operations on it that are running without the engine's lock

	channel *rma.Channel // made at the first operation that travels
	flushTo rma.Ticket   // what the latest flush covers
	mayLag  bool         // it has not confirmed what a Complete has ended

	hold      hold // the caller's lock on it
	posts     int  // its Posts that no Start has consumed
	completes int  // its Completes that no Wait has consumed
}

// channelTo returns the channel for an operation that must travel, and that no direct
// one may overtake.
func (w *window) channelTo(t *target) *rma.Channel {
	t.guard.shut()
	if t.channel == nil {
		t.channel = w.table.NewChannel(t.peer, &w.changed)
		t.channel.Explainer = (*explainer)(w)
		w.active = append(w.active, t)
	}
	return t.channel
}

// target returns the record of a rank, which is nil for proc.Null.
func (w *window) target(rank int) (*target, error) {
	switch {
	case w.ended != nil:
		return nil, w.ended
	case uint(rank) < uint(len(w.targets)):
		return &w.targets[rank], nil
	case rank == proc.Null:
		return nil, nil
	}
	return nil, w.comm.CheckRank(rank)
}

// As returns the same window seen as elements of U, counted from the same first
// byte. The two share their epochs, and freeing either frees both. The caller's
// own part must be aligned for U.
func As[U, T any](w *Window[T]) (*Window[U], error) {
	v, t := w.w, elem.Of[U]()
	v.engine.Lock()
	defer v.engine.Unlock()
	if err := errors.Join(v.ended, checkElement(v.comm, t), checkAligned[U](v.region.Mem)); err != nil {
		return nil, v.wrap("As", err)
	}
	return &Window[U]{v, t}, nil
}

func checkElement(c *pt2pt.Comm, t *elem.Type) error {
	if t.Size == 0 {
		return fmt.Errorf("%w: %s has size 0", proc.ErrType, t.Name)
	}
	return c.Endpoint().CheckType(t)
}

func checkAligned[T any](mem []byte) error {
	var zero T
	if align := unsafe.Alignof(zero); len(mem) > 0 && elem.Address(mem)%align != 0 {
		return fmt.Errorf("%w: the memory is not aligned to the %d bytes that %T needs", proc.ErrType, align, zero)
	}
	return nil
}

// Local returns the caller's own part of the window, or nil after Free. The slice
// of an allocated window must not be used after Free.
//
// Plain loads and stores on it must be ordered against remote operations by a
// fence, a Wait, a lock on the caller's own rank, or a message. The race detector
// can check that only for a window from [Create], since it does not watch mapped memory.
func (w *Window[T]) Local() []T {
	w.w.engine.Lock()
	defer w.w.engine.Unlock()
	if w.w.freed {
		return nil
	}
	return elem.As[T](w.w.region.Mem)
}

// Shared returns a rank's part of a window from [AllocateShared], for plain loads
// and stores, or for [proc.Null] all the parts as one slice. It must not be used
// after Free.
func (w *Window[T]) Shared(rank int) ([]T, error) {
	v := w.w
	v.engine.Lock()
	defer v.engine.Unlock()
	mem := v.whole
	t, err := v.target(rank)
	if t != nil {
		mem = t.mem
	}
	if err == nil && v.flavor != allocatedShared {
		err = fmt.Errorf("%w: the window is not from AllocateShared", errors.ErrUnsupported)
	}
	if err == nil {
		err = checkAligned[T](mem)
	}
	if err != nil {
		return nil, v.wrap("Shared", err)
	}
	return elem.As[T](mem), nil
}

// Sync is a memory barrier, and is legal anywhere. A store, Sync and a barrier on
// one rank, then Sync and a load on another, make the load see the store.
func (w *Window[T]) Sync() {
	w.w.engine.Lock() // taking and releasing it are the barrier
	defer w.w.engine.Unlock()
	w.w.serve()
}

// serve applies what has arrived, for a caller that may be spinning on its own part.
func (w *window) serve() {
	if w.served {
		w.engine.Poll()
	}
}
