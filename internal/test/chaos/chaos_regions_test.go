package chaos

import (
	"fmt"
	"slices"

	"github.com/weft/weft/osc/rdma"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// An originSlot is one origin's part of a region: a counter, and then room for a payload.
type originSlot struct {
	key         rdma.Key
	offset      int64
	puts        uint64
	least, most uint64 // the counter's bounds, which an addition that gave up moves apart
}

// regions returns a strand that writes to an originSlot on every rank, and reads it back.
func (a *actor) regions() func() {
	d := newDice(a.seed, fmt.Sprint("regions", a.ID))
	domain, err := rdma.Open(a.Ctx, a.World)
	a.Must(err)
	originWords := 1 + minPayloadWords + longWords(a.config)
	const access = rdma.Read | rdma.Write | rdma.Atomic
	var region *rdma.Region
	if d.oneIn(2) {
		region, _, err = rdma.Alloc[uint64](domain, a.Size*originWords, access)
	} else {
		region, err = rdma.Register(domain, make([]uint64, a.Size*originWords), access)
	}
	a.Must(err)
	keys := make([]rdma.Key, a.Size)
	a.Must(coll.Allgather(a.Ctx, a.World, []rdma.Key{region.Key()}, keys))
	var slots []*originSlot
	for _, key := range keys {
		slots = append(slots, &originSlot{key: key, offset: int64(8 * a.ID * originWords)})
	}
	return func() {
		for !a.calm.Load() {
			i, use := d.IntN(len(slots)), a.putAndGet
			if d.oneIn(3) {
				use = a.count
			}
			if a.lost(use(d, domain, slots[i])) {
				slots = slices.Delete(slots, i, i+1)
			}
			a.rest(d)
		}
		// A Close that meets a death does not wait for the others, who still use this rank's keys.
		if len(a.victims) > 0 {
			a.meet(a.survivors(), "regions done")
		}
		a.lost(domain.Close(a.Ctx))
	}
}

// putAndGet waits for nothing in between, so each Get must see the Put before it and no later one.
func (a *actor) putAndGet(d dice, domain *rdma.Domain, l *originSlot) error {
	var requests []*proc.Request
	got := make([][]uint64, 1+d.IntN(3))
	for i := range got {
		out := newPayload(d.upTo(longWords(a.config)), a.ID, l.puts+uint64(i))
		got[i] = make([]uint64, len(out))
		requests = append(requests, rdma.Put(domain, l.key, l.offset+8, out), rdma.Get(domain, l.key, l.offset+8, got[i]))
	}
	if err := proc.WaitAll(a.Ctx, requests...); err != nil {
		return err
	}
	for _, buf := range got {
		expect(a.Rank, buf, a.ID, l.puts)
		l.puts++
	}
	return nil
}

func (a *actor) count(d dice, domain *rdma.Domain, l *originSlot) error {
	ctx, cancel := a.deadline(d, d.oneIn(3))
	defer cancel()
	old, err := domain.FetchAdd(ctx, l.key, l.offset, 1)
	switch {
	case a.gaveUp(err):
		l.most++
	case err != nil:
		return err
	case old < l.least || old > l.most:
		a.Fatalf("the counter was %d, want %d to %d", old, l.least, l.most)
	default:
		l.least, l.most = old+1, old+1
	}
	return nil
}
