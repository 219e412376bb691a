package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weft/weft/internal/base/errs"
)

// Start begins to serve peers, and returns once this rank is linked to the next,
// which will observe its end. It takes the lock itself.
func (e *Engine) Start(ctx context.Context) error {
	e.Lock()
	defer e.Unlock()
	e.peers[e.Rank()].up = true
	e.listening = time.AfterFunc(hearingInterval, e.lookAtPeers)
	for _, m := range e.cfg.Meshes {
		m.Start((*host)(e))
	}
	next := e.watchSuccessor()
	for !next.up && next.err == nil {
		if err := e.WaitInBackground(ctx, &e.changed); err != nil {
			return err
		}
	}
	e.observed = next.up
	if !next.up {
		return next.err
	}
	return nil
}

// Close fails all that is pending, waits until every peer holds what has been
// sent, and releases everything. If ctx ends first, peers see a death. Close
// takes the lock itself, and may be called again.
func (e *Engine) Close(ctx context.Context) error {
	e.Lock()
	if finished := e.finished; finished != nil {
		e.Unlock()
		return awaitClosed(ctx, finished)
	}
	e.finished = make(chan struct{})
	defer close(e.finished)
	err := ctx.Err()
	e.leaving = err == nil
	for _, layer := range slices.Backward(e.layers) {
		layer.Closing()
	}
	e.fresh = nil
	if e.leaving {
		err = e.sayGoodbye(ctx)
	}
	e.endTurn() // the alarm will not
	e.arm(0)    // so that nothing touches the meshes later to disarm them
	e.closed, e.dirty, e.busy, e.rings, e.tasks = true, false, nil, nil, tasks{}
	e.takesTurns = false
	if e.listening != nil {
		e.listening.Stop()
	}
	e.Unlock()

	e.alarm.close()
	for _, m := range e.cfg.Meshes {
		m.Close()
	}
	return err
}

func awaitClosed(ctx context.Context, finished <-chan struct{}) error {
	select {
	case <-finished:
		return nil
	default:
	}
	select {
	case <-finished:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// sayGoodbye does so only when every frame is on a link that its receiver knows
// of. News of the leaving can then reach nobody who has frames still to come.
func (e *Engine) sayGoodbye(ctx context.Context) error {
	for rank := range e.peers {
		for e.draining = &e.peers[rank]; !e.draining.drained(); {
			if err := e.Wait(ctx, &e.changed); err != nil {
				return err
			}
		}
	}
	e.draining = nil
	var unacknowledged []*Peer
	for rank := range e.peers {
		if p := &e.peers[rank]; p.err == nil && p.link.Goodbye() {
			unacknowledged = append(unacknowledged, p)
		}
	}
	for _, p := range unacknowledged {
		for p.err == nil {
			if err := e.WaitInBackground(ctx, &e.changed); err != nil {
				return err
			}
		}
	}
	return nil
}

// Leaving reports whether Close has begun, and means to say goodbye.
func (e *Engine) Leaving() bool { return e.leaving }

// Left reports whether err says that a peer left, as opposed to died.
func Left(err error) bool { return errors.Is(err, errs.ErrLeft) }
