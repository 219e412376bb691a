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

// sendPieces sends the next frames of an operation that goes in pieces.
func (o *Op) sendPieces(p *engine.Peer, h engine.Header) engine.Pumped {
	h.Flags, h.Size = flagRuns, uint64(o.size)
	if o.Layout != nil {
		lo, hi := o.Layout.Bounds()
		h.Size = uint64(hi-lo) * uint64(o.ElemBytes)
	}
	frame := pool.Get(min(p.Limits.Frame, maxPieceBytes))
	defer pool.Put(frame)
	for result := engine.Stalled; o.sent < o.size; result = engine.Advanced {
		if o.channel.mustWait(o) {
			return result
		}
		body, n := o.nextPiece(frame.B)
		if _, ok := o.request(p, h, body, o.sent, min(n, o.result.Len())); !ok {
			return result
		}
		o.sent += n
	}
	return engine.Finished
}

// nextPiece builds a frame in room, and returns it with the bytes that it covers.
func (o *Op) nextPiece(room []byte) (body []byte, n int) {
	body = room[:runCountBytes]
	add := func(offset int64, length int) bool {
		fit := (len(room) - len(body) - runBytes - n) / o.unit * o.unit
		length = min(length, fit)
		if length <= 0 {
			return false
		}
		body = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(body, uint64(offset)), uint32(length))
		n += length
		return length < fit
	}
	if o.Layout == nil {
		add(int64(o.sent), o.size-o.sent)
	} else {
		// The cursor is in bytes, since an element may be longer than a frame.
		lo, _ := o.Layout.Bounds()
		skip := o.sent % o.ElemBytes
		for offset, length := range o.Layout.Runs(o.sent / o.ElemBytes) {
			if !add(int64(offset-lo)*int64(o.ElemBytes)+int64(skip), length*o.ElemBytes-skip) {
				break
			}
			skip = 0
		}
	}
	binary.LittleEndian.PutUint32(body, uint32((len(body)-runCountBytes)/runBytes))
	if o.data.Len() > 0 {
		o.data.Pack(room[len(body):][:n], o.sent)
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
	for len(p.runs) > 0 {
		at := p.total
		run := p.next(mem)
		if run == nil {
			return errBadRuns
		}
		var old []byte
		if fetched != nil {
			old = fetched[at:p.total]
		}
		if p.data, err = t.serveRun(r, h, run, p.data, old); err != nil {
			return err
		}
	}
	if fetched != nil {
		t.Engine.Notify(&r.Written)
		reply(from, h.ID, succeeded, fetched[:p.total])
	} else {
		t.wrote(r, from, h, succeeded)
	}
	return nil
}

// serveRun applies a request to one run, and returns the data that is left.
func (t *Table) serveRun(r *Region, h *engine.Header, run, data, old []byte) ([]byte, error) {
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
		t.Updater.Apply(code, run, data[:n], old, r.Shared)
		return data[n:], nil
	}
}
