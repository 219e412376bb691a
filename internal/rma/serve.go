package rma

import (
	"errors"

	"github.com/weft/weft/internal/engine"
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
		to.Post(engine.Header{Kind: engine.KindReply, Code: uint16(code), ID: id, Place: uint64(at)}, result[at:at+n], 0)
		if at += n; at == len(result) {
			return
		}
	}
}

// wrote concludes a write to a region, which is nil if the key was bad.
func (t *Table) wrote(r *Region, from *engine.Peer, h *engine.Header, result outcome) {
	if r != nil {
		t.Engine.Notify(&r.Written)
	}
	if h.Flags&flagReply != 0 {
		reply(from, h.ID, result, nil)
	} else {
		r.noteFault(from.Rank, result)
	}
}

func (t *Table) onPut(from *engine.Peer, h *engine.Header, body []byte) error {
	r := t.Find(Key(h.Scope))
	mem, result := r.locate(h.Place, h.Size, Write)
	switch {
	case result != succeeded:
	case h.Flags&flagFlow != 0:
		return r.receive(from, h, mem)
	case len(body) != len(mem):
		return errors.New("a put whose body is not of the size that it states")
	default:
		copy(mem, body)
	}
	t.wrote(r, from, h, result)
	return nil
}

func (t *Table) onGet(from *engine.Peer, h *engine.Header, _ []byte) error {
	r := t.Find(Key(h.Scope))
	mem, result := r.locate(h.Place, h.Size, Read)
	switch {
	case result == succeeded && h.Flags&flagFlow != 0:
		r.send(from, h, mem)
	case len(mem) > maxInlineBytes:
		return errors.New("a long get that does not ask for a flow")
	default:
		reply(from, h.ID, result, mem)
	}
	return nil
}

func (t *Table) onControl(from *engine.Peer, h *engine.Header, body []byte) error {
	if r := t.Find(Key(h.Scope)); r != nil && r.Controller != nil {
		return r.Controller.Control(from, h, body)
	}
	if h.Flags&flagReply != 0 {
		reply(from, h.ID, badKey, nil)
	}
	return nil
}
