package osc

import (
	"context"
	"fmt"

	"github.com/weft/weft/internal/collective"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/fault"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/rma"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/proc"
)

// Window is one rank's handle on a window of elements of type T.
type Window[T any] struct{ w *window }

// An Option changes how a window is made.
type Option func(*config)

type config struct{}

// Assert is a promise that lets a synchronizing call do less.
type Assert uint8

// The assertions.
const (
	NoStore Assert = 1 << iota
	NoPut
	NoPrecede
	NoSucceed
)

type window struct {
	engine  *engine.Engine
	table   *rma.Table
	comm    *pt2pt.Comm
	region  rma.Region
	targets []target
	changed engine.Signal

	open, used, freed bool
}

type target struct {
	card
	channel *rma.Channel
}

type card struct {
	Key            rma.Key
	Bytes, ElemLen int64
}

// Create makes a window over mem. It is collective.
func Create[T any](ctx context.Context, c *proc.Comm, mem []T, _ ...Option) (*Window[T], error) {
	comm, t := (*pt2pt.Comm)(c), elem.Of[T]()
	if comm == nil {
		return nil, pt2pt.ErrNil
	}
	e := comm.Endpoint().Engine
	w := &window{engine: e, table: rma.Of(e), region: rma.Region{Access: rma.All}}
	var own card
	if comm.Endpoint().CheckType(t) == nil {
		w.region.Mem, own.ElemLen = elem.AsBytes(mem), int64(t.Size)
	}
	e.Lock()
	own.Key, own.Bytes = w.table.Add(&w.region), int64(len(w.region.Mem))
	e.Unlock()
	var cards []card
	var err error
	w.comm, cards, err = collective.Found(ctx, comm, "Create", own)
	for rank, card := range cards {
		w.targets = append(w.targets, target{card: card})
		if card.ElemLen == 0 || card.ElemLen != own.ElemLen {
			err = comm.Wrap("Create", fmt.Errorf("%w: rank %d's elements are empty, hold pointers or differ in size", fault.ErrType, rank))
		}
	}
	if err != nil {
		w.release()
		return nil, err
	}
	return &Window[T]{w}, nil
}

// Local returns the caller's own part of the window, or nil after Free.
func (w *Window[T]) Local() []T {
	w.w.engine.Lock()
	defer w.w.engine.Unlock()
	if w.w.freed {
		return nil
	}
	return elem.As[T](w.w.region.Mem)
}

// Put writes src to the target's window from element disp on.
func (w *Window[T]) Put(target, disp int, src []T) error {
	return w.w.comm.Wrap("Put", w.w.transfer(target, disp, elem.BufferOf(src), true))
}

// Get reads into dst from the target's window from element disp on.
func (w *Window[T]) Get(target, disp int, dst []T) error {
	return w.w.comm.Wrap("Get", w.w.transfer(target, disp, elem.BufferOf(dst), false))
}

func (w *window) transfer(rank, disp int, buf elem.Buffer, put bool) error {
	w.engine.Lock()
	defer w.engine.Unlock()
	switch err := w.comm.CheckRank(rank); {
	case w.freed:
		return fault.ErrClosed
	case rank == proc.Null:
		return nil
	case err != nil:
		return err
	case !w.open:
		return fmt.Errorf("%w: no epoch is open", ErrSync)
	case buf.Len() == 0:
		return nil
	}
	t := &w.targets[rank]
	if disp < 0 || int64(disp) > (t.Bytes-int64(buf.Len()))/t.ElemLen || int64(buf.Len()) > t.Bytes {
		return fmt.Errorf("%w: rank %d has %d elements", ErrRange, rank, t.Bytes/t.ElemLen)
	}
	if t.channel == nil {
		t.channel = w.table.NewChannel(w.comm.Peer(rank), &w.changed)
	}
	w.used = true
	offset := int64(disp) * t.ElemLen
	if put && t.channel.Batch(t.Key, offset, 0, buf.Mem) {
		return nil
	}
	o := w.table.NewOp()
	o.Key, o.Offset = t.Key, offset
	if put {
		o.Put(buf)
	} else {
		o.Get(buf)
		o.How = transport.Urgent | transport.Mergeable
	}
	t.channel.Issue(o)
	return nil
}

// Fence ends one epoch and begins the next. It is collective.
func (w *Window[T]) Fence(ctx context.Context, asserts ...Assert) error {
	if err := w.w.complete(ctx, len(asserts) == 0 || asserts[len(asserts)-1]&NoSucceed == 0); err != nil {
		return w.w.comm.Wrap("Fence", err)
	}
	return collective.Meet(ctx, w.w.comm, "Fence")
}

func (w *window) complete(ctx context.Context, reopen bool) error {
	w.engine.Lock()
	defer w.engine.Unlock()
	w.open, w.used = reopen, false
	for _, t := range w.targets {
		if t.channel != nil {
			t.channel.Confirm()
		}
	}
	for _, t := range w.targets {
		for t.channel != nil && !t.channel.Idle() {
			if err := w.engine.Wait(ctx, &w.changed); err != nil {
				return err
			}
		}
		if t.channel != nil {
			if err := t.channel.TakeFault(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Free ends the window. It is collective.
func (w *Window[T]) Free(ctx context.Context) error {
	w.w.engine.Lock()
	used := w.w.used
	w.w.engine.Unlock()
	if used {
		return w.w.comm.Wrap("Free", fmt.Errorf("%w: operations await a Fence", ErrSync))
	}
	defer w.w.release()
	return collective.Meet(ctx, w.w.comm, "Free")
}

func (w *window) release() {
	w.engine.Lock()
	defer w.engine.Unlock()
	w.freed = true
	w.region.Remove()
	for _, t := range w.targets {
		if t.channel != nil {
			t.channel.Abort(fault.ErrClosed)
		}
	}
	if w.comm != nil {
		w.comm.FreeLocked()
	}
}
