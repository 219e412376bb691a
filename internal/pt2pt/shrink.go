package pt2pt

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/weft/weft/internal/base/errs"
)

// This file has the two calls that make an agreement (agreement.go).

// Shrink returns a communicator of the members that remain.
func (c *Comm) Shrink(ctx context.Context) (*Comm, error) {
	if c == nil {
		return nil, ErrNil
	}
	c.ep.Engine.Lock()
	defer c.ep.Engine.Unlock()
	defer c.beginAgreement().End()
	a, err := c.agree(ctx, voteShrink)
	if err != nil {
		return nil, c.Wrap("Shrink", err)
	}
	var members []int
	for rank := range c.Size() {
		if a.held.roll.counts(rank) {
			members = append(members, rank)
		}
	}
	return c.Derive(a.child, members), nil
}

// Agree reports whether all the members that remain have given true. The error says
// if any is missing.
func (c *Comm) Agree(ctx context.Context, ok bool) (bool, error) {
	if c == nil {
		return false, ErrNil
	}
	all, missing, err := c.vote(ctx, ok)
	return all, c.Wrap("Agree", cmp.Or(err, missing))
}

// AgreeAmongPresent is Agree for which it is no error that members take no part. It leaves its
// caller to name the operation.
func (c *Comm) AgreeAmongPresent(ctx context.Context, ok bool) (bool, error) {
	all, _, err := c.vote(ctx, ok)
	return all, err
}

func (c *Comm) vote(ctx context.Context, ok bool) (all bool, missing, err error) {
	c.ep.Engine.Lock()
	defer c.ep.Engine.Unlock()
	defer c.beginAgreement().End()
	vote := voteAgree
	if !ok {
		vote |= voteNo
	}
	a, err := c.agree(ctx, vote)
	if err != nil {
		return false, nil, err
	}
	return a.held.votes&voteNo == 0, a.missing(), nil
}

var (
	errAgreeing  = errors.New("another goroutine is inside Shrink or Agree on this communicator")
	errMixed     = errs.Describe(errs.ErrOp, "the ranks disagree about this call: some call Shrink, and others Agree")
	errOtherVote = errs.Describe(errs.ErrOp, "an Agree that gave up is still open, and was given the other value")
	errCutOff    = fmt.Errorf("%w: the other ranks have given this one up for dead", errs.ErrCanceled)
)

// agree returns c's next agreement once it is decided. One that the other of the two calls
// has left open is seen to its end first.
func (c *Comm) agree(ctx context.Context, vote votes) (*agreement, error) {
	if err := c.closed(); err != nil {
		return nil, err
	}
	if c.agreeing {
		return nil, errAgreeing
	}
	if a := c.ep.agreements[agreementID{c.context, c.nextAgreement()}]; a != nil && a.vote&vote&voteAgree != 0 && a.vote != vote {
		return nil, errOtherVote
	}
	c.agreeing = true
	defer func() {
		c.agreeing = false
		if c.freed {
			c.ep.leaveAgreements(c.context, c)
			c.retire()
		}
	}()
	for e := c.ep.Engine; ; {
		a := c.enterAgreement(vote)
		for !a.decided {
			if err := errors.Join(e.Wait(ctx, &a.changed), e.Err()); err != nil {
				return nil, err
			}
		}
		delete(c.ep.agreements, a.id)
		c.agreed++
		err := a.failure()
		if err == nil && a.vote&voteCalls == vote&voteCalls {
			return a, nil
		}
		a.forgoChild()
		if err != nil {
			return nil, err
		}
	}
}

// failure returns the reason, if any, why a decided agreement has no result.
func (a *agreement) failure() error {
	switch {
	case a.cutOff || !a.held.roll.counts(a.comm.rank):
		return errCutOff
	case a.held.votes&voteCalls == voteCalls:
		return errMixed
	}
	return nil
}

// missing returns an error that names the first member to have gone and the first that does not
// have the communicator, of those that a decided agreement leaves out.
func (a *agreement) missing() (err error) {
	if rank := a.held.roll.first(lost); rank != nobody {
		err = a.comm.Peer(rank).Err()
	}
	switch rank := a.held.roll.first(absent); {
	case rank == nobody:
		return err
	case err == nil:
		return lackedBy(rank, errs.ErrClosed)
	default:
		return fmt.Errorf("%w, and %w", err, lackedBy(rank, errs.ErrClosed))
	}
}

// lackedBy returns an error of the given kind for a member that does not have the communicator.
func lackedBy(rank int, kind error) error {
	return fmt.Errorf("%w: rank %d has freed this communicator, or never got it", kind, rank)
}
