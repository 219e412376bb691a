package rma

import (
	"encoding/binary"
	"errors"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport/onecopy"
)

// The target of a long Put may pull it from a neighbour's memory, in one copy. Each piece is offered
// with a ticket, and the channel waits for the reply. If the ticket has not been taken by then, the
// whole Put flows instead, and nothing has overtaken it.

// pullBytes is the longest piece, which a handler copies at once.
const pullBytes = 1 << 20

// offerPiece is send for a Put that is to be pulled.
func (o *Op) offerPiece(p *engine.Peer, h engine.Header) engine.Pumped {
	c, tickets := o.channel, o.channel.table.endpoint.Tickets()
	piece := o.pieceToOffer()
	ticket := tickets.Expose(piece, p.Rank)
	if ticket == 0 {
		o.Pull = false
		return o.send(p)
	}
	h.Flags, h.Place, h.Size = flagPull, h.Place+uint64(c.sent), uint64(len(piece))
	if !o.request(p, &h, binary.LittleEndian.AppendUint32(c.table.fetched[:0], uint32(ticket)), 0, 0) {
		tickets.Retract(ticket)
		return engine.Stalled
	}
	c.offered = ticket
	c.mustWait(o)
	return engine.Stalled
}

func (o *Op) pieceToOffer() []byte {
	rest := o.data[o.channel.sent:]
	return rest[:min(len(rest), pullBytes)]
}

// pieceAnswered follows the reply to an offer.
func (o *Op) pieceAnswered(result outcome) {
	switch c, n := o.channel, len(o.pieceToOffer()); {
	case c.retract():
		c.sent += n
		c.peer.SentInline(n)
	case result != succeeded:
		c.sent = len(o.data)
	default:
		o.Pull, c.refusesPulls = false, true
	}
}

// retract ends the channel's offer, if it has one, and reports whether that has been taken.
func (c *Channel) retract() (taken bool) {
	ticket := c.offered
	c.offered = 0
	return ticket != 0 && c.table.endpoint.Tickets().Retract(ticket)
}

// servePull answers an offer, and takes it if it can.
func (t *Table) servePull(r *Region, from *engine.Peer, h *engine.Header, mem, body []byte) error {
	puller := t.endpoint.Puller(from.Rank)
	if puller == nil || len(body) != 4 || binary.LittleEndian.Uint32(body)&onecopy.TicketBit == 0 || len(mem) > pullBytes {
		return errors.New("a put that cannot be pulled")
	}
	ticket, to := onecopy.Ticket(binary.LittleEndian.Uint32(body)), elem.Raw(mem)
	if way := puller.Way(ticket, &to); way != onecopy.NoWay {
		if way != onecopy.Mapped {
			puller.WishForHugePages(ticket)
		}
		t.Engine.BeforeCopy(len(mem))
		if puller.Copy(ticket, &to, 0, len(mem)) && puller.Take(ticket) {
			from.ReceivedInline(len(mem))
		}
	}
	t.wrote(r, from, h, succeeded)
	return nil
}
