package pt2pt

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
)

// Ranks that disagree about a collective may each wait for one that sends it nothing, and so
// never see a digest that differs. A call that has waited for a while therefore asks the rank
// that it waits for. Ranks that all agree never wait in a circle, so one of them finds out.
//
// Inquiry frame: Scope is the collective context, and Place the call's number.
// Answer frame: the same, with one of these as Flags or none. The body is the call's digest,
// unless it has not begun or is forgotten.
const (
	answerOver    = 1 // the call is over there, or is the making of a board and has begun
	answerLacking = 2 // it has not begun, and the rank has freed the communicator or never got it
)

// inquiryTime is how often calls are looked at. One asks at its second look.
const (
	inquiryTime       = 400 * time.Millisecond
	shrunkInquiryTime = 2 * time.Millisecond
)

// inquiriesAtOnce bounds the calls of one communicator that ask, which are its oldest.
const inquiriesAtOnce = 64

const digestBytes = 12

// A stall is a call's latest wait.
type stall struct {
	awaited int  // the rank, or nobody
	stalled bool // the call has had one
	seen    bool // at the last look
	asking  bool
}

// inquirer is the timer that looks at the calls, for as long as any is under way.
type inquirer struct {
	timer   *time.Timer
	ticking bool
}

func (k *Call) stallOn(rank int) {
	k.awaited, k.stalled = rank, true
	if ep := k.comm.ep; !ep.ticking {
		ep.tickLater()
	}
}

func (ep *Endpoint) tickLater() {
	after := inquiryTime
	if ep.CollectiveBytes != 0 {
		after = shrunkInquiryTime
	}
	ep.ticking = true
	if ep.timer == nil {
		ep.timer = time.AfterFunc(after, ep.tick)
	} else {
		ep.timer.Reset(after)
	}
}

func (ep *Endpoint) tick() {
	ep.Engine.Lock()
	defer ep.Engine.Unlock()
	ep.ticking = false
	for _, c := range ep.comms {
		if c.underWay.Empty() || ep.Engine.Err() != nil {
			continue
		}
		c.inquire()
		if !ep.ticking {
			ep.tickLater()
		}
	}
}

func (c *Comm) inquire() {
	for n, left := c.underWay.Front(), inquiriesAtOnce; n != nil && left > 0; n, left = n.Next(), left-1 {
		k := n.Value
		if k.seen && !k.asking && k.awaited != nobody {
			k.asking = true
			h := engine.Header{Kind: engine.KindInquiry, Scope: c.context | collectiveBit, Place: uint64(k.number)}
			c.Peer(k.awaited).Post(&h, nil, transport.Urgent)
		}
		k.seen = k.stalled
	}
}

// callNumbered returns a call that is under way, or nil.
func (c *Comm) callNumbered(number int) *Call {
	for k := range c.underWay.All() {
		if k.number == number {
			return k
		}
	}
	return nil
}

func (ep *Endpoint) onInquiry(from *engine.Peer, h *engine.Header, _ []byte) error {
	number := int(h.Place & MaxTag)
	if v := ep.collectiveErrors[h.Scope].on(number); v != nil {
		v.send(from, h.Scope)
	}
	answer, body := engine.Header{Kind: engine.KindAnswer, Scope: h.Scope, Place: h.Place}, []byte(nil)
	switch c := ep.commOf(h.Scope); {
	case c == nil || notAfter(c.nextCall, number):
		if ep.lacks(h.Scope) {
			answer.Flags = answerLacking
		}
	case c.laps == 0 && number == c.setupNumber():
		answer.Flags = answerOver // with no digest, which would show in the counts of bytes after Init
	case c.callNumbered(number) != nil:
		body = c.callNumbered(number).digest.encode()
	default:
		answer.Flags = answerOver
		if (c.nextCall-number)&MaxTag <= len(c.history) {
			body = c.history[number%len(c.history)].encode()
		}
	}
	if c := ep.comms[h.Scope&^collectiveBit]; c != nil {
		c.showPassed()
	}
	from.Post(&answer, body, transport.Urgent)
	return nil
}

func (d Digest) encode() []byte {
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(nil, d.Lead), d.Bytes)
}

func decodeDigest(b []byte) Digest {
	return Digest{binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint32(b[8:])}
}

func (ep *Endpoint) onAnswer(from *engine.Peer, h *engine.Header, body []byte) error {
	if len(body) != 0 && len(body) != digestBytes {
		return errors.New("an answer that holds no digest")
	}
	c := ep.comms[h.Scope&^collectiveBit]
	if c == nil || !c.group.Has(from.Rank) {
		return nil
	}
	k, rank := c.callNumbered(int(h.Place&MaxTag)), c.group.Rank(from.Rank)
	if k == nil {
		return nil
	}
	k.asking = false
	var err error
	switch {
	case h.Flags == answerLacking:
		err = c.firstDeath()
		if err == nil && k.needs(rank) {
			err = lackedBy(rank, errs.ErrCanceled)
		}
	case k == c.setup && (h.Flags != 0 || len(body) != 0): // no rank can disagree about that one
	case len(body) != 0:
		err = k.compare(decodeDigest(body), rank)
	case h.Flags == 0:
		err = c.firstDeath() // that may be why it has not come, and then it never will
	case k.needs(rank):
		err = errs.Describe(errs.ErrOp, fmt.Sprintf("the ranks disagree about this collective: rank %d calls %v and waits for rank %d, "+
			"which has made some other call in its place, or a faulty one, and gone on", c.rank, k.digest, rank))
	}
	if err != nil {
		k.finished(err)
	}
	return nil
}

// firstDeath returns the error of the first member known to have died, or nil.
func (c *Comm) firstDeath() error {
	for _, dead := range c.ep.Engine.Deaths() {
		if c.group.Has(dead.Rank) {
			return dead.Err()
		}
	}
	return nil
}

// needs reports whether the call waits for something that only a member's own call can do.
func (k *Call) needs(rank int) bool {
	if k.watched.List() != nil {
		return k.awaited == rank && !k.wantsRoom && !k.flag.Raised()
	}
	return slices.ContainsFunc(k.pending, func(o *op) bool { return o.rank == rank && (o.stage == posted || o.stage == offered) })
}
