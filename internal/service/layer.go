// Package service carries calls between ranks: a request, the running of its handler, and a response.
//
// Every request gets exactly one response, even if its caller has given up. That returns the
// credit which the request took, so callers are held back by what the server still holds.
//
// Frames, by kind. In each, Scope is the endpoint's context, and ID the caller's number for the call.
//
//	Request   Code: how deeply the call is nested. Place: a hash of the method's name.
//	          Size: the nanoseconds to the deadline, or 0.
//	Response  Code: the outcome. The body is the reply, or else the text of an error.
//	Cancel    Code: 1 if it is because of the deadline.
//
// If Flags is 1, the body is that of transfer.go, and the true one follows as a flow.
//
// The engine's lock guards all state but a handler's context, whose own lock is taken after it.
package service

import (
	"errors"
	"maps"
	"slices"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/engine"
)

// layer is a rank's open endpoints, by context.
type layer struct{ endpoints map[uint64]*Endpoint }

// New adds calls to an engine that has not started.
func New(e *engine.Engine) {
	l := &layer{endpoints: map[uint64]*Endpoint{}}
	e.Handle(engine.KindRequest, l.handler((*peer).onRequest))
	e.Handle(engine.KindResponse, l.handler((*peer).onResponse))
	e.Handle(engine.KindCancel, l.handler((*peer).onCancel))
	e.Join(l)
}

// handler returns one that passes a frame on to its endpoint's record of the sender.
func (l *layer) handler(act func(*peer, *engine.Header, []byte) error) engine.Handler {
	return func(from *engine.Peer, h *engine.Header, body []byte) error {
		ep := l.endpoints[h.Scope]
		if ep == nil {
			if h.Kind == engine.KindRequest {
				from.Post(&engine.Header{Kind: engine.KindResponse, Code: uint16(closed), ID: h.ID, Scope: h.Scope}, nil, 0)
			}
			return nil
		}
		if !ep.comm.Group().Has(from.Rank) {
			return errors.New("a call from a rank that is no member")
		}
		return act(ep.peer(ep.comm.Group().Rank(from.Rank)), h, body)
	}
}

func (l *layer) PeerGone(gone *engine.Peer) {
	for _, ep := range l.endpoints {
		if group := ep.comm.Group(); group.Has(gone.Rank) {
			if p := ep.peers[group.Rank(gone.Rank)]; p != nil {
				p.failCalls(gone.Err())
				p.dropRequests()
			}
		}
	}
}

func (l *layer) Closing() {
	for _, ep := range l.endpoints {
		ep.shutDown(errs.ErrClosed)
	}
}

func (l *layer) Describe(d *engine.Description) {
	for _, context := range slices.Sorted(maps.Keys(l.endpoints)) {
		for p := range l.endpoints[context].knownPeers() {
			p.describeCalls(d)
		}
	}
}
