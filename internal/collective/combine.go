package collective

import (
	"fmt"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/pt2pt"
)

// This file chooses the algorithms of the collectives that combine data. In all
// of them, send and recv may overlap in any way.

// inPieces is all of a Reduce, an Allreduce, a Scan or an Exscan.
func (x *reduction) inPieces(kind pt2pt.Kind, root int, send, recv []byte) {
	if kind == pt2pt.Reduce && x.me != root || kind == pt2pt.Exscan && x.me == 0 {
		recv = nil
	}
	send = x.copyIfOverlapping(send, recv)
	for p := range x.call.Pieces(len(send), x.pieceBytes(x.op.Size)) {
		x.scratch = nil
		switch acc, own := p.Of(recv), p.Of(send); kind {
		case pt2pt.Allreduce:
			x.allreduceAcrossHosts(acc, own)
		case pt2pt.Reduce:
			x.reduceAcrossHosts(root, acc, own)
		default:
			x.scan(acc, own, kind == pt2pt.Exscan)
		}
		x.confirm()
	}
}

// confirm keeps a rank from succeeding while the program's operator may yet panic on another.
func (x *reduction) confirm() {
	if x.op.User != nil {
		x.barrierAcrossHosts()
	}
}

// layered reports whether a reduction may work within each host first, which
// reorders the ranks unless each host's are consecutive.
func (x *reduction) layered(h *pt2pt.Hosts) bool {
	return h.Layered && (h.Consecutive || x.op.Commutes)
}

// onBoard reports whether to combine on the board. A user's operator runs without the lock,
// while the board could be unmapped, so it never does.
func (x *reduction) onBoard() bool { return x.maxPost > 0 && x.op.User == nil }

func (x *reduction) allreduceAcrossHosts(acc, own []byte) {
	h := x.call.Comm().Hosts()
	if !x.layered(h) {
		x.allreduce(acc, own)
		return
	}
	local, leaders := layers(x.call, h, nobody)
	x.among(&local).reduce(0, acc, own)
	if local.me == 0 {
		x.among(&leaders).allreduce(acc, acc)
	}
	local.bcast(0, acc)
}

func (x *reduction) allreduce(acc, own []byte) {
	// The wide tree groups the terms in a way of its own, so it never stands in for a board.
	switch wide := x.oversubscribed() && (!x.oneHost || x.op.User != nil); {
	case x.size == 1:
		x.call.Copy(acc, own)
	case x.widens():
		y, sums := x.widen(own)
		y.allreduce(sums, sums)
		x.narrow(acc, sums)
	case x.onBoard() && x.fitsBoard(len(own), allreduceBoardBytes/(x.size-1)):
		x.allreduceBoard(acc, own)
	case x.onBoard():
		x.allreduceSlices(acc, own)
	case x.large(len(own), allreduceBytes):
		if wide {
			x.barrierWide() // to meet any rank that chose that tree
		}
		x.allreduceHalving(acc, own)
	case wide:
		x.allreduceWide(acc, own)
	default:
		x.allreduceDoubling(acc, own)
	}
}

func (x *reduction) reduceAcrossHosts(root int, acc, own []byte) {
	h := x.call.Comm().Hosts()
	if !x.layered(h) {
		x.reduce(root, acc, own)
		return
	}
	local, leaders := layers(x.call, h, root)
	leader := leaderAmong(h, root)
	if local.me == leader && x.me != root {
		acc = x.call.Scratch(len(own))
	}
	x.among(&local).reduce(leader, acc, own)
	if local.me == leader {
		x.among(&leaders).reduce(h.Of[root], acc, acc)
	}
}

// reduce leaves the result in the root's acc. Elsewhere acc is scratch, or nil.
func (x *reduction) reduce(root int, acc, own []byte) {
	if acc == nil && !x.onBoard() && !x.widens() {
		acc = x.call.Scratch(len(own))
	}
	switch {
	case x.size == 1:
		x.call.Copy(acc, own)
	case x.widens():
		y, sums := x.widen(own)
		y.reduce(root, sums, sums)
		if x.me == root {
			x.narrow(acc, sums)
		}
	case x.onBoard() && (x.size <= 3 || x.fitsBoard(len(own), reduceBoardBytes)):
		x.reduceBoard(root, acc, own)
	case x.onBoard():
		x.reduceSlices(root, acc, own)
	case x.size > 3 && x.large(len(own), reduceBytes) && !x.oversubscribed(): // with fewer, halving only adds to what the root receives
		x.reduceHalving(root, acc, own)
	default:
		x.reduceBinomial(root, acc, own)
	}
}

