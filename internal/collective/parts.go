package collective

import "github.com/weft/weft/internal/elem"

// The uneven collectives into the caller's memory, whose parts may also be picked by layouts.
// Only the two ends of a part know its length, so as a message each goes straight from one to
// the other. Even an empty one does, since that is how a wrong length shows.

// gatherParts costs p-1 messages into the root.
func (t *team) gatherParts(root int, own elem.Buffer, parts *elem.Parts) {
	if t.postsParts() {
		t.gatherPartsBoard(root, own, parts)
		return
	}
	if t.me != root {
		t.call.Send(root, own)
		return
	}
	t.copyPart(parts.At(root), own) // first, since own may overlap the other parts
	for i := 1; i < t.size; i++ {
		src := t.wrap(root + i)
		t.recvInTurn(i, src, parts.At(src))
	}
}

// scatterParts costs p-1 messages out of the root.
func (t *team) scatterParts(root int, parts *elem.Parts, own elem.Buffer) {
	if t.me == root {
		t.checkPart(own, parts.At(root))
	}
	switch {
	case t.postsParts():
		t.scatterPartsBoard(root, parts, own)
	case t.me != root:
		t.call.Recv(root, own)
	default:
		for i := 1; i < t.size; i++ {
			dst := t.wrap(root + i)
			t.call.StartSend(dst, parts.At(dst))
		}
		t.keepPart(own, parts)
	}
}

// keepPart delivers the root's part to itself while the others are on their way, unless that would overwrite one.
func (t *team) keepPart(own elem.Buffer, parts *elem.Parts) {
	for member := range t.size {
		if member != t.me && elem.Overlap(own.Mem, parts.At(member).Mem) {
			t.call.Wait()
			break
		}
	}
	t.copyPart(own, parts.At(t.me))
}

// alltoallParts is the pairwise exchange, and costs p-1 messages.
func (t *team) alltoallParts(send, recv *elem.Parts) {
	t.checkPart(recv.At(t.me), send.At(t.me))
	if t.postsParts() {
		t.alltoallPartsBoard(send, recv)
		return
	}
	staged := t.stagedParts(send, recv, 0)
	t.copyPart(recv.At(t.me), staged.At(t.me))
	for i := 1; i < t.size; i++ {
		dst, src := t.wrap(t.me+i), t.wrap(t.me-i)
		t.call.StartSend(dst, staged.At(dst))
		t.recvInTurn(i, src, recv.At(src))
	}
}

// allgatherParts has every rank's lengths, so it can use the board, or pass parts on as
// allgatherDoubling does. That costs p-1 messages in ⌈log p⌉ rounds.
func (t *team) allgatherParts(own elem.Buffer, parts *elem.Parts) {
	t.copyPart(parts.At(t.me), own)
	if t.maxPost > 0 {
		longest := 0
		for member := range t.size {
			longest = max(longest, parts.At(member).Len())
		}
		if t.mayGoDirect(longest) && t.allAllocated(own, 0, t.size) {
			t.allgatherDirect(own, parts.At)
			return
		}
		for p := range t.call.Pieces(longest, t.pieceBytes(1)) {
			t.allgatherPartsBoard(parts, p)
		}
		return
	}
	for step := 1; step < t.size; step *= 2 {
		for i := range min(step, t.size-step) {
			t.call.StartSend(t.wrap(t.me-step), parts.At(t.wrap(t.me+i)))
			t.call.StartRecv(t.wrap(t.me+step), parts.At(t.wrap(t.me+step+i)))
		}
		t.call.Wait()
	}
}

// checkPart rejects a part for the caller itself that does not fit.
func (t *team) checkPart(dst, src elem.Buffer) {
	if dst.Len() != src.Len() {
		t.call.Fail(t.call.Comm().LengthError(t.call.Digest(), t.me, int64(src.Len()), dst.Len()))
	}
}

// copyPart is a step that delivers the caller's part to itself. The two may overlap.
func (t *team) copyPart(dst, src elem.Buffer) {
	t.checkPart(dst, src)
	if src.Scattered() && dst.Scattered() || (src.Scattered() || dst.Scattered()) && elem.Overlap(src.Mem, dst.Mem) {
		src = t.packed(src)
	}
	switch {
	case !t.call.Due():
	case src.Scattered():
		src.Pack(dst.Mem, 0)
	default:
		dst.Unpack(src.Mem, 0)
	}
}

// packed returns a copy of buf in scratch.
func (t *team) packed(buf elem.Buffer) elem.Buffer {
	mem := t.call.Scratch(buf.Len())
	if t.call.Due() {
		buf.Pack(mem, 0)
	}
	return elem.Raw(mem)
}

// stagedParts returns send, or copies of its parts if one would be overwritten before it has gone.
// Those of up to so many bytes will have gone by then.
func (t *team) stagedParts(send, recv *elem.Parts, gone int) *elem.Parts {
	overlaps := false
	for dst := range t.size {
		out := send.At(dst)
		for src := 0; src < t.size && dst != t.me && out.Len() > gone; src++ {
			overlaps = overlaps || elem.Overlap(out.Mem, recv.At(src).Mem)
		}
	}
	if !overlaps {
		return send
	}
	copies := make([]elem.Buffer, t.size)
	for member := range copies {
		copies[member] = t.packed(send.At(member))
	}
	return new(elem.Picked(copies))
}
