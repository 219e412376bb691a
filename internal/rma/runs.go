package rma

import (
	"encoding/binary"
	"errors"

	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/engine"
)

// An operation that the target must take in pieces, because it is scattered there
// or is a long update, goes as several frames with flagRuns. Each describes itself,
// so the target never sees a layout and keeps nothing between frames. Place and
// Size give the bounds of the whole operation, so it passes or fails as one.
//
//	count (4) | count × { offset from Place (8) | length (4) } | data
//
// Runs hold whole elements.
const (
	runCountBytes = 4
	runBytes      = 12
	maxPieceBytes = 32 << 10
)

// turnBytes is how much a channel sends in pieces before others have a turn, at the link and
// at the engine's lock. A link may never refuse a frame, and a rank's own never does.
const turnBytes = 1 << 20

// sendPieces sends the next frames of an operation that goes in pieces.
func (o *Op) sendPieces(p *engine.Peer, h engine.Header) engine.Pumped {
	c, size := o.channel, o.Size()
	h.Flags = flagRuns
	if o.Layout != nil {
		lo, hi := o.Layout.Bounds()
		h.Size = uint64(hi-lo) * uint64(o.element.Size)
	}
	if o.annex != nil {
		c.sent = max(c.sent, o.annex.skipped)
	}
	frame := pool.Get(min(p.Limits.Frame, maxPieceBytes))
	defer pool.Put(frame)
	for result := engine.Stalled; c.sent < size; result = engine.Advanced {
		if c.mustWait(o) {
			return result
		}
		body, n := o.nextPiece(frame.B, c.sent)
		if !o.request(p, &h, body, c.sent, min(n, o.length(o.result))) {
			return result
		}
		c.sent += n
		c.steps++
		c.turn += n
		if c.turn >= turnBytes {
			c.turn = 0
			return engine.Yielded
		}
	}
	return engine.Finished
}

// nextPiece builds a frame in room, from the given byte of o on, and returns it with the
// bytes that it covers.
func (o *Op) nextPiece(room []byte, from int) (body []byte, n int) {
	unit, elemBytes := 1, o.element.Size // a piece must not split a unit
	if o.kind == engine.KindUpdate {
		unit = Code(o.code).class().Size()
	}
	body = room[:runCountBytes]
	add := func(offset int64, length int) bool {
		fit := (len(room) - len(body) - runBytes - n) / unit * unit
		length = min(length, fit)
		if length <= 0 {
			return false
		}
		body = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(body, uint64(offset)), uint32(length))
		n += length
		return length < fit
	}
	if o.Layout == nil {
		add(int64(from), o.Size()-from)
	} else {
		// The cursor is in bytes, since an element may be longer than a frame.
		lo, _ := o.Layout.Bounds()
		skip := from % elemBytes
		for offset, length := range o.Layout.Runs(from / elemBytes) {
			if !add(int64(offset-lo)*int64(elemBytes)+int64(skip), length*elemBytes-skip) {
				break
			}
			skip = 0
		}
	}
	binary.LittleEndian.PutUint32(body, uint32((len(body)-runCountBytes)/runBytes))
	if data := o.buffer(o.data); len(data.Mem) > 0 {
		data.Pack(room[len(body):][:n], from)
		body = room[:len(body)+n]
	}
	return body, n
}

var errBadRuns = errors.New("runs that do not fit their frame or their bounds")

// A piece is a frame with flagRuns, as its target reads it.
type piece struct {
	runs, data []byte
	total      int
}

func parsePiece(body []byte) (p piece, err error) {
	if len(body) < runCountBytes {
		return p, errBadRuns
	}
	count, rest := uint64(binary.LittleEndian.Uint32(body)), body[runCountBytes:]
	if count > uint64(len(rest)/runBytes) {
		return p, errBadRuns
	}
	p.runs, p.data = rest[:count*runBytes], rest[count*runBytes:]
	return p, nil
}

// next returns the part of mem that the next run covers, or nil if it is
// malformed. Each run is read once, since a peer can rewrite a ring at any time.
func (p *piece) next(mem []byte) []byte {
	offset, length := binary.LittleEndian.Uint64(p.runs), uint64(binary.LittleEndian.Uint32(p.runs[8:]))
	p.runs = p.runs[runBytes:]
	if length == 0 || length > uint64(maxPieceBytes-p.total) || offset > uint64(len(mem)) || length > uint64(len(mem))-offset {
		return nil
	}
	p.total += int(length)
	return mem[offset : offset+length]
}

// servePiece applies one frame of a Put, a Get or an update whose bounds are mem.
func (t *Table) servePiece(r *Region, from *engine.Peer, h *engine.Header, mem, body []byte) error {
	p, err := parsePiece(body)
	if err != nil {
		return err
	}
	var fetched []byte
	if h.Kind == engine.KindGet || h.Flags&flagFetch != 0 {
		scratch := pool.Get(maxPieceBytes)
		defer pool.Put(scratch)
		fetched = scratch.B
	}
	var turn updateTurn
	if h.Kind == engine.KindUpdate {
		code := Code(h.Code)
		if !code.Valid() {
			return errBadUpdate
		}
		// The operand gives the length, unless the update only reads and so has none.
		n := len(p.data)
		if n == 0 {
			n = min(len(mem), maxPieceBytes)
		}
		var ok bool
		if turn, ok = r.beginUpdates(n / code.class().Size()); !ok {
			return r.Postponer.Postpone(from, h, body)
		}
	}
	err = t.serveRuns(h, &p, mem, fetched, turn.shared)
	turn.end()
	if err != nil {
		return err
	}
	if fetched != nil {
		t.Engine.Notify(&r.Written)
		reply(from, h.ID, succeeded, fetched[:p.total])
	} else {
		t.wrote(r, from, h, succeeded)
	}
	return nil
}

func (t *Table) serveRuns(h *engine.Header, p *piece, mem, fetched []byte, shared bool) (err error) {
	for len(p.runs) > 0 && err == nil {
		at := p.total
		run := p.next(mem)
		if run == nil {
			return errBadRuns
		}
		var old []byte
		if fetched != nil {
			old = fetched[at:p.total]
		}
		p.data, err = t.serveRun(h, run, p.data, old, shared)
	}
	return err
}

// serveRun applies a request to one run, and returns the data that is left.
func (t *Table) serveRun(h *engine.Header, run, data, old []byte, shared bool) ([]byte, error) {
	code := Code(h.Code)
	switch n := code.operandBytes(len(run)); {
	case h.Kind == engine.KindGet:
		copy(old, run)
		return data, nil
	case n > len(data):
		return nil, errBadRuns
	case h.Kind == engine.KindPut:
		return data[copy(run, data):], nil
	case !code.fits(len(run)):
		return nil, errBadUpdate
	default:
		t.Updater.Apply(code, run, data[:n], old, shared)
		return data[n:], nil
	}
}
