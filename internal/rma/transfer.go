package rma

import (
	"errors"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
)

// A transfer is the owner's record of a long Put or Get, which flows straight
// into or out of the region. Records are recycled.
type transfer struct {
	region  *Region
	origin  *engine.Peer
	request engine.Header
	mem     []byte
	in      engine.Inflow  // for a Put
	out     engine.Outflow // for a Get
}

func (r *Region) newTransfer(origin *engine.Peer, request *engine.Header, mem []byte) *transfer {
	x := r.table.spareTransfers.GetOrNew()
	x.region, x.origin, x.request, x.mem = r, origin, *request, mem
	if r.transfers == nil {
		r.transfers, r.moving = map[*transfer]struct{}{}, map[*engine.Peer]int{}
	}
	r.transfers[x] = struct{}{}
	r.moving[origin]++
	return x
}

func (r *Region) receive(from *engine.Peer, h *engine.Header, mem []byte) error {
	x := r.newTransfer(from, h, mem)
	x.in = engine.Inflow{ID: h.ID, Data: elem.Raw(mem), Size: len(mem), Owner: x}
	if !from.Expect(&x.in) {
		return errors.New("a put whose flow is already under way")
	}
	return nil
}

// stopReceiving ends a Put whose origin has given it up.
func (r *Region) stopReceiving(from *engine.Peer, id uint32) {
	if r != nil {
		r.stopTransfers(badKey, func(x *transfer) bool {
			return x.origin == from && x.request.Kind == engine.KindPut && x.request.ID == id
		})
	}
}

func (r *Region) send(to *engine.Peer, h *engine.Header, mem []byte) {
	x := r.newTransfer(to, h, mem)
	x.out = engine.Outflow{ID: h.ID, Pulled: true, Data: elem.Raw(mem), Size: len(mem), Owner: x}
	to.Schedule(&x.out)
}

// Flowed implements engine.FlowOwner.
func (x *transfer) Flowed() { x.end(succeeded) }

func (x *transfer) end(result outcome) {
	r, t, origin := x.region, x.region.table, x.origin
	if x.request.Kind == engine.KindPut {
		t.wrote(r, x.origin, &x.request, result)
	} else if result != succeeded {
		t.answer(x.origin, x.request.ID, result)
	}
	delete(r.transfers, x)
	*x = transfer{}
	t.spareTransfers.Put(x)
	r.moving[origin]--
	if r.moving[origin] == 0 {
		delete(r.moving, origin)
		if r.Controller != nil {
			r.Controller.Drained(origin)
		}
	}
}

func (x *transfer) stop(result outcome) {
	if x.request.Kind == engine.KindPut {
		x.origin.Ignore(&x.in)
	} else if !x.origin.Stop(&x.out) {
		return
	}
	x.end(result)
}

func anyTransfer(*transfer) bool { return true }

// stopTransfers fails the chosen transfers.
func (r *Region) stopTransfers(result outcome, chosen func(*transfer) bool) {
	for x := range r.transfers {
		if chosen(x) {
			x.stop(result)
		}
	}
}
