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
		for round := 0; c != nil; round++ {
			if a.round(c, newDice(a.seed, fmt.Sprint("round", round))) {
				a.Must(c.Free())
				return
			}
			c = a.shrink(c)
		}
	}
}

// shrink frees c and returns what remains of it, or nil if the job goes on without this rank.
func (a *actor) shrink(c *proc.Comm) *proc.Comm {
	rest, err := c.Shrink(a.Ctx)
	a.Must(c.Free())
	if a.expelled(err) {
		return nil
	}
	a.Must(err)
	if kept, alive := rest.Size()-a.victimsIn(rest), a.Size-len(a.victims); kept != alive {
		a.Fatalf("Shrink has kept %d of the %d ranks that live", kept, alive)
	}
	if a.faulty && rest.Size() < a.Size {
		a.Fatalf("the faulty rank carries on, with %d ranks", rest.Size())
	}
	return rest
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
		hurried = hurried || hurry < c.Size()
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

// A draw is the arguments of one collective, which are the same on all members.
type draw struct {
	*testjob.Rank
	ctx         context.Context
	c           *proc.Comm
	words, root int
	n           uint64
	form        int // which is each member's own: blocking, nonblocking or persistent
}

// anyCollective runs one that d chooses, and checks its result unless it fails.
func anyCollective(ctx context.Context, r *testjob.Rank, c *proc.Comm, d dice, n uint64) error {
	x := draw{r, ctx, c, d.upTo(longWords(r.Config)), d.IntN(c.Size()), n, (d.IntN(3) + c.Rank()*d.IntN(2)) % 3}
	group := []func(draw, dice) error{draw.reduce, draw.spread, draw.collect, draw.collect}[d.IntN(4)]
	return group(x, d)
}

// either makes a call in the member's form. No deadline bounds the wait for a request,
// which would go on using its buffers.
func (x draw) either(block func() error, start func() *proc.Request) error {
	if x.form == 0 {
		return block()
	}
	_, err := start().Wait(x.Ctx)
	return err
}

// anyOf is either for a collective that also has a persistent form.
func (x draw) anyOf(block func() error, start func() *proc.Request, keep func() (*proc.Request, error)) error {
	if x.form < 2 {
		return x.either(block, start)
	}
	req, err := keep()
	x.Must(err)
	x.Must(req.Start())
	_, err = req.Wait(x.Ctx)
	return err
}

// reduce gives each member a bit of its own, so that a sum shows each exactly once.
func (x draw) reduce(d dice) (err error) {
	ctx, c, me := x.ctx, x.c, x.c.Rank()
	buf := make([]uint64, x.words+1)
	for i := range buf {
		buf[i] = (x.n + uint64(i)) << me
	}
	got, first, ranks := buf, 0, c.Size() // got is the sum over so many ranks, from element first on
	switch d.IntN(7) {
	case 0:
		return x.either(
			func() error { return coll.Barrier(ctx, c) },
			func() *proc.Request { return coll.Ibarrier(c) })
	case 1:
		err = x.anyOf(
			func() error { return coll.Allreduce(ctx, c, buf, buf, proc.Sum) },
			func() *proc.Request { return coll.Iallreduce(c, buf, buf, proc.Sum) },
			func() (*proc.Request, error) { return coll.AllreduceInit(c, buf, buf, proc.Sum) })
	case 2:
		got = buf[:1]
		got[0], err = coll.AllreduceOne(ctx, c, buf[0], proc.Sum)
	case 3:
		if me != x.root {
			got = nil
		}
		err = x.either(
			func() error { return coll.Reduce(ctx, c, x.root, buf, got, proc.Sum) },
			func() *proc.Request { return coll.Ireduce(c, x.root, buf, got, proc.Sum) })
	case 4:
		ranks = me + 1
		err = x.either(
			func() error { return coll.Scan(ctx, c, buf, buf, proc.Sum) },
			func() *proc.Request { return coll.Iscan(c, buf, buf, proc.Sum) })
	case 5:
		ranks = max(me, 1) // the first keeps its own
		err = x.either(
			func() error { return coll.Exscan(ctx, c, buf, buf, proc.Sum) },
			func() *proc.Request { return coll.Iexscan(c, buf, buf, proc.Sum) })
	case 6:
		first = me * len(buf) / c.Size()
		got = make([]uint64, (me+1)*len(buf)/c.Size()-first)
		err = x.either(
			func() error { return coll.ReduceScatter(ctx, c, buf, got, proc.Sum) },
			func() *proc.Request { return coll.IreduceScatter(c, buf, got, proc.Sum) })
	}
	for i := 0; err == nil && i < len(got); i++ {
		if want := (x.n + uint64(first+i)) * (1<<ranks - 1); got[i] != want {
			x.Fatalf("element %d of sum %d is %d, want %d", i, x.n, got[i], want)
		}
	}
	return err
}

// blocks returns a payload of the caller's for each member: end to end, one by one, and as layouts.
func (x draw) blocks() (all []uint64, parts [][]uint64, layouts []*proc.Layout) {
	length := minPayloadWords + x.words
	for rank := range x.c.Size() {
		l, err := proc.Indexed([]int{rank * length}, []int{length})
		x.Must(err)
		all, layouts = append(all, newPayload(x.words, x.c.Rank(), x.n)...), append(layouts, l)
	}
	return all, slices.Collect(slices.Chunk(all, length)), layouts
}

// spread runs a collective that gives every member a payload from the root.
func (x draw) spread(d dice) (err error) {
	ctx, c, root := x.ctx, x.c, x.root
	own := newPayload(x.words, c.Rank(), x.n)
	all, parts, layouts := x.blocks()
	switch d.IntN(8) {
	case 0:
		err = x.anyOf(
			func() error { return coll.Bcast(ctx, c, root, own) },
			func() *proc.Request { return coll.Ibcast(c, root, own) },
			func() (*proc.Request, error) { return coll.BcastInit(c, root, own) })
	case 1:
		own = parts[c.Rank()]
		err = x.either(
			func() error { return coll.BcastLayout(ctx, c, root, all, layouts[c.Rank()]) },
			func() *proc.Request { return coll.IbcastLayout(c, root, all, layouts[c.Rank()]) })
	case 2:
		err = coll.BcastValue(ctx, c, root, &own)
	case 3:
		err = x.either(
			func() error { return coll.Scatter(ctx, c, root, all, own) },
			func() *proc.Request { return coll.Iscatter(c, root, all, own) })
	case 4:
		own, err = coll.Scatterv(ctx, c, root, parts)
	case 5:
		err = x.either(
			func() error { return coll.ScattervInto(ctx, c, root, parts, own) },
			func() *proc.Request { return coll.IscattervInto(c, root, parts, own) })
	case 6:
		err = x.either(
			func() error { return coll.ScatterLayout(ctx, c, root, all, layouts, own, nil) },
			func() *proc.Request { return coll.IscatterLayout(c, root, all, layouts, own, nil) })
	case 7:
		own, err = coll.ScatterValues(ctx, c, root, parts)
	}
	if err == nil {
		expect(x.Rank, own, root, x.n)
	}
	return err
}

// collect runs a collective that gives the root, or all, a payload from every member.
func (x draw) collect(d dice) (err error) {
	const toRootOnly = 5 // of the cases
	ctx, c, root := x.ctx, x.c, x.root
	own := newPayload(x.words, c.Rank(), x.n)
	all, parts, layouts := x.blocks()
	choice := d.IntN(14)
	switch choice {
	case 0:
		err = x.either(
			func() error { return coll.Gather(ctx, c, root, own, all) },
			func() *proc.Request { return coll.Igather(c, root, own, all) })
	case 1:
		parts, err = coll.Gatherv(ctx, c, root, own)
	case 2:
		err = x.either(
			func() error { return coll.GathervInto(ctx, c, root, own, parts) },
			func() *proc.Request { return coll.IgathervInto(c, root, own, parts) })
	case 3:
		err = x.either(
			func() error { return coll.GatherLayout(ctx, c, root, own, nil, all, layouts) },
			func() *proc.Request { return coll.IgatherLayout(c, root, own, nil, all, layouts) })
	case 4:
		parts, err = coll.GatherValues(ctx, c, root, own)
	case 5:
		err = x.anyOf(
			func() error { return coll.Allgather(ctx, c, own, all) },
			func() *proc.Request { return coll.Iallgather(c, own, all) },
			func() (*proc.Request, error) { return coll.AllgatherInit(c, own, all) })
	case 6:
		parts, err = coll.Allgatherv(ctx, c, own)
	case 7:
		err = x.either(
			func() error { return coll.AllgathervInto(ctx, c, own, parts) },
			func() *proc.Request { return coll.IallgathervInto(c, own, parts) })
	case 8:
		err = x.either(
			func() error { return coll.AllgatherLayout(ctx, c, own, nil, all, layouts) },
			func() *proc.Request { return coll.IallgatherLayout(c, own, nil, all, layouts) })
	case 9:
		parts, err = coll.AllgatherValues(ctx, c, own)
	case 10:
		err = x.anyOf(
			func() error { return coll.Alltoall(ctx, c, all, all) },
			func() *proc.Request { return coll.Ialltoall(c, all, all) },
			func() (*proc.Request, error) { return coll.AlltoallInit(c, all, all) })
	case 11:
		for rank := range parts {
			parts[rank] = newPayload(x.words>>rank, c.Rank(), x.n)
		}
		parts, err = coll.Alltoallv(ctx, c, parts)
	case 12:
		err = x.either(
			func() error { return coll.AlltoallvInto(ctx, c, parts, parts) },
			func() *proc.Request { return coll.IalltoallvInto(c, parts, parts) })
	case 13:
		err = x.either(
			func() error { return coll.AlltoallLayout(ctx, c, all, layouts, all, layouts) },
			func() *proc.Request { return coll.IalltoallLayout(c, all, layouts, all, layouts) })
	}
	if err == nil && (choice >= toRootOnly || c.Rank() == root) {
		for rank := range c.Size() {
			expect(x.Rank, parts[rank], rank, x.n)
		}
	}
	return err
}
