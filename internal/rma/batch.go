package rma

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
)

// Short writes that nobody waits for are collected, and travel together. Each
// is one word and then its data:
//
//	offset (40 bits) | length (8) | Code (16)
//
// One 8-byte write and the request to acknowledge it thus fit a cache line.
const (
	writeHeadBytes = 8
	maxWriteOffset = 1<<40 - 1
	maxWriteBytes  = 128
	maxBatchBytes  = 16 << 10
)

// Batch adds a short write or update to those being collected for the region with the given
// key, and reports false if it is not short. The data is copied.
func (c *Channel) Batch(key Key, offset int64, code Code, data []byte) bool {
	if len(data) > maxWriteBytes || uint64(offset) > maxWriteOffset || c.failure != nil {
		return false
	}
	n := writeHeadBytes + len(data)
	if c.batch != nil && (c.batchKey != key || len(c.batch.B)+n > min(c.peer.Limits.Frame, maxBatchBytes)) {
		c.issueBatch(false)
		if c.scheduled {
			c.table.Engine.Poll() // the caller may issue millions more before it waits
			return c.Batch(key, offset, code, data)
		}
	}
	if c.batch == nil {
		c.batch, c.batchKey = c.table.newBatch(), key
	}
	if cap(c.batch.B)-len(c.batch.B) < n {
		c.growBatch(n)
	}
	c.batch.B = append(binary.LittleEndian.AppendUint64(c.batch.B, uint64(offset)<<24|uint64(len(data))<<16|uint64(code)), data...)
	c.unconfirmed = true
	return true
}

// newBatch returns an empty batch. It may have little room, since any number of channels
// may each hold a single write.
func (t *Table) newBatch() *pool.Buffer {
	b := t.spareBatch
	t.spareBatch = nil
	if b == nil {
		b = pool.Get(0)
	}
	b.B = b.B[:0]
	return b
}

func (c *Channel) growBatch(n int) {
	old := c.batch
	c.batch = pool.Get(len(old.B) + n)
	c.batch.B = append(c.batch.B[:0], old.B...)
	pool.Put(old)
}

// An inlineAck is an acknowledgement that a channel has asked for with no Op.
type inlineAck struct {
	channel *Channel
	id      uint32
}

// ConfirmInline sends a neighbour the writes collected so far, if they are all that is
// outstanding, in a frame that needs no Op and no knock. AwaitInline must follow before the
// lock is released. If that gives up, Confirm asks again and the first acknowledgement is
// dropped, so this is not for regions where a write can fail.
func (c *Channel) ConfirmInline() {
	p, t := c.peer, c.table
	if c.batch == nil || !c.open.Empty() || p.Inline() == nil || !t.Engine.MayWaitBriefly() {
		return
	}
	h := engine.Header{Kind: engine.KindWrites, Flags: flagReply, ID: c.due.freeID(), Scope: uint64(c.batchKey)}
	if p.Inline().SendShort(h.Short(), elem.Raw(c.batch.B)) {
		c.due.spendID()
		p.SentInline(len(c.batch.B))
		t.keepBatch(c.batch)
		c.batch, t.acks = nil, append(t.acks, inlineAck{c, h.ID})
	}
}

// AwaitInline waits a moment for what ConfirmInline has asked for.
func (t *Table) AwaitInline() {
	if len(t.acks) > 0 {
		t.Engine.WaitBriefly(&t.acked)
		clear(t.acks)
		t.acks = t.acks[:0]
	}
}

func (t *Table) onInlineAck(from *engine.Peer, id uint32) {
	for i, ack := range t.acks {
		if ack.id == id && ack.channel.peer == from {
			last := len(t.acks) - 1
			ack.channel.unconfirmed, t.acks[i] = false, t.acks[last]
			t.acks[last], t.acks = inlineAck{}, t.acks[:last]
			if last == 0 {
				t.Engine.Notify(&t.acked)
			}
			return
		}
	}
}

// keepBatch takes back a batch, or nil. The roomiest is kept at hand.
func (t *Table) keepBatch(b *pool.Buffer) {
	if b != nil && (t.spareBatch == nil || cap(b.B) > cap(t.spareBatch.B)) {
		b, t.spareBatch = t.spareBatch, b
	}
	if b != nil {
		pool.Put(b)
	}
}

// issueBatch issues the writes collected so far.
func (c *Channel) issueBatch(confirm bool) {
	t, b := c.table, c.batch
	o := t.NewOp()
	o.kind, o.Key, o.Confirm, o.SendFlags = engine.KindWrites, c.batchKey, confirm, transport.Deferred
	if confirm {
		o.SendFlags = transport.Urgent
	}
	if b != nil {
		o.data = b.B
	}
	c.batch = nil
	c.enqueue(o)
	switch {
	case b == nil || c.unsent == nil: // o, which is the last, has been sent
	case len(b.B) > maxBatchBytes/2:
		t.annexOf(o).batch = b
		return
	default: // a few writes must not keep a whole buffer while they wait
		o.data = bytes.Clone(b.B)
	}
	t.keepBatch(b)
}

func (t *Table) onWrites(from *engine.Peer, h *engine.Header, body []byte) error {
	r := t.Find(Key(h.Scope))
	if r.postpones(from) {
		return r.Postponer.Postpone(from, h, body)
	}
	var turn updateTurn
	rest, err := t.applyWrites(r, from, body, &turn)
	turn.end()
	switch {
	case err != nil:
		return err
	case len(rest) > 0:
		return r.Postponer.Postpone(from, h, rest)
	}
	result := badKey
	if r != nil {
		result = r.takeFault(from.Rank)
	}
	t.wrote(r, from, h, result)
	return nil
}

// applyWrites applies a batch, and returns the part that must be postponed. It begins the
// turn at the first update, so that plain writes never wait.
func (t *Table) applyWrites(r *Region, from *engine.Peer, body []byte, turn *updateTurn) (rest []byte, err error) {
	for begun := false; len(body) > 0; {
		if len(body) < writeHeadBytes {
			return nil, errShortBatch
		}
		word := binary.LittleEndian.Uint64(body)
		end := writeHeadBytes + int(uint8(word>>16))
		if end > len(body) {
			return nil, errShortBatch
		}
		code, data, need := Code(word), body[writeHeadBytes:end], Write
		if code != 0 {
			need = Atomic
		}
		mem, result := r.locate(word>>24, uint64(len(data)), need)
		switch {
		case result != succeeded || code == 0:
			copy(mem, data)
		case !code.fits(len(mem)) || code.operandBytes(len(mem)) != len(data):
			return nil, errBadUpdate
		default:
			if !begun {
				if *turn, begun = r.beginUpdates(1); !begun {
					return body, nil
				}
			}
			t.Updater.Apply(code, mem, data, nil, turn.shared)
		}
		r.noteFault(from.Rank, result)
		body = body[end:]
	}
	return nil, nil
}

var errShortBatch = errors.New("a batch that ends inside a write")