// scan gives each rank the combination of own on the ranks before it and, unless
// exclusive, on itself. Then rank 0 has no acc.
func (x *reduction) scan(acc, own []byte, exclusive bool) {
	switch {
	case x.widens():
		y, sums := x.widen(own)
		y.scan(sums, sums, exclusive)
		x.narrow(acc, sums)
	case x.onBoard() && (x.size == 2 || x.fitsBoard(len(own), x.scanBoardBytes())):
		x.scanBoard(acc, own, exclusive)
	case x.onBoard():
		x.scanBoard(nil, nil, exclusive) // to meet any rank that chose the board
		fallthrough
	default:
		switch pieces := x.chainPieces(len(own)); {
		case !exclusive:
			x.scanByMessages(acc, own)
		case pieces > 0 && x.size > 1 && x.op.User == nil:
			x.exscanPipeline(acc, own, pieces)
		default:
			x.exscanShift(acc, own)
		}
	}
}

// scanBoardBytes returns the most that a scan posts. The board saves waiting, and a chain saves
// work, which is what counts where ranks outnumber processors.
func (x *reduction) scanBoardBytes() int {
	if x.oversubscribed() {
		return 0
	}
	return scanBoardBytes / x.size
}

func (x *reduction) scanByMessages(acc, own []byte) {
	if x.me == 0 {
		x.call.Copy(acc, own)
	}
	if pieces := x.chainPieces(len(own)); pieces > 0 {
		x.scanPipeline(acc, own, pieces)
	} else {
		x.scanDoubling(acc, own)
	}
}

// chainPieces returns in how many pieces a scan of n bytes goes along a chain, or zero if it takes none.
func (x *reduction) chainPieces(n int) int {
	switch {
	case x.size > 2 && x.large(n/x.size, scanBytes):
		return piecesPerRank * x.size
	case x.oneHost && x.op.User == nil: // this groups the terms as the board does
		return 1
	}
	return 0
}

// reduceScatterInPieces gives each rank its block of the combination of all ranks' send.
// The blocks are as long as the ranks' recv. A piece is the same stretch of every block.
func (x *reduction) reduceScatterInPieces(send, recv []byte) {
	k := x.call
	if x.onBoard() && !x.widens() && x.fitsBoard(lengthBytes+len(send), reduceScatterBoardBytes) {
		x.reduceScatterShort(recv, send)
		return
	}
	blocks, total := x.measure(len(recv))
	if !k.Halted() && total != int64(len(send)) {
		k.Fail(blocksError(total, len(send)))
	}
	if k.Halted() {
		return
	}
	longest, stretch := blocks.longest(x.size), whole(x.pieceBytes(1)/x.size, x.op.Size)
	switch {
	case len(send) <= x.pieceBytes(1):
		stretch = longest
	case !same(send, recv) && !same(blocks.of(send, x.me, 1), recv):
		send = x.staged(send, recv) // in those two places, a piece overwrites only what has been taken
	}
	for p := range k.Pieces(longest, stretch) {
		x.scratch = nil
		if stretch >= longest {
			x.reduceScatter(&blocks, recv, send)
		} else {
			stretches, packed := x.packStretches(&blocks, send, p)
			x.reduceScatter(&stretches, p.Of(recv), packed)
		}
		x.confirm()
	}
}

func blocksError(total int64, send int) error {
	return fmt.Errorf("%w: the ranks' blocks add up to %d bytes, and send has %d", errs.ErrCount, total, send)
}

// packStretches puts a piece of every block of send end to end.
func (x *reduction) packStretches(blocks *division, send []byte, p pt2pt.Span) (stretches division, packed []byte) {
	stretches.offsets = x.offsets(x.size)
	for member := range x.size {
		stretches.offsets[member+1] = stretches.offsets[member] + len(p.Of(blocks.of(send, member, 1)))
	}
	packed = x.call.Scratch(stretches.at(x.size))
	if x.call.Due() {
		for member := range x.size {
			copy(stretches.of(packed, member, 1), p.Of(blocks.of(send, member, 1)))
		}
	}
	return stretches, packed
}

// reduceScatter allows result to overlap own in any way.
func (x *reduction) reduceScatter(blocks *division, result, own []byte) {
	switch {
	case x.size == 1:
		x.call.Copy(result, own)
	case x.widens():
		y, sums := x.widen(own)
		wide := division{offsets: x.offsets(x.size)}
		for member := range wide.offsets {
			wide.offsets[member] = 2 * blocks.at(member)
		}
		y.reduceScatter(&wide, sums[:2*len(result)], sums)
		x.narrow(result, sums)
	case x.onBoard() && x.size*x.op.Size <= x.maxPost:
		x.reduceScatterBoard(blocks, result, x.staged(own, result))
	case x.large(len(own), reduceScatterBytes):
		x.reduceScatterHalving(blocks, x.call.Scratch(len(own)), own, result)
	default: // for latency, every rank computes everything
		acc := x.call.Scratch(len(own))
		x.allreduceDoubling(acc, own)
		x.call.Copy(result, blocks.of(acc, x.me, 1))
	}
}
