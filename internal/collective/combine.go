package collective

import (
	"fmt"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
)

// This file chooses the algorithms of the collectives that combine data. In all
// of them, send and recv may overlap in any way.

// copyIfOverlapping returns a send that either is recv or does not overlap it.
func copyIfOverlapping(send, recv []byte) []byte {
	if elem.Overlap(send, recv) {
		copy(recv, send)
		return recv
	}
	return send
}

// layered reports whether a reduction may work within each host first, which
// reorders the ranks unless each host's are consecutive.
func layered(h *pt2pt.Hosts, op *elem.Reducer) bool {
	return h.Layered && (h.Consecutive || op.Commutes)
}

// Allreduce gives every rank the combination of all ranks' send.
func Allreduce(k *pt2pt.Call, send, recv []byte, op elem.Reducer) {
	if k.Failed() {
		return
	}
	send = copyIfOverlapping(send, recv)
	x := reduction{team: everyone(k), op: op}
	if h := k.Comm().Hosts(); layered(h, &op) {
		local, leaders := layers(k, h, nobody)
		x.team = local
		x.reduce(0, recv, send)
		if local.me == 0 {
			x.team = leaders
			x.allreduce(recv, recv)
		}
		local.bcast(0, recv)
	} else {
		x.allreduce(recv, send)
	}
	x.release()
}

func (x *reduction) allreduce(acc, own []byte) {
	switch {
	case x.size == 1:
		copy(acc, own)
	case x.large(len(own), allreduceBytes):
		if x.oversubscribed() {
			x.barrierWide() // to meet any rank that chose that tree
		}
		x.allreduceHalving(acc, own)
	case x.oversubscribed():
		x.allreduceWide(acc, own)
	default:
		x.allreduceDoubling(acc, own)
	}
}

// Reduce gives the root the combination of all ranks' send. Elsewhere recv is ignored.
func Reduce(k *pt2pt.Call, root int, send, recv []byte, op elem.Reducer) {
	if k.Failed() {
		return
	}
	x := reduction{team: everyone(k), op: op}
	if x.me == root {
		send = copyIfOverlapping(send, recv)
	} else {
		acc := pool.Get(len(send))
		defer pool.Put(acc)
		recv = acc.B
	}
	if h := k.Comm().Hosts(); layered(h, &op) {
		local, leaders := layers(k, h, root)
		leader := leaderAmong(h, root)
		x.team = local
		x.reduce(leader, recv, send)
		if local.me == leader {
			x.team = leaders
			x.reduce(h.Of[root], recv, recv)
		}
	} else {
		x.reduce(root, recv, send)
	}
	x.release()
}

func (x *reduction) reduce(root int, acc, own []byte) {
	switch {
	case x.size == 1:
		copy(acc, own)
	case x.size > 3 && x.large(len(own), reduceBytes): // with fewer, halving only adds to what the root receives
		x.reduceHalving(root, acc, own)
	default:
		x.reduceBinomial(root, acc, own)
	}
}

// Scan gives each rank the combination of send on the ranks up to itself.
func Scan(k *pt2pt.Call, send, recv []byte, op elem.Reducer) {
	if !k.Failed() {
		x := reduction{team: everyone(k), op: op}
		x.scan(recv, copyIfOverlapping(send, recv))
	}
}

// Exscan is Scan without the caller's own. It moves every contribution one rank
// on, and scans all the ranks but the first.
func Exscan(k *pt2pt.Call, send, recv []byte, op elem.Reducer) {
	if k.Failed() {
		return
	}
	t := everyone(k)
	if t.me > 0 && elem.Overlap(send, recv) {
		staged := pool.Copy(send)
		defer pool.Put(staged)
		send = staged.B
	}
	if t.me+1 < t.size {
		t.startSend(t.me+1, send)
	}
	if t.me > 0 {
		t.recv(t.me-1, recv)
		x := reduction{team: team{call: k, size: t.size - 1, me: t.me - 1, base: 1}, op: op}
		x.scan(recv, recv)
	}
	k.Wait()
}

func (x *reduction) scan(acc, own []byte) {
	if x.me == 0 {
		copy(acc, own)
	}
	if x.size > 2 && x.large(len(own)/x.size, scanBytes) {
		x.scanPipeline(acc, own)
	} else {
		x.scanDoubling(acc, own)
	}
	x.release()
}

// ReduceScatter gives each rank its block of the combination of all ranks' send.
// The blocks are as long as the ranks' recv.
func ReduceScatter(k *pt2pt.Call, send, recv []byte, op elem.Reducer) {
	x := reduction{team: everyone(k), op: op}
	blocks, total := x.measure(len(recv))
	if !k.Failed() && total != int64(len(send)) {
		k.Fail(fmt.Errorf("%w: the ranks' blocks add up to %d bytes, and send has %d", errs.ErrCount, total, len(send)))
	}
	if k.Failed() {
		return
	}
	acc := pool.Get(len(send))
	defer pool.Put(acc)
	if x.size > 1 && x.large(len(send), reduceScatterBytes) {
		x.reduceScatterHalving(&blocks, acc.B, send, recv)
	} else {
		x.allreduceWhole(acc.B, send)
		if !k.Failed() {
			copy(recv, blocks.of(acc.B, x.me, 1))
		}
	}
	x.release()
}

// allreduceWhole is reduce-scatter for latency: every rank computes everything.
func (x *reduction) allreduceWhole(acc, own []byte) {
	if x.size == 1 {
		copy(acc, own)
	}
	x.allreduceDoubling(acc, own)
}

// measure tells every rank the length of every rank's block. The division is
// valid only if the total fits an int.
func (t *team) measure(own int) (blocks division, total int64) {
	blocks.offsets = make([]int, t.size+1)
	for member, n := range gather(t, int64(own)) {
		if n < 0 || n > 1<<46 {
			t.call.Fail(errGarbled)
		}
		total += n
		blocks.offsets[member+1] = int(total)
	}
	return blocks, total
}
