package coll_test

import (
	"context"
	"slices"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// This file has the reference's wrappers for the collectives on parts, layouts and values.

// A parted is an exchange whose buffers each hold parts, end to end.
type parted struct{ send, want [][]uint64 }

func (p parted) exchange() exchange {
	want := slices.Concat(p.want...)
	return exchange{slices.Concat(p.send...), len(want), want}
}

// into passes each buffer as its parts.
func (p parted) into(m member, a trial, call func(send, recv [][]uint64) error) error {
	return p.exchange().run(m, a, func(send, recv []uint64) error { return call(cut(send, p.send), cut(recv, p.want)) })
}

func cut(buf []uint64, like [][]uint64) (parts [][]uint64) {
	for _, part := range like {
		parts, buf = append(parts, buf[:len(part)]), buf[len(part):]
	}
	return parts
}

// picked passes buffers with gaps, and a layout for each part.
func (p parted) picked(m member, a trial, call func(send, recv []uint64, from, to []*proc.Layout) error) error {
	a.gaps = true
	return p.exchange().run(m, a, func(send, recv []uint64) error {
		return call(send, recv, a.layouts(m, p.send), a.layouts(m, p.want))
	})
}

func (a trial) layouts(m member, parts [][]uint64) (layouts []*proc.Layout) {
	next := 0
	for _, part := range parts {
		offsets := make([]int, len(part))
		for i := range offsets {
			offsets[i] = a.spot(m, next+i)
		}
		l, err := proc.Indexed(offsets, slices.Repeat([]int{1}, len(part)))
		if err != nil {
			panic(err)
		}
		layouts, next = append(layouts, l), next+len(part)
	}
	return layouts
}

func (a trial) toRoot(m member) parted {
	if m.me != a.root {
		return parted{send: a.toAll(m).send}
	}
	return a.toAll(m)
}

func (a trial) fromRoot(m member) parted {
	p := parted{want: [][]uint64{a.partFromRoot(m, m.me)}}
	if m.me == a.root {
		p.send = a.partsFrom(m)
	}
	return p
}

func (a trial) toAll(m member) parted { return parted{[][]uint64{a.part(m.me, 0)}, a.partsFor(m, 0)} }

func (a trial) toEach(m member) parted { return parted{a.partsFrom(m), a.partsFor(m, m.me)} }

func bcastLayout(m member, a trial) error {
	a.overlap = inPlace
	p := parted{[][]uint64{a.input(m.me, a.count)}, [][]uint64{a.input(a.root, a.count)}}
	return p.picked(m, a, func(buf, _ []uint64, l, _ []*proc.Layout) error {
		return a.either(
			func() error { return coll.BcastLayout(a.ctx, m.comm, a.root, buf, l[0]) },
			func() *proc.Request { return coll.IbcastLayout(m.comm, a.root, buf, l[0]) })
	})
}

func gathervInto(m member, a trial) error {
	return a.toRoot(m).into(m, a, func(send, recv [][]uint64) error {
		return a.either(
			func() error { return coll.GathervInto(a.ctx, m.comm, a.root, send[0], recv) },
			func() *proc.Request { return coll.IgathervInto(m.comm, a.root, send[0], recv) })
	})
}

func gatherLayout(m member, a trial) error {
	return a.toRoot(m).picked(m, a, func(send, recv []uint64, from, to []*proc.Layout) error {
		return a.either(
			func() error { return coll.GatherLayout(a.ctx, m.comm, a.root, send, from[0], recv, to) },
			func() *proc.Request { return coll.IgatherLayout(m.comm, a.root, send, from[0], recv, to) })
	})
}

func scattervInto(m member, a trial) error {
	return a.fromRoot(m).into(m, a, func(send, recv [][]uint64) error {
		return a.either(
			func() error { return coll.ScattervInto(a.ctx, m.comm, a.root, send, recv[0]) },
			func() *proc.Request { return coll.IscattervInto(m.comm, a.root, send, recv[0]) })
	})
}

func scatterLayout(m member, a trial) error {
	return a.fromRoot(m).picked(m, a, func(send, recv []uint64, from, to []*proc.Layout) error {
		return a.either(
			func() error { return coll.ScatterLayout(a.ctx, m.comm, a.root, send, from, recv, to[0]) },
			func() *proc.Request { return coll.IscatterLayout(m.comm, a.root, send, from, recv, to[0]) })
	})
}

func allgathervInto(m member, a trial) error {
	return a.toAll(m).into(m, a, func(send, recv [][]uint64) error {
		return a.either(
			func() error { return coll.AllgathervInto(a.ctx, m.comm, send[0], recv) },
			func() *proc.Request { return coll.IallgathervInto(m.comm, send[0], recv) })
	})
}

func allgatherLayout(m member, a trial) error {
	return a.toAll(m).picked(m, a, func(send, recv []uint64, from, to []*proc.Layout) error {
		return a.either(
			func() error { return coll.AllgatherLayout(a.ctx, m.comm, send, from[0], recv, to) },
			func() *proc.Request { return coll.IallgatherLayout(m.comm, send, from[0], recv, to) })
	})
}

func alltoallvInto(m member, a trial) error {
	return a.toEach(m).into(m, a, func(send, recv [][]uint64) error {
		return a.either(
			func() error { return coll.AlltoallvInto(a.ctx, m.comm, send, recv) },
			func() *proc.Request { return coll.IalltoallvInto(m.comm, send, recv) })
	})
}

func alltoallLayout(m member, a trial) error {
	return a.toEach(m).picked(m, a, func(send, recv []uint64, from, to []*proc.Layout) error {
		return a.either(
			func() error { return coll.AlltoallLayout(a.ctx, m.comm, send, from, recv, to) },
			func() *proc.Request { return coll.IalltoallLayout(m.comm, send, from, recv, to) })
	})
}

// A record holds a pointer, so it can travel only as a value.
type record struct{ Values []uint64 }

func valuesOf(records []record, err error) (parts [][]uint64, _ error) {
	for _, r := range records {
		parts = append(parts, r.Values)
	}
	return parts, err
}

func bcastValue(m member, a trial) error {
	r := record{a.part(m.me, 0)}
	if err := coll.BcastValue(a.ctx, m.comm, a.root, &r); err != nil {
		return err
	}
	return difference(r.Values, a.partFromRoot(m, 0))
}

func gatherValues(ctx context.Context, c *proc.Comm, root int, send []uint64) ([][]uint64, error) {
	return valuesOf(coll.GatherValues(ctx, c, root, record{send}))
}

func allgatherValues(ctx context.Context, c *proc.Comm, send []uint64) ([][]uint64, error) {
	return valuesOf(coll.AllgatherValues(ctx, c, record{send}))
}

func scatterValues(ctx context.Context, c *proc.Comm, root int, send [][]uint64) ([]uint64, error) {
	var records []record
	for _, part := range send {
		records = append(records, record{part})
	}
	r, err := coll.ScatterValues(ctx, c, root, records)
	return r.Values, err
}
