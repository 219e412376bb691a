package collective

import (
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
)

// This file chooses the algorithms of the collectives that only move data.

// barrierAcrossHosts returns once every rank has called it.
func (t *team) barrierAcrossHosts() {
	h := t.call.Comm().Hosts()
	if !h.Layered {
		t.barrier()
		return
	}
	local, leaders := layers(t.call, h, nobody)
	local.fanIn()
	if local.me == 0 {
		leaders.barrier()
	}
	local.fanOut()
	if t.call.Due() {
		takeEarlierFrames(t.call.Comm())
	}
}

func (t *team) barrier() {
	switch {
	case t.maxPost > 0:
		t.barrierBoard()
	case t.oversubscribed():
		t.barrierWide()
	default:
		t.barrierDissemination()
	}
}

// fanIn is a gather of nothing: member 0 goes on once all have called it.
func (t *team) fanIn() { t.gather(0, nil, nil) }

// fanOut is a broadcast of nothing.
func (t *team) fanOut() { t.bcast(0, nil) }

// bcastInPieces gives every rank the root's buf.
func (t *team) bcastInPieces(root int, buf elem.Buffer) {
	k := t.call
	for p := range k.Pieces(buf.Len(), t.pieceBytes(1)) {
		if !buf.Scattered() {
			t.bcastAcrossHosts(root, p.Of(buf.Mem))
			continue
		}
		packed := k.Scratch(p.Len())
		if t.me == root && k.Due() {
			buf.Pack(packed, p.At)
		}
		t.bcastAcrossHosts(root, packed)
		if t.me != root && k.Due() {
			buf.Unpack(packed, p.At)
		}
	}
}

func (t *team) bcastAcrossHosts(root int, buf []byte) {
	h := t.call.Comm().Hosts()
	if !h.Layered {
		t.bcast(root, buf)
		return
	}
	local, leaders := layers(t.call, h, root)
	leader := leaderAmong(h, root)
	if local.me == leader {
		leaders.bcast(h.Of[root], buf)
	}
	local.bcast(leader, buf)
}

func (t *team) bcast(root int, buf []byte) {
	switch {
	case t.mayGoDirect(len(buf)) && t.allAllocated(elem.Raw(buf), root, root+1):
		t.from(root).bcastDirect(buf)
	case t.maxPost > 0:
		t.bcastBoard(root, buf)
	case t.size > 4 && t.large(len(buf), bcastBytes) && !t.oversubscribed(): // with four, the tree too has the root send only twice
		t.from(root).bcastScatter(buf)
	default:
		t.from(root).bcastBinomial(buf)
	}
}

// gather puts every rank's block into the root's all, which own may overlap.
func (t *team) gather(root int, own, all []byte) {
	switch {
	case t.maxPost > 0 && t.fitsBoard(len(own), moveBoardBytes):
		t.gatherBoard(root, own, all)
	case t.maxPost > 0 || t.large(len(own), gatherBytes):
		t.gatherDirect(root, own, all)
	default:
		t.from(root).gatherBinomial(own, all)
	}
}

// scatter gives every rank its block of the root's all, which own may overlap.
func (t *team) scatter(root int, all, own []byte) {
	switch {
	case t.maxPost > 0 && t.fitsBoard(len(own)*t.size, moveBoardBytes):
		t.scatterBoard(root, all, own)
	case t.maxPost > 0 || t.large(len(own), gatherBytes):
		t.scatter(root, nil, nil) // to meet any rank that chose otherwise
		t.from(root).scatterDirect(all, own)
	default:
		t.from(root).scatterBinomial(all, own)
	}
}

// allgatherInPieces is allgather of equal blocks that may be long.
func (t *team) allgatherInPieces(own, all []byte) {
	blocks := t.blocks(len(own))
	if t.maxPost == 0 {
		t.allgather(own, all, &blocks)
	} else if !t.allgatherIfAllocated(own, all, &blocks, len(own)) {
		for p := range t.call.Pieces(len(own), t.pieceBytes(1)) {
			t.allgatherBoard(own, all, &blocks, p)
		}
	}
}

// allgatherIfAllocated reports whether it has taken the place of the board.
func (t *team) allgatherIfAllocated(own, all []byte, blocks *division, longest int) bool {
	if !t.mayGoDirect(longest) || !t.allAllocated(elem.Raw(own), 0, t.size) {
		return false
	}
	t.call.Copy(blocks.of(all, t.me, 1), own)
	t.allgatherDirect(elem.Raw(own), func(member int) elem.Buffer { return elem.Raw(blocks.of(all, member, 1)) })
	return true
}

// allgather puts every rank's block into every rank's all, which own may overlap.
func (t *team) allgather(own, all []byte, blocks *division) {
	if t.maxPost > 0 {
		if longest := blocks.longest(t.size); !t.allgatherIfAllocated(own, all, blocks, longest) {
			t.allgatherBoard(own, all, blocks, pt2pt.Span{End: longest})
		}
		return
	}
	t.call.Copy(blocks.of(all, t.me, 1), own)
	if t.size <= 3 || t.large(len(all), allgatherBytes) { // with three, no run wraps
		t.allgatherDoubling(all, blocks, nobody)
	} else {
		t.allgatherBruck(all, blocks)
	}
}

// minAlltoallPiece keeps the messages of a large job long enough to be fast.
const minAlltoallPiece = 64 << 10

// alltoallInPieces gives rank r block r of every rank's send, which recv may overlap.
func (t *team) alltoallInPieces(send, recv []byte) {
	k, block := t.call, len(send)/t.size
	send = t.copyIfOverlapping(send, recv)
	piece := max(t.pieceBytes(1)/t.size, min(t.pieceBytes(1), minAlltoallPiece)) // in place, a rank keeps one for each member
	switch {
	case t.maxPost > 0 && t.fitsBoard(len(send), moveBoardBytes):
		t.alltoallBoard(send, recv)
		return
	case t.maxPost > 0:
		if t.allSay(!same(send, recv), 0, t.size) { // which also meets any rank that chose the board
			piece = t.pieceBytes(1)
		}
	case t.size > 3 && !t.largePart(block, alltoallBytes): // with fewer, Bruck's algorithm saves no message
		t.alltoallBruck(t.staged(send, recv), recv)
		return
	}
	for p := range k.Pieces(block, piece) {
		t.alltoallPairwise(send, recv, p)
	}
}

// copyIfOverlapping returns a send that either is recv or does not overlap it.
func (t *team) copyIfOverlapping(send, recv []byte) []byte {
	if !elem.Overlap(send, recv) {
		return send
	}
	t.call.Copy(recv, send)
	return recv
}

// staged returns send, or a copy of it if it overlaps recv.
func (t *team) staged(send, recv []byte) []byte {
	if !elem.Overlap(send, recv) {
		return send
	}
	staged := t.call.Scratch(len(send))
	t.call.Copy(staged, send)
	return staged
}
