package osc

import (
	"errors"
	"fmt"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/rma"
	"github.com/weft/weft/proc"
)

// Calls wrap these errors, besides those of package proc. What was rejected has
// changed nothing, and the window remains usable.
var (
	// ErrSync reports a call that the open epoch, or the lack of one, does not allow.
	ErrSync = errors.New("wrong epoch")
	// ErrRange reports an access outside the target's window.
	ErrRange = errs.ErrRange
	// ErrAssert reports an assertion, or a kind of lock, that the call does not take.
	ErrAssert = errors.New("invalid assertion")
)

var errFreed = fmt.Errorf("%w: the window has been freed", proc.ErrClosed)

// wrap names a call in its error. It needs no lock.
func (w *window) wrap(call string, err error) error { return w.comm.Wrap(call, err) }

// wrapAt is wrap for a call with a target.
func (w *window) wrapAt(call string, rank int, err error) error {
	if err == nil {
		return nil
	}
	return w.wrap(fmt.Sprintf("%s on rank %d", call, rank), err)
}

// explainer is a window as its requests see it.
type explainer window

func (x *explainer) Explain(o *rma.Op, target int, err error) error {
	call := "Rput or Raccumulate"
	if o.Reads() {
		call = "Rget"
	}
	w := (*window)(x)
	return w.wrapAt(call, w.comm.Group().Rank(target), w.explain(err))
}

var errUnattached = fmt.Errorf("%w: an operation was not inside one attached region", ErrRange)

// explain restates the failure of an operation at its target.
func (w *window) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case w.broken != nil:
		return w.ended
	case errors.Is(err, errs.ErrKey):
		return fmt.Errorf("%w: the target has freed its part of a broken window", proc.ErrCanceled)
	case errors.Is(err, ErrRange):
		return errUnattached // any other is caught at the origin
	}
	return err
}
