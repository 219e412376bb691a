package collective

import (
	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
)

// This file chooses the algorithms of the collectives that only move data.

// Barrier returns once every rank has called it.
func Barrier(k *pt2pt.Call) {
	if h := k.Comm().Hosts(); h.Layered {
		local, leaders := layers(k, h, nobody)
		local.fanIn()
		if local.me == 0 {
			leaders.barrier()
		}
		local.bcastBinomial(nil)
		return
	}
	if t := everyone(k); t.oversubscribed() {
		t.barrierWide()
	} else {
		t.barrier()
	}
}

// Bcast gives every rank the root's buf.
func Bcast(k *pt2pt.Call, root int, buf []byte) {
	if k.Failed() {
		return
	}
	h := k.Comm().Hosts()
	if !h.Layered {
		everyone(k).bcast(root, buf)
		return
	}
	local, leaders := layers(k, h, root)
	leader := leaderAmong(h, root)
	if local.me == leader {
		leaders.bcast(h.Of[root], buf)
	}
	local.bcast(leader, buf)
}

func (t team) bcast(root int, buf []byte) {
	// Up to four ranks, the tree has the root send the data no more than twice either.
	t = t.from(root)
	if t.size > 4 && t.large(len(buf), bcastBytes) {
		t.bcastScatter(buf)
	} else {
		t.bcastBinomial(buf)
	}
}

// Gather puts every rank's block into the root's all, which own may overlap.
func Gather(k *pt2pt.Call, root int, own, all []byte) {
	switch t := everyone(k).from(root); {
	case k.Failed():
	case t.large(len(own), gatherBytes):
		t.gatherDirect(own, all)
	default:
		t.gatherBinomial(own, all)
	}
}

// Scatter gives every rank its block of the root's all, which own may overlap.
func Scatter(k *pt2pt.Call, root int, all, own []byte) {
	switch t := everyone(k).from(root); {
	case k.Failed():
	case t.large(len(own), gatherBytes):
		t.scatterDirect(all, own)
	default:
		t.scatterBinomial(all, own)
	}
}

// Allgather puts every rank's block into every rank's all, which own may overlap.
func Allgather(k *pt2pt.Call, own, all []byte) {
	if k.Failed() {
		return
	}
	t := everyone(k)
	blocks := division{parts: t.size, count: t.size, unit: len(own)}
	t.allgather(own, all, &blocks)
}

func (t *team) allgather(own, all []byte, blocks *division) {
	copy(blocks.of(all, t.me, 1), own)
	if t.size <= 3 || t.large(len(all), allgatherBytes) { // with three, no run wraps
		t.allgatherDoubling(all, blocks, nobody)
	} else {
		t.allgatherBruck(all, blocks)
	}
}

// Alltoall gives rank r block r of every rank's send, which recv may overlap.
func Alltoall(k *pt2pt.Call, send, recv []byte) {
	if k.Failed() {
		return
	}
	if elem.Overlap(send, recv) {
		staged := pool.Copy(send)
		defer pool.Put(staged)
		send = staged.B
	}
	// Up to three ranks, Bruck's algorithm saves no message.
	if t := everyone(k); t.size <= 3 || t.large(len(send)/t.size, alltoallBytes) {
		t.alltoallPairwise(send, recv)
	} else {
		t.alltoallBruck(send, recv)
	}
}
