package coll_test

import (
	"context"
	"fmt"
	"slices"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// This file wraps every collective in one form, which makes the inputs, calls it
// and compares what it yields with a serial computation. Any rank can compute
// the inputs of any other, so the reference needs no communication.

// An operator is an Op with its meaning for two elements.
type operator struct {
	name  string
	op    proc.Op
	apply func(left, right uint64) uint64
}

func userOperator(name string, commutative bool, apply func(left, right uint64) uint64) operator {
	return operator{name, proc.NewOp(commutative, func(left, right []uint64) {
		for i := range right {
			right[i] = apply(left[i], right[i])
		}
	}), apply}
}

var (
	sum = operator{"Sum", proc.Sum, func(a, b uint64) uint64 { return a + b }}

	// An element is the map x → high·x + low on 32 bits, with high made odd so
	// that no operand is ever multiplied away.
	compose = userOperator("compose", false, func(f, g uint64) uint64 {
		scale := uint32(g>>32) | 1
		return uint64(scale*(uint32(f>>32)|1))<<32 | uint64(scale*uint32(f)+uint32(g))
	})

	sumPlusOne = userOperator("sum plus one", true, func(a, b uint64) uint64 { return a + b + 1 })
)

// An overlap says where send and recv lie in relation to each other.
type overlap string

const (
	apart      overlap = ""
	inPlace    overlap = "in place"
	sameStart  overlap = "same start"
	sendAhead  overlap = "send ahead"
	recvAhead  overlap = "recv ahead"
	ownBlock   overlap = "own block" // the shorter is the caller's block of the longer
	nilOffRoot overlap = "nil off the root"
)

var overlaps = []overlap{apart, inPlace, sameStart, sendAhead, recvAhead, ownBlock, nilOffRoot}

// A trial is the arguments of one call.
type trial struct {
	ctx      context.Context // nil means the job's
	root     int
	count    int
	operator operator // zero means sum
	overlap  overlap
	seed     int
	await    func(*proc.Request) error // how a request is waited for; nil means with Wait

	is   trait // of the collective, which try fills in
	gaps bool  // the buffers have them, for layouts to pass over
}

func (a trial) String() string {
	return fmt.Sprintf("root %d, count %d, operator %q, overlap %q", a.root, a.count, a.operator.name, a.overlap)
}

// input returns n elements that depend on the rank, the seed and the count, so
// that data from another call, or from a rank that disagrees, never looks right.
func (a trial) input(rank, n int) []uint64 {
	values := make([]uint64, n)
	x := uint64(rank+1)<<48 ^ uint64(a.seed)<<24 ^ uint64(a.count)
	for i := range values {
		x = (x ^ x>>29) * 0x9E3779B97F4A7C15
		values[i] = x
	}
	return values
}

// fold reduces the inputs of the ranks below end, in order.
func (a trial) fold(end, n int) []uint64 {
	if end == 0 {
		return nil
	}
	result := a.input(0, n)
	for rank := 1; rank < end; rank++ {
		for i, v := range a.input(rank, n) {
			result[i] = a.operator.apply(result[i], v)
		}
	}
	return result
}

func (a trial) block(all []uint64, rank int) []uint64 { return all[rank*a.count:][:a.count] }

// part returns what one rank has for another in an uneven form. A third of the
// parts are empty.
func (a trial) part(from, to int) []uint64 {
	return a.input(from+to<<8, []int{a.count, 0, a.count / 3}[(from+2*to+a.seed)%3])
}

func perRank(size int, part func(rank int) []uint64) [][]uint64 {
	parts := make([][]uint64, size)
	for rank := range parts {
		parts[rank] = part(rank)
	}
	return parts
}

// A collective is one function of the package.
type collective struct {
	name string
	kind string // as errors name it; ranks may make one call with any collectives of a kind
	is   trait
	call func(m member, a trial) error
}

type trait int

const (
	rooted      trait = 1 << iota
	fromRoot          // the data flows from the root, not to it
	reducing          // it takes an operator
	twoBuffers        // it takes send and recv, which may overlap
	even              // the ranks must agree on the count
	needsAll          // no rank can finish without every other
	nonblocking       // its context bounds only the wait
	persistent
)

// forms returns the blocking, nonblocking and persistent forms of a collective, as far as they have names.
func forms(kind string, is trait, call func(member, trial) error, names ...string) (family []collective) {
	for i, name := range names {
		family = append(family, collective{name, kind, is | []trait{0, nonblocking, nonblocking | persistent}[i], call})
	}
	return family
}

var families = [][]collective{
	forms("Barrier", needsAll, barrier, "Barrier", "Ibarrier"),
	forms("Bcast", rooted|fromRoot|even, bcast, "Bcast", "Ibcast", "BcastInit"),
	forms("Bcast", rooted|fromRoot|even, bcastLayout, "BcastLayout", "IbcastLayout"),
	forms("Reduce", rooted|reducing|twoBuffers|even, reduce, "Reduce", "Ireduce"),
	forms("Allreduce", reducing|twoBuffers|even|needsAll, allreduce, "Allreduce", "Iallreduce", "AllreduceInit"),
	forms("Allreduce", reducing|needsAll, allreduceOfOne, "AllreduceOne"),
	forms("Scan", reducing|twoBuffers|even, scanning(coll.Scan[uint64], coll.Iscan[uint64], 1), "Scan", "Iscan"),
	forms("Exscan", reducing|twoBuffers|even, scanning(coll.Exscan[uint64], coll.Iexscan[uint64], 0), "Exscan", "Iexscan"),
	forms("ReduceScatter", reducing|twoBuffers|even|needsAll, reduceScatter(func(a trial, _ int) int { return a.count }),
		"ReduceScatter", "IreduceScatter"),
	forms("ReduceScatter", reducing|twoBuffers, reduceScatter(func(a trial, rank int) int { return len(a.part(rank, 0)) }),
		"ReduceScatter unequal", "IreduceScatter unequal"),
	forms("Gather", rooted|twoBuffers|even, gather, "Gather", "Igather"),
	forms("Scatter", rooted|fromRoot|twoBuffers|even, scatter, "Scatter", "Iscatter"),
	forms("Allgather", twoBuffers|even|needsAll, allgather, "Allgather", "Iallgather", "AllgatherInit"),
	forms("Alltoall", twoBuffers|even|needsAll, alltoall, "Alltoall", "Ialltoall", "AlltoallInit"),
	forms("Gatherv", rooted, gatherv(coll.Gatherv[uint64]), "Gatherv"),
	forms("Scatterv", rooted|fromRoot, scatterv(coll.Scatterv[uint64]), "Scatterv"),
	forms("Allgatherv", needsAll, allgatherv(coll.Allgatherv[uint64]), "Allgatherv"),
	forms("Alltoallv", needsAll, alltoallv, "Alltoallv"),
	forms("GathervInto", rooted|twoBuffers, gathervInto, "GathervInto", "IgathervInto"),
	forms("GathervInto", rooted|twoBuffers, gatherLayout, "GatherLayout", "IgatherLayout"),
	forms("ScattervInto", rooted|fromRoot|twoBuffers, scattervInto, "ScattervInto", "IscattervInto"),
	forms("ScattervInto", rooted|fromRoot|twoBuffers, scatterLayout, "ScatterLayout", "IscatterLayout"),
	forms("AllgathervInto", twoBuffers|needsAll, allgathervInto, "AllgathervInto", "IallgathervInto"),
	forms("AllgathervInto", twoBuffers|needsAll, allgatherLayout, "AllgatherLayout", "IallgatherLayout"),
	forms("AlltoallvInto", twoBuffers|needsAll, alltoallvInto, "AlltoallvInto", "IalltoallvInto"),
	forms("AlltoallvInto", twoBuffers|needsAll, alltoallLayout, "AlltoallLayout", "IalltoallLayout"),
	forms("BcastValue", rooted|fromRoot, bcastValue, "BcastValue"),
	forms("GatherValues", rooted, gatherv(gatherValues), "GatherValues"),
	forms("ScatterValues", rooted|fromRoot, scatterv(scatterValues), "ScatterValues"),
	forms("AllgatherValues", needsAll, allgatherv(allgatherValues), "AllgatherValues"),
}

var collectives = slices.Concat(families...)

func (c collective) has(t trait) bool { return c.is&t == t }

// having returns the collectives with all the traits.
func having(t trait) []collective {
	return slices.DeleteFunc(slices.Clone(collectives), func(c collective) bool { return !c.has(t) })
}

func named(name string) collective {
	return collectives[slices.IndexFunc(collectives, func(c collective) bool { return c.name == name })]
}

// sample is having with one form of each collective, unless the slow tests are asked for.
// The forms take turns over the paths and the sizes.
func (m member) sample(t trait) (some []collective) {
	if testjob.Long() {
		return having(t)
	}
	for i, family := range families {
		family = slices.DeleteFunc(slices.Clone(family), func(c collective) bool { return !c.has(t) })
		if len(family) > 0 {
			some = append(some, family[(i+m.size+slices.Index(paths, m.Config.Path))%len(family)])
		}
	}
	return some
}

// either makes a call in the form that the trial is for.
func (a trial) either(block func() error, start func() *proc.Request) error {
	switch {
	case a.is&nonblocking == 0:
		return block()
	case a.await != nil:
		return a.await(start())
	}
	return waitFor(a.ctx, start())
}

// anyOf is either for a collective that also has a persistent form.
func (a trial) anyOf(block func() error, start func() *proc.Request, keep func() (*proc.Request, error)) error {
	if a.is&persistent == 0 {
		return a.either(block, start)
	}
	req, err := keep()
	if err != nil {
		// A refusal takes no place in the order, so the other ranks need a call that does.
		_ = a.either(block, start)
		return err
	}
	if err := req.Start(); err != nil {
		return err
	}
	return a.either(block, func() *proc.Request { return req })
}

// try returns the collective's error, or one that matches none of the library's
// if it succeeds with a wrong result.
func (m member) try(c collective, a trial) error {
	if a.ctx == nil {
		a.ctx = m.Ctx
	}
	if a.operator.name == "" {
		a.operator = sum
	}
	a.is = c.is
	if err := c.call(m, a); err != nil {
		return fmt.Errorf("%s as member %d of %d, with %v: %w", c.name, m.me, m.size, a, err)
	}
	return nil
}

// An exchange is one rank's view of a call with two buffers.
type exchange struct {
	send    []uint64
	recvLen int
	want    []uint64 // what recv must then start with; nil if it must not change
}

// run lays both buffers out in one array between guards, and compares all of
// it afterwards. So it also catches a write to send or to spare capacity.
func (x exchange) run(m member, a trial, call func(send, recv []uint64) error) error {
	const guard = 2
	sendAt, recvAt := guard, guard
	sendLen, recvLen := a.spot(m, len(x.send)), a.spot(m, x.recvLen)
	switch a.overlap {
	case apart, nilOffRoot:
		recvAt += sendLen + guard
	case sendAhead:
		sendAt++
	case recvAhead:
		recvAt++
	case ownBlock:
		sendAt += max(recvLen-sendLen, 0) * m.me / max(m.size-1, 1)
		recvAt += max(sendLen-recvLen, 0) * m.me / max(m.size-1, 1)
	}
	memory := a.input(-2-m.me, max(sendAt+sendLen, recvAt+recvLen)+guard)
	a.place(m, memory[sendAt:], x.send)
	want := slices.Clone(memory)
	a.place(m, want[recvAt:], x.want)

	// A call that still used its buffers would spread these zeros, or race with them.
	defer clear(memory)
	if err := call(memory[sendAt:][:sendLen], memory[recvAt:][:recvLen]); err != nil {
		return err
	}
	if err := difference(memory, want); err != nil {
		return fmt.Errorf("with send at %d and recv at %d: %w", sendAt, recvAt, err)
	}
	return nil
}

// spot returns where element i lies in a buffer. Neighbouring members leave different gaps.
func (a trial) spot(m member, i int) int {
	if !a.gaps {
		return i
	}
	return i + i/(1+2*(m.me%2))
}

func (a trial) place(m member, buf, values []uint64) {
	if !a.gaps {
		copy(buf, values)
		return
	}
	for i, v := range values {
		buf[a.spot(m, i)] = v
	}
}

// rootOnly returns buf as a rank passes an argument that only the root uses.
func (a trial) rootOnly(m member, buf []uint64) []uint64 {
	if a.overlap == nilOffRoot && m.me != a.root {
		return nil
	}
	return buf
}

// whole returns the array that a rank passes as both send and recv, with only
// its own block filled.
func (a trial) whole(m member) []uint64 {
	all := make([]uint64, m.size*a.count)
	copy(a.block(all, m.me), a.input(m.me, a.count))
	return all
}

func barrier(m member, a trial) error {
	return a.either(
		func() error { return coll.Barrier(a.ctx, m.comm) },
		func() *proc.Request { return coll.Ibarrier(m.comm) })
}

func bcast(m member, a trial) error {
	a.overlap = inPlace
	return exchange{a.input(m.me, a.count), a.count, a.input(a.root, a.count)}.run(m, a, func(buf, _ []uint64) error {
		return a.anyOf(
			func() error { return coll.Bcast(a.ctx, m.comm, a.root, buf) },
			func() *proc.Request { return coll.Ibcast(m.comm, a.root, buf) },
			func() (*proc.Request, error) { return coll.BcastInit(m.comm, a.root, buf) })
	})
}

func reduce(m member, a trial) error {
	x := exchange{send: a.input(m.me, a.count), recvLen: a.count}
	if m.me == a.root {
		x.want = a.fold(m.size, a.count)
	}
	return x.run(m, a, func(send, recv []uint64) error {
		return a.either(
			func() error { return coll.Reduce(a.ctx, m.comm, a.root, send, a.rootOnly(m, recv), a.operator.op) },
			func() *proc.Request { return coll.Ireduce(m.comm, a.root, send, a.rootOnly(m, recv), a.operator.op) })
	})
}

func allreduce(m member, a trial) error {
	return exchange{a.input(m.me, a.count), a.count, a.fold(m.size, a.count)}.run(m, a, func(send, recv []uint64) error {
		return a.anyOf(
			func() error { return coll.Allreduce(a.ctx, m.comm, send, recv, a.operator.op) },
			func() *proc.Request { return coll.Iallreduce(m.comm, send, recv, a.operator.op) },
			func() (*proc.Request, error) { return coll.AllreduceInit(m.comm, send, recv, a.operator.op) })
	})
}

func allreduceOfOne(m member, a trial) error {
	got, err := coll.AllreduceOne(a.ctx, m.comm, a.input(m.me, 1)[0], a.operator.op)
	if err != nil {
		return err
	}
	return difference([]uint64{got}, a.fold(m.size, 1))
}

// scanning wraps a collective that gives a member the reduction of the ranks below its own plus ahead.
func scanning(
	block func(context.Context, *proc.Comm, []uint64, []uint64, proc.Op) error,
	start func(*proc.Comm, []uint64, []uint64, proc.Op) *proc.Request,
	ahead int,
) func(member, trial) error {
	return func(m member, a trial) error {
		return exchange{a.input(m.me, a.count), a.count, a.fold(m.me+ahead, a.count)}.run(m, a, func(send, recv []uint64) error {
			return a.either(
				func() error { return block(a.ctx, m.comm, send, recv, a.operator.op) },
				func() *proc.Request { return start(m.comm, send, recv, a.operator.op) })
		})
	}
}

func reduceScatter(blockLen func(a trial, rank int) int) func(member, trial) error {
	return func(m member, a trial) error {
		start, total, own := 0, 0, blockLen(a, m.me)
		for rank := range m.size {
			if rank == m.me {
				start = total
			}
			total += blockLen(a, rank)
		}
		x := exchange{a.input(m.me, total), own, a.fold(m.size, total)[start:][:own]}
		return x.run(m, a, func(send, recv []uint64) error {
			return a.either(
				func() error { return coll.ReduceScatter(a.ctx, m.comm, send, recv, a.operator.op) },
				func() *proc.Request { return coll.IreduceScatter(m.comm, send, recv, a.operator.op) })
		})
	}
}

func gathering(m member, a trial) exchange {
	all := slices.Concat(perRank(m.size, func(rank int) []uint64 { return a.input(rank, a.count) })...)
	if a.overlap == inPlace {
		return exchange{a.whole(m), len(all), all}
	}
	return exchange{a.input(m.me, a.count), len(all), all}
}

func gather(m member, a trial) error {
	x := gathering(m, a)
	if m.me != a.root {
		x.want = nil
	}
	return x.run(m, a, func(send, recv []uint64) error {
		return a.either(
			func() error { return coll.Gather(a.ctx, m.comm, a.root, send, a.rootOnly(m, recv)) },
			func() *proc.Request { return coll.Igather(m.comm, a.root, send, a.rootOnly(m, recv)) })
	})
}

func allgather(m member, a trial) error {
	return gathering(m, a).run(m, a, func(send, recv []uint64) error {
		return a.anyOf(
			func() error { return coll.Allgather(a.ctx, m.comm, send, recv) },
			func() *proc.Request { return coll.Iallgather(m.comm, send, recv) },
			func() (*proc.Request, error) { return coll.AllgatherInit(m.comm, send, recv) })
	})
}

func scatter(m member, a trial) error {
	total := m.size * a.count
	x := exchange{a.input(m.me, total), a.count, a.block(a.input(a.root, total), m.me)}
	if a.overlap == inPlace {
		all := slices.Clone(x.send)
		copy(a.block(all, m.me), x.want)
		x.recvLen, x.want = total, all
	}
	return x.run(m, a, func(send, recv []uint64) error {
		return a.either(
			func() error { return coll.Scatter(a.ctx, m.comm, a.root, a.rootOnly(m, send), recv) },
			func() *proc.Request { return coll.Iscatter(m.comm, a.root, a.rootOnly(m, send), recv) })
	})
}

func alltoall(m member, a trial) error {
	total := m.size * a.count
	want := slices.Concat(perRank(m.size, func(rank int) []uint64 { return a.block(a.input(rank, total), m.me) })...)
	return exchange{a.input(m.me, total), total, want}.run(m, a, func(send, recv []uint64) error {
		return a.anyOf(
			func() error { return coll.Alltoall(a.ctx, m.comm, send, recv) },
			func() *proc.Request { return coll.Ialltoall(m.comm, send, recv) },
			func() (*proc.Request, error) { return coll.AlltoallInit(m.comm, send, recv) })
	})
}

// uneven checks a call that sizes its own result. The result must survive the
// loss of what was sent, and an append to each of its parts.
func uneven(send, want [][]uint64, call func(send [][]uint64) ([][]uint64, error)) error {
	passed := perRank(len(send), func(i int) []uint64 { return slices.Clone(send[i]) })
	got, err := call(passed)
	if err != nil {
		return err
	}
	for i := range send {
		if err := difference(passed[i], send[i]); err != nil {
			return fmt.Errorf("part %d of send was written: %w", i, err)
		}
		clear(passed[i])
	}
	if len(got) != len(want) || (got == nil) != (want == nil) {
		return fmt.Errorf("got %d parts (nil: %t), want %d", len(got), got == nil, len(want))
	}
	for _, part := range got {
		_ = append(part, 0)
	}
	for i := range want {
		if err := difference(got[i], want[i]); err != nil {
			return fmt.Errorf("part %d: %w", i, err)
		}
	}
	return nil
}

func (a trial) partsFrom(m member) [][]uint64 {
	return perRank(m.size, func(to int) []uint64 { return a.part(m.me, to) })
}

func (a trial) partsFor(m member, to int) [][]uint64 {
	return perRank(m.size, func(from int) []uint64 { return a.part(from, to) })
}

// partFromRoot returns what the root has for a member, if there is such a root.
func (a trial) partFromRoot(m member, to int) []uint64 {
	if a.root < 0 || a.root >= m.size {
		return nil
	}
	return a.part(a.root, to)
}

func gatherv(call func(context.Context, *proc.Comm, int, []uint64) ([][]uint64, error)) func(member, trial) error {
	return func(m member, a trial) error {
		var want [][]uint64
		if m.me == a.root {
			want = a.partsFor(m, 0)
		}
		return uneven([][]uint64{a.part(m.me, 0)}, want, func(send [][]uint64) ([][]uint64, error) {
			return call(a.ctx, m.comm, a.root, send[0])
		})
	}
}

func scatterv(call func(context.Context, *proc.Comm, int, [][]uint64) ([]uint64, error)) func(member, trial) error {
	return func(m member, a trial) error {
		return uneven(a.partsFrom(m), [][]uint64{a.partFromRoot(m, m.me)}, func(send [][]uint64) ([][]uint64, error) {
			if m.me != a.root {
				send = send[:m.me%2] // ignored, so any length will do
			}
			got, err := call(a.ctx, m.comm, a.root, send)
			return [][]uint64{got}, err
		})
	}
}

func allgatherv(call func(context.Context, *proc.Comm, []uint64) ([][]uint64, error)) func(member, trial) error {
	return func(m member, a trial) error {
		return uneven([][]uint64{a.part(m.me, 0)}, a.partsFor(m, 0), func(send [][]uint64) ([][]uint64, error) {
			return call(a.ctx, m.comm, send[0])
		})
	}
}

func alltoallv(m member, a trial) error {
	return uneven(a.partsFrom(m), a.partsFor(m, m.me), func(send [][]uint64) ([][]uint64, error) {
		return coll.Alltoallv(a.ctx, m.comm, send)
	})
}
