package proc

import "context"

// Revoke stops all communication on c, on every member. It waits for nobody, needs no
// call from the others, and reaches all that live even if ranks die meanwhile. Once a
// member has heard, its pending and later sends, receives, probes and collectives on c
// give [ErrRevoked], and the messages that it has not received are dropped.
//
// [Comm.Shrink], [Comm.Agree], [Comm.Subset] and [Comm.Free] still work, and so do the
// communicators, windows and domains that have been made from c. Revoking c again does nothing.
//
// A communicator is also revoked if the call that makes it fails on some of its members and
// not on others. Its errors then match the cause too, such as a *[PeerError].
//
// A rank that gives up a step calls it to release the ranks that may be waiting for it.
func (c *Comm) Revoke() error { return c.inner().Revoke() }

// Agree reports whether ok is true on all the members that take part. Every member
// that has neither died nor left must call it, and all get the same result, even if
// ranks die meanwhile. It works although c is revoked or its collectives are broken.
//
// If a member took no part, all get an error beside the result: a *[PeerError] for the
// lowest that has died or left, and [ErrClosed] if one has freed c or never got it. So a step
// has succeeded everywhere exactly if Agree returns true and nil. While all the members
// remain, it leaves c's collectives as they were.
//
// The members must make their calls of Agree and [Comm.Shrink] on c in the same order, or all
// get [ErrOp]. If the context ends first, the result is false and says nothing: the caller's
// ok still counts, and its next Agree takes up this one, or gives ErrOp for the other value.
// A rank that the others have given up for dead gets [ErrCanceled], as from Shrink.
func (c *Comm) Agree(ctx context.Context, ok bool) (bool, error) { return c.inner().Agree(ctx, ok) }

// Shrink returns a communicator of the members of c that have neither died nor left,
// in the same order. Every such member must call it, and it works although c is revoked
// or its collectives are broken. All get the same members, and none that any of them knew
// to be gone when it called. If a rank that dies meanwhile is among them, the next call that
// needs it fails, and the program shrinks again.
//
// If the context ends first, the agreement goes on, and calling Shrink again takes it up.
// Its members may have been settled by then. If [Comm.Agree] is called instead, or Shrink after an
// Agree that gave up, the earlier call's result is dropped.
//
// A member that has freed c, or never got it because the call that made c failed there, is
// left out too.
//
// Of two members that cannot reach each other, at least one is taken for dead. A rank
// that finds it has been gets [ErrCanceled]. But each side of a split network sees the
// other die and shrinks to itself, so a program that must not run twice checks that
// it has kept most of the ranks.
func (c *Comm) Shrink(ctx context.Context) (*Comm, error) {
	d, err := c.inner().Shrink(ctx)
	return (*Comm)(d), err
}
