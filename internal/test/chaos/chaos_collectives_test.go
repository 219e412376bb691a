package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// collectives returns a strand that runs rounds of them. A death or a deadline may
// break a round, so each has a communicator of its own, from Shrink.
func (a *actor) collectives() func() {
	c, err := a.World.Dup(a.Ctx)
	a.Must(err)
	return func() {
		for round := 0; !a.round(c, newDice(a.seed, fmt.Sprint("round", round))); round++ {
			rest, err := c.Shrink(a.Ctx)
			a.Must(err)
			a.Must(c.Free())
			c = rest
			if alive := a.Size - len(a.victims); c.Size()-a.victimsIn(c) != alive {
				a.Fatalf("Shrink has kept %d of the %d ranks that live", c.Size()-a.victimsIn(c), alive)
			}
		}
	}
}

// victimsIn returns how many of c's members are victims.
func (a *actor) victimsIn(c *proc.Comm) (count int) {
	for rank := range c.Size() {
		if slices.Contains(a.victims, c.WorldRank(rank)) {
			count++
		}
	}
	return count
}

// round reports whether the members have agreed to finish. D is the same on them all.
func (a *actor) round(c *proc.Comm, d dice) (finished bool) {
	calm := []bool{a.calm.Load()}
	if a.lost(coll.Allreduce(a.Ctx, c, calm, calm, proc.And)) {
		return false
	}
	// With a victim among them, the others' Allreduce may have failed.
	if calm[0] && a.victimsIn(c) == 0 {
		return true
	}
	hurried := false
	for n := range uint64(1 + d.IntN(6)) {
		hurry := d.IntN(6 * c.Size())
		hurried = hurried || a.hasty && hurry < c.Size()
		ctx, cancel := a.deadline(d, hurry == c.Rank())
		err := anyCollective(ctx, a.Rank, c, d, n)
		cancel()
		if hurried && (a.gaveUp(err) || errors.Is(err, proc.ErrCanceled)) || a.lost(err) {
			break
		}
	}
	a.rest(d)
	return false
}

// anyCollective runs one that d chooses, and checks its result unless it fails.
func anyCollective(ctx context.Context, r *testjob.Rank, c *proc.Comm, d dice, n uint64) error {
	words, root := d.upTo(longWords(r.Config)), d.IntN(c.Size())
	own := newPayload(words, c.Rank(), n)
	var parts [][]uint64 // one from each member
	var err error
	switch d.IntN(7) {
	case 0:
		return coll.Barrier(ctx, c)
	case 1:
		if err = coll.Bcast(ctx, c, root, own); err == nil {
			expect(r, own, root, n)
		}
	case 2:
		return sumUp(r, c, words, n, func(buf []uint64) error { return coll.Allreduce(ctx, c, buf, buf, proc.Sum) })
	case 3:
		return sumUp(r, c, words, n, func(buf []uint64) error {
			_, err := coll.Iallreduce(c, buf, buf, proc.Sum).Wait(r.Ctx)
			return err
		})
	case 4:
		all := make([]uint64, len(own)*c.Size())
		err = coll.Allgather(ctx, c, own, all)
		parts = slices.Collect(slices.Chunk(all, len(own)))
	case 5:
		parts, err = coll.Gatherv(ctx, c, root, own)
	case 6:
		for rank := range c.Size() {
			parts = append(parts, newPayload(words>>rank, c.Rank(), n))
		}
		parts, err = coll.Alltoallv(ctx, c, parts)
	}
	if err == nil {
		for rank, part := range parts {
			expect(r, part, rank, n)
		}
	}
	return err
}

// sumUp gives each member a bit of its own, so that the sum shows each exactly once.
func sumUp(r *testjob.Rank, c *proc.Comm, words int, n uint64, allreduce func([]uint64) error) error {
	buf := make([]uint64, words)
	for i := range buf {
		buf[i] = (n + uint64(i)) << c.Rank()
	}
	if err := allreduce(buf); err != nil {
		return err
	}
	for i, got := range buf {
		if want := (n + uint64(i)) * (1<<c.Size() - 1); got != want {
			r.Fatalf("element %d of sum %d is %d, want %d", i, n, got, want)
		}
	}
	return nil
}
