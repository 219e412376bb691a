package rma

import (
	"errors"

	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
)

// maxInlineBytes is the longest result that a request may ask to have in
// replies, which may have to be copied aside, and not as a flow.
const maxInlineBytes = 64 << 10

// Reply answers a Control frame that wanted it.
func Reply(to *engine.Peer, id uint32, result []byte) { reply(to, id, succeeded, result) }

// reply answers a request, in as many frames as its result takes.
func reply(to *engine.Peer, id uint32, code outcome, result []byte) {
	for at := 0; ; {
		n := min(len(result)-at, to.Limits.Frame)
		to.Post(&engine.Header{Kind: engine.KindReply, Code: uint16(code), ID: id, Place: uint64(at)}, result[at:at+n], 0)
		at += n
		if at == len(result) {
			return
		}
	}
}

// answer gives a reply with no result. A rank that is closing has ended its
// regions, and keeps quiet about that so that the origin learns the real cause.
func (t *Table) answer(to *engine.Peer, id uint32, code outcome) {
	if code != badKey || t.Engine.Err() == nil {
		reply(to, id, code, nil)
	}
}

// wrote finishes a write to a region, which is nil if the key was bad.
func (t *Table) wrote(r *Region, from *engine.Peer, h *engine.Header, result outcome) {
	if r != nil {
		t.Engine.Notify(&r.Written)
	}
	if h.Flags&flagReply != 0 {
		t.answer(from, h.ID, result)
	} else {
		r.noteFault(from.Rank, result)
	}
}

// Serve handles a frame that has been postponed.
func (t *Table) Serve(from *engine.Peer, h *engine.Header, body []byte) error {
	switch h.Kind {
	case engine.KindWrites:
		return t.onWrites(from, h, body)
	case engine.KindControl:
		return t.onControl(from, h, body)
	}
	return t.onAccess(from, h, body)
}

// onAccess serves a Put, a Get or an update.
func (t *Table) onAccess(from *engine.Peer, h *engine.Header, body []byte) error {
	need := Atomic
	switch h.Kind {
	case engine.KindPut:
		need = Write
	case engine.KindGet:
		need = Read
	}
	r := t.Find(Key(h.Scope))
	mem, result := r.locate(h.Place, h.Size, need)
	switch {
	case h.Flags&flagStop != 0:
		r.stopReceiving(from, h.ID)
	case result != succeeded:
		t.wrote(r, from, h, result)
	case need == Atomic && r.postpones(from):
		return r.Postponer.Postpone(from, h, body)
	case h.Flags&flagRuns != 0:
		return t.servePiece(r, from, h, mem, body)
	case h.Flags&flagPull != 0 && need == Write:
		return t.servePull(r, from, h, mem, body)
	case h.Flags&flagFlow != 0 && need == Write:
		return r.receive(from, h, mem)
	case h.Flags&flagFlow != 0 && need == Read:
		r.send(from, h, mem)
	case len(mem) > maxInlineBytes:
		return errors.New("a long access that does not ask for a flow")
	case need == Read:
		reply(from, h.ID, succeeded, mem)
	case need == Atomic:
		return t.update(r, from, h, mem, body)
	case len(body) != len(mem):
		return errors.New("a put whose body is not of the size that it states")
	default:
		copy(mem, body)
		t.wrote(r, from, h, succeeded)
	}
	return nil
}

var errBadUpdate = errors.New("an update whose operator, element and lengths do not fit")

func (t *Table) update(r *Region, from *engine.Peer, h *engine.Header, mem, operand []byte) error {
	code := Code(h.Code)
	if !code.fits(len(mem)) || len(operand) != code.operandBytes(len(mem)) || len(mem) > len(t.fetched) {
		return errBadUpdate
	}
	turn, ok := r.beginUpdates(1)
	if !ok {
		return r.Postponer.Postpone(from, h, operand)
	}
	if h.Flags&flagFetch == 0 {
		t.Updater.Apply(code, mem, operand, nil, turn.shared)
		turn.end()
		t.wrote(r, from, h, succeeded)
		return nil
	}
	old := t.fetched[:len(mem)]
	t.Updater.Apply(code, mem, operand, old, turn.shared)
	turn.end()
	t.Engine.Notify(&r.Written)
	reply(from, h.ID, succeeded, old)
	return nil
}

// SendControl sends a region's Controller a word, outside any channel and with no reply.
func SendControl(to *engine.Peer, key Key, code uint16, word uint64, flags transport.SendFlags) {
	to.Post(&engine.Header{Kind: engine.KindControl, Code: code, Scope: uint64(key), Place: word}, nil, flags)
}

// WantsReply reports whether a Control frame must be answered.
func WantsReply(h *engine.Header) bool { return h.Flags&flagReply != 0 }

func (t *Table) onControl(from *engine.Peer, h *engine.Header, _ []byte) error {
	if r := t.Find(Key(h.Scope)); r != nil && r.Controller != nil {
		return r.Controller.Control(from, h)
	}
	if h.Flags&flagReply != 0 {
		t.answer(from, h.ID, badKey)
	}
	return nil
}
