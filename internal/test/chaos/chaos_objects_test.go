package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weft/weft/osc/rdma"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// objects returns a strand that makes, uses and frees an object in each step, and shrinks
// after one that has not succeeded everywhere.
func (a *actor) objects() func() {
	c, err := a.World.Dup(a.Ctx)
	a.Must(err)
	return func() {
		// Members that disagree on a step's outcome are left with different communicators, and hang.
		for step := uint64(0); c != nil; step++ {
			d := newDice(a.seed, fmt.Sprint("step", step))
			switch ok := a.takeStep(c, d, step); {
			case !ok:
				c = a.shrink(c)
			case a.victimsIn(c) == 0 && a.agree(c, a.calm.Load()):
				a.Must(c.Free())
				return
			}
			a.rest(d)
		}
	}
}

// agree reports whether all of c's members have said ok.
func (a *actor) agree(c *proc.Comm, ok bool) bool {
	all, err := c.Agree(a.Ctx, ok)
	if all && !ok {
		a.Fatalf("Agree has overlooked this rank's false")
	}
	return !a.lost(err) && all
}

// takeStep reports whether the step has succeeded everywhere. D is the same on all members.
func (a *actor) takeStep(c *proc.Comm, d dice, step uint64) bool {
	revoker, delay := d.IntN(5*c.Size()), time.Duration(d.upTo(int(4*time.Millisecond)))
	var revoking sync.WaitGroup
	if revoker == c.Rank() {
		revoking.Go(func() {
			time.Sleep(delay)
			a.Must(c.Revoke())
		})
	}
	err := a.anyLifetime(d, step)(a.Ctx, c)
	revoking.Wait()
	revoked := revoker < c.Size()
	troubled := revoked || a.victimsIn(c) > 0
	if err != nil {
		if !troubled || !followsAFailure(err) {
			a.lost(err)
		}
		a.Must(c.Revoke())
	}
	ok := a.agree(c, err == nil && revoker != c.Rank())
	if ok && revoked || !ok && !troubled {
		a.Fatalf("Agree gave %v for step %d, which rank %d of %d was to revoke", ok, step, revoker, c.Size())
	}
	return ok
}

// followsAFailure reports whether err can come of another member's giving up the step.
func followsAFailure(err error) bool {
	if _, gone := errors.AsType[*proc.PeerError](err); gone {
		return false
	}
	return errors.Is(err, proc.ErrRevoked) || errors.Is(err, proc.ErrCanceled) || errors.Is(err, rdma.ErrKey)
}

func (a *actor) anyLifetime(d dice, step uint64) lifetime {
	switch d.IntN(4) {
	case 0:
		return lifetimes[[]string{"Create", "Allocate", "CreateDynamic", "AllocateShared"}[d.IntN(4)]]
	case 1:
		return a.addInDomain
	}
	return func(ctx context.Context, parent *proc.Comm) error {
		c, err := anyComm(ctx, parent, d)
		if c == nil {
			return err
		}
		return a.useAndLitter(c, d, step)
	}
}

func anyComm(ctx context.Context, parent *proc.Comm, d dice) (*proc.Comm, error) {
	ranks := d.Perm(parent.Size())
	switch d.IntN(3) {
	case 0:
		return parent.Dup(ctx)
	case 1:
		return parent.Split(ctx, ranks[parent.Rank()]%2, ranks[parent.Rank()])
	}
	return parent.Subset(ranks[:1+d.IntN(len(ranks))])
}

// useAndLitter frees c with messages that nobody receives, some sent after their receiver has freed it.
func (a *actor) useAndLitter(c *proc.Comm, d dice, step uint64) error {
	next, previous := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
	// Only a collective is sure to end if a member never got c, so one comes first.
	err := coll.Barrier(a.Ctx, c)
	if err == nil {
		buf := newPayload(d.upTo(longWords(a.config)), a.ID, step)
		if _, err = proc.Sendrecv(a.Ctx, c, next, 0, buf, previous, 0, buf); err == nil {
			expect(a.Rank, buf, c.WorldRank(previous), step)
		}
	}
	if err != nil {
		a.Must(c.Revoke())
		a.Must(c.Free())
		return err
	}
	if d.IntN(c.Size()) == c.Rank() {
		time.Sleep(time.Millisecond)
	}
	litter := make([]*proc.Request, 1+d.IntN(8))
	for i := range litter {
		litter[i] = proc.Isend(c, d.IntN(c.Size()), 1, make([]uint64, d.upTo(2*longWords(a.config))))
	}
	a.Must(c.Free())
	for _, request := range litter {
		if _, failure := request.Wait(a.Ctx); !errors.Is(failure, proc.ErrClosed) {
			err = cmp.Or(err, failure)
		}
	}
	return err
}

// addInDomain has each member add to a counter of the next one's.
func (a *actor) addInDomain(ctx context.Context, c *proc.Comm) error {
	domain, err := rdma.Open(ctx, c)
	if err != nil {
		return err
	}
	region, _, err := rdma.Alloc[uint64](domain, 1, rdma.Atomic)
	a.Must(err)
	keys := make([]rdma.Key, c.Size())
	err = coll.Allgather(ctx, c, []rdma.Key{region.Key()}, keys)
	for want := uint64(0); err == nil && want < 2; want++ {
		var old uint64
		if old, err = domain.FetchAdd(ctx, keys[(c.Rank()+1)%c.Size()], 0, 1); err == nil && old != want {
			a.Fatalf("a new counter was %d after %d additions", old, want)
		}
	}
	return cmp.Or(err, domain.Close(ctx))
}
