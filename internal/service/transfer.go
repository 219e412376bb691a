package service

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/internal/value"
)

// A body that cannot go at once in its frame follows as a flow, from where it lies. The frame
// then holds the flow's number and its length, in 4 bytes each.
const (
	flowFollows       = 1
	announcementBytes = 8
)

// MaxBytes is the limit of a request and of a reply.
const MaxBytes = value.MaxBytes

// send sends a frame. It returns nil if it has done with the body, and otherwise the flow that
// reads it until the owner hears.
func (p *peer) send(h *engine.Header, body []byte, owner engine.FlowOwner) *engine.Outflow {
	flags := transport.Mergeable
	if p.ep.engine.OthersDue() || !p.ep.runnable.Empty() {
		flags = transport.Deferred // more is likely to follow at once
	}
	if len(body) == 0 {
		p.Post(h, nil, flags)
		return nil
	}
	if len(body) <= p.Limits.Eager && p.TrySend(h, body, flags) {
		return nil
	}
	flow := &engine.Outflow{ID: p.NewID(), Data: elem.Raw(body), Size: len(body), Owner: owner}
	h.Flags = flowFollows
	p.Post(h, binary.LittleEndian.AppendUint64(nil, uint64(flow.ID)|uint64(flow.Size)<<32), transport.Deferred)
	p.Schedule(flow)
	return flow
}

// sizeOf returns the length of the body that a frame holds or announces.
func sizeOf(h *engine.Header, body []byte) (int, error) {
	if h.Flags&flowFollows == 0 {
		return len(body), nil
	}
	if len(body) != announcementBytes || binary.LittleEndian.Uint32(body[4:]) > MaxBytes {
		return 0, errors.New("a body of no possible length")
	}
	return int(binary.LittleEndian.Uint32(body[4:])), nil
}

// receive returns new memory for a body whose size sizeOf has given. Unless the flow is nil,
// that fills it, and then tells the owner.
func (p *peer) receive(h *engine.Header, body []byte, size int, owner engine.FlowOwner) ([]byte, *engine.Inflow, error) {
	if h.Flags&flowFollows == 0 {
		return slices.Clone(body), nil, nil
	}
	flow := &engine.Inflow{ID: binary.LittleEndian.Uint32(body), Data: elem.Raw(make([]byte, size)), Size: size, Owner: owner}
	if !p.Expect(flow) {
		return nil, nil, errors.New("a flow whose number is in use")
	}
	return flow.Data.Mem, flow, nil
}

const (
	// Beside its bytes, a request costs about what the server's record of it takes.
	overheadBytes = 256
	// A grant has room for a request of any size, and for short ones beside it.
	minGrantBytes = 4 * overheadBytes
)

// cost returns the credit that a request takes until it is answered.
func (g grant) cost(size int) int64 { return min(int64(size), g.Bytes/2) + overheadBytes }
