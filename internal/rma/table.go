// Package rma lets a rank read, write and update memory that another has
// registered, over the point-to-point stream. Windows and registered regions are
// both built on it.
//
// The owner keeps a Table of regions, and its handlers check every access against
// the region's key, rights and bounds. An origin issues operations through a
// Channel, which keeps them in order. No frame carries an address.
//
// In every request, Scope is the region's key, and ID numbers the reply if there
// is to be one. The other fields, by kind:
//
//	Writes   The body is a batch of short writes; see batch.go.
//	Put      Place and Size: the bytes to write, which are the body, a flow or pulled.
//	Get      Place and Size: the bytes to read, sent back in replies or as a flow.
//	Update   Place and Size: the bytes to update. Code: how. The body is the operand.
//	Control  Code, Place and Size are for the region's Controller.
//	Reply    Code: the outcome. Place: where in the result the body belongs.
//
// The engine's lock guards everything here but an UpdateLock, and callers hold it.
package rma

import (
	"crypto/rand"
	"encoding/binary"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/base/idmap"
	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/pt2pt"
)

// The Flags of a request.
const (
	flagReply = 1 << iota // a write wants a reply too
	flagFlow              // the data travels as a flow with the request's ID
	flagRuns              // the body describes a piece of the operation; see runs.go
	flagFetch             // an update's reply brings the earlier elements
	flagStop              // the rest of the flow of the Put with this ID will not come
	flagPull              // the body is a ticket for the data of a Put; see pull.go
)

// An outcome is an error as it travels in a reply.
type outcome uint16

const (
	succeeded outcome = iota
	badKey
	badAccess
	badRange
	outcomes
)

var outcomeErrors = [outcomes]error{nil, errs.ErrKey, errs.ErrAccess, errs.ErrRange}

// Table is one rank's regions, and its channels to those of others.
type Table struct {
	Engine  *engine.Engine
	Updater Updater
	Pins    *Pins // for windows, so with no cache

	endpoint *pt2pt.Endpoint
	fetched  [maxShortUpdateBytes]byte
	regions  idmap.Map[Key, *Region]
	last     *Region // the one most recently accessed
	clients  idmap.Map[Client, struct{}]
	channels idmap.Map[*Channel, struct{}]
	awaited  []awaitedSet // by world rank

	spareOps       pool.Spares[Op]
	spareAnnexes   pool.Spares[annex]
	spareBatch     *pool.Buffer
	acks           []inlineAck
	acked          engine.Signal // the last of those has come
	spareTransfers pool.Spares[transfer]
}

// A Client is a window or a domain.
type Client interface {
	// PeerGone comes after the channels to that peer have failed.
	PeerGone(p *engine.Peer)
	// Closing comes after all channels have.
	Closing()
	// Describe says what is pending.
	Describe(d *engine.Description)
}

// New adds remote memory access to an engine that has not started.
func New(ep *pt2pt.Endpoint) *Table {
	e := ep.Engine
	t := &Table{Engine: e, Pins: new(Pins), endpoint: ep, awaited: make([]awaitedSet, e.Size())}
	e.Handle(engine.KindWrites, t.onWrites)
	e.Handle(engine.KindPut, t.onAccess)
	e.Handle(engine.KindGet, t.onAccess)
	e.Handle(engine.KindUpdate, t.onAccess)
	e.Handle(engine.KindReply, t.onReply)
	e.Handle(engine.KindControl, t.onControl)
	e.Join(t)
	return t
}

// Of returns the table that New added to an engine. It needs no lock.
func Of(e *engine.Engine) *Table { return engine.LayerOf[*Table](e) }

// AddClient makes c hear of departures and of closing, until RemoveClient.
func (t *Table) AddClient(c Client) { t.clients.Put(c, struct{}{}) }

// RemoveClient undoes AddClient.
func (t *Table) RemoveClient(c Client) { t.clients.Delete(c) }

// PeerGone implements engine.Layer.
func (t *Table) PeerGone(p *engine.Peer) {
	for c := range t.channels.All() {
		if c.peer == p {
			c.Abort(p.Err())
		}
	}
	for _, r := range t.regions.All() {
		r.stopTransfers(badKey, func(x *transfer) bool { return x.origin == p })
	}
	for c := range t.clients.All() {
		c.PeerGone(p)
	}
}

// Closing implements engine.Layer.
func (t *Table) Closing() {
	for c := range t.channels.All() {
		c.Abort(errs.ErrClosed)
	}
	for _, r := range t.regions.All() {
		r.stopTransfers(badKey, anyTransfer)
	}
	for c := range t.clients.All() {
		c.Closing()
	}
}

// Describe implements engine.Layer.
func (t *Table) Describe(d *engine.Description) {
	for c := range t.clients.All() {
		c.Describe(d)
	}
}

// Key names a region at its owner. It is random and never zero, so one key says
// nothing of another, and a released one stays dead.
type Key uint64

func (t *Table) newKey() Key {
	for {
		var b [8]byte
		_, _ = rand.Read(b[:]) // documented never to fail
		if key := Key(binary.LittleEndian.Uint64(b[:])); key != 0 && t.regions.Get(key) == nil {
			return key
		}
	}
}

// Find returns the region with the given key, or nil.
func (t *Table) Find(key Key) *Region {
	if r := t.last; r != nil && r.key == key {
		return r
	}
	t.last = t.regions.Get(key)
	return t.last
}
