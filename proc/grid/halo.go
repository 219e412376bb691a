package grid

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/proc"
)

// A Halo fills the ghost cells of one array from the neighbours' blocks, with no allocation. Those
// beyond the end of an axis that is not periodic are left alone. A program that swaps two arrays
// makes a Halo for each. One goroutine at a time may use it.
type Halo struct {
	comm           *proc.Comm
	requests       []*proc.Request // the receives first
	started, freed bool
}

// NewHalo plans the exchange for a block. It is collective. If any rank's shape does not suit its
// cells, the grid or its neighbours, all get [proc.ErrCount], and if their element types differ, [proc.ErrType].
func NewHalo[T any](ctx context.Context, g *Grid, cells []T, shape Shape) (*Halo, error) {
	if g == nil {
		return nil, fmt.Errorf("weft: NewHalo: the grid is nil: %w", proc.ErrClosed)
	}
	if err := g.agreeOn(ctx, shape, len(cells), elem.Of[T]()); err != nil {
		return nil, err
	}
	comm, err := g.comm.Dup(ctx)
	if err != nil {
		return nil, err
	}
	(*pt2pt.Comm)(comm).MakePrivate("halo")
	h, directions := &Halo{comm: comm}, shape.directions()
	var sends []*proc.Request
	for tag, direction := range directions {
		// What goes in a direction comes from the opposite one, into the ghosts on that side.
		opposite := directions[len(directions)-1-tag]
		receive, receiveErr := proc.RecvLayoutInit(comm, g.neighbour(opposite), tag, cells, shape.side(opposite, true))
		send, sendErr := proc.SendLayoutInit(comm, g.neighbour(direction), tag, cells, shape.side(direction, false))
		if receiveErr != nil || sendErr != nil {
			return nil, errors.Join(receiveErr, sendErr, comm.Free())
		}
		if g.neighbour(opposite) != proc.Null {
			h.requests = append(h.requests, receive)
		}
		if g.neighbour(direction) != proc.Null {
			sends = append(sends, send)
		}
	}
	h.requests = append(h.requests, sends...)
	return h, nil
}

var errNoHalo = fmt.Errorf("weft: the halo is nil or has been freed: %w", proc.ErrClosed)

// Start begins an exchange, and never waits. It fails if the last is still under way. Until
// [Halo.Wait] has returned nil, the program must not touch the ghost cells, nor change the cells
// that are a neighbour's ghosts. It may read all its own.
func (h *Halo) Start() error {
	if h == nil || h.freed {
		return errNoHalo
	}
	if h.started {
		return wrap(h.comm, "Halo.Start", errors.New("the last exchange has not been waited for"))
	}
	h.started = true
	return proc.StartAll(h.requests...)
}

// Wait waits until the exchange is over. If the context ends first, that stays under way, and
// Wait may be called again. Any other failure revokes the halo, so no rank waits for this one in vain.
// Once a rank of the grid is known to have died, the error is a *[proc.PeerError] too.
func (h *Halo) Wait(ctx context.Context) error {
	if h == nil {
		return errNoHalo
	}
	err := proc.WaitAll(ctx, h.requests...)
	h.started = err != nil && ctx.Err() != nil
	if err == nil || h.started {
		return err
	}
	_ = h.Revoke() // it fails only if the halo or the job is closed
	if _, explained := errors.AsType[*proc.PeerError](err); !explained {
		for rank := range h.comm.Size() {
			if gone := h.comm.Err(rank); gone != nil && !errors.Is(gone, proc.ErrLeft) {
				return errors.Join(gone, err)
			}
		}
	}
	return err
}

// Exchange is Start and then Wait. One whose context has ended is finished by Wait.
func (h *Halo) Exchange(ctx context.Context) error {
	if err := h.Start(); err != nil {
		return err
	}
	return h.Wait(ctx)
}

// Revoke has the halo's exchanges, pending and later, give [proc.ErrRevoked] on every rank. A rank
// that gives up elsewhere calls it, as it would [proc.Comm.Revoke]. Any goroutine may.
func (h *Halo) Revoke() error {
	if h == nil {
		return errNoHalo
	}
	return h.comm.Revoke()
}

// Free releases the halo on this rank, and waits for nobody. An exchange that is under way goes on.
func (h *Halo) Free() error {
	if h == nil || h.freed {
		return errNoHalo
	}
	h.freed = true
	return h.comm.Free()
}

func (g *Grid) neighbour(direction []int) int {
	coords := g.Coords(g.comm.Rank())
	for i, step := range direction {
		coords[i] += step
	}
	return g.Rank(coords...)
}
