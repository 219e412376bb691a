package pt2pt

import (
	"errors"
	"slices"
	"time"

	"github.com/weft/weft/internal/base/list"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
)

// A user's short message that lacks credit waits at its sender, and the later sends of its
// communicator wait in line behind it. They go eagerly as credit returns, so a backlog costs
// neither a round trip for each message nor a record at the receiver.
//
// The sender says that it is starved, and the receiver answers once it has freed enough.
// Until then it solicits the tags that its receives and probes wait for, since those may
// never let it free any. A send with such a tag is offered, after all that are ahead of it.
// So messages always leave in order.
//
// Collectives are in no line, and are offered if they lack credit.

// maxLines is how many communicators may have sends waiting for one peer's credit. Those
// of any more are offered.
const maxLines = 8

// A send that fits the credit need not wait behind longer ones, which are offered to let it
// by. In a line of more than shortLine, that waits until the line has stood still for patienceTime.
//
// So does a solicited one in a line of more than longLine, since all that are ahead of it must be
// offered too, and the receiver may be working through them anyway.
const (
	shortLine    = 16
	longLine     = 4096
	patienceTime = 50 * time.Millisecond
)

// Asking for credit interrupts a receiver that is busy with a stream of small messages, and
// returns it unasked. So after a whole batch has come, a line of such messages waits for
// the next for quietTime before it asks.
const (
	smallCost = 1 << 10
	quietTime = time.Millisecond
)

// starvation is the state of the sends that wait for one peer's credit.
type starvation struct {
	lines     *[maxLines]line // made when they are first needed
	openLines int
	nextLine  uint8 // which has the first use of the next credit

	patience peerTimer
	quiet    peerTimer
	flowing  bool // a batch has come since that last fired
}

// A line holds those of one context. It is open while it has any, and then the first
// is a short message that lacks credit.
type line struct {
	peer    *peerState
	context uint64
	sends   list.List[entry[op]]
	count   int
	moved   bool // its first has left since the peer's patience was set

	// These may still reflect sends that have left.
	tags     tagSet
	cheapest int

	asked     int // the credit that an unanswered Starved frame has asked for, or zero
	solicited tagSet
}

// lineOf returns the open line of a context, or nil.
func (p *peerState) lineOf(context uint64) *line {
	if p.openLines == 0 {
		return nil
	}
	for i := range p.lines {
		if l := &p.lines[i]; l.count > 0 && l.context == context {
			return l
		}
	}
	return nil
}

// openLine has a send wait for credit, and reports false if there is no line for it.
func (p *peerState) openLine(o *op, cost int) bool {
	if p.lines == nil {
		p.lines = new([maxLines]line)
	}
	for i := range p.lines {
		if l := &p.lines[i]; l.count == 0 {
			*l = line{peer: p, context: o.comm.context, cheapest: neverEager}
			p.openLines, p.directBytes = p.openLines+1, -1
			l.add(o, cost)
			return true
		}
	}
	return false
}

func (l *line) add(o *op, cost int) {
	o.stage = starved
	l.sends.PushBack(&o.node)
	l.count++
	l.tags.add(o.tag)
	switch {
	case l.solicited.has(o.tag) && l.count <= longLine:
		l.releaseThrough(o)
	case l.solicited.has(o.tag):
		l.peer.bePatient()
	case cost < l.cheapest:
		l.cheapest = cost
		l.advance(false)
	}
}

func (l *line) remove(o *op) {
	o.node.Remove()
	l.count--
	if l.count == 0 {
		l.peer.openLines--
	}
}

func (l *line) first() *op { return l.sends.Front().Value.item }

// releaseThrough queues the sends up to the given one: to be eager if the credit allows, and
// otherwise offered.
func (l *line) releaseThrough(last *op) {
	for p := l.peer; last.stage == starved; {
		o := l.first()
		l.moved = true
		l.remove(o)
		p.pay(o, p.costOf(o))
		p.enqueue(o)
	}
}

// advance releases the sends that need not wait, and sees that credit is asked for the rest.
func (l *line) advance(outOfPatience bool) {
	p := l.peer
	l.releaseSolicited(outOfPatience)
	for l.count > 0 {
		next := l.first()
		if cost := p.costOf(next); cost > p.credit && cost != neverEager {
			next = l.overtaker(outOfPatience)
		}
		if next == nil {
			break
		}
		l.releaseThrough(next)
	}
	switch {
	case l.mustAsk():
		p.ScheduleFirst((*sendQueue)(p))
	case l.count > 0 && l.asked == 0:
		p.quiet.start(p, quietTime, (*peerState).endQuiet)
	}
}

// overtaker returns the first send that fits the credit, if the time has come to let it by.
func (l *line) overtaker(outOfPatience bool) *op {
	p := l.peer
	if l.cheapest > p.credit {
		return nil
	}
	if l.count > shortLine && !outOfPatience {
		p.bePatient()
		return nil
	}
	cheapest := neverEager
	for e := range l.sends.All() {
		cheapest = min(cheapest, p.costOf(e.item))
		if cheapest <= p.credit {
			return e.item
		}
	}
	l.cheapest = cheapest
	return nil
}

// need returns the credit to ask for.
func (l *line) need() int {
	if l.cheapest > l.peer.credit {
		return l.cheapest
	}
	return l.peer.costOf(l.first())
}

func (l *line) mustAsk() bool {
	if l.count == 0 || l.asked != 0 && l.need() >= l.asked {
		return false
	}
	return l.asked != 0 || !l.peer.flowing || l.need() > smallCost
}

// askForCredit sends the Starved frames that are due, and reports whether the link had room.
// It follows the queued sends, so that the receiver knows what they have spent.
func (p *peerState) askForCredit() bool {
	for i := 0; i < maxLines && p.openLines > 0; i++ {
		l := &p.lines[i]
		if !l.mustAsk() {
			continue
		}
		h := engine.Header{Kind: engine.KindStarved, ID: uint32(i), Scope: l.context, Size: uint64(l.need())}
		if !p.TrySend(&h, nil, transport.Urgent|transport.Deferred) {
			return false
		}
		l.asked, l.solicited = int(h.Size), tagSet{}
	}
	return true
}

// refill follows the return of credit, which may be the answer to every line.
func (p *peerState) refill(credit int, answered bool) {
	p.credit += credit
	p.flowing = !answered || credit >= p.ep.creditBatch()
	if p.openLines == 0 {
		return
	}
	for i := 0; i < maxLines && answered; i++ {
		p.lines[i].asked, p.lines[i].solicited = 0, tagSet{}
	}
	p.nextLine++
	p.advanceLines(false)
}

func (p *peerState) advanceLines(outOfPatience bool) {
	for i := 0; i < maxLines && p.openLines > 0; i++ {
		if l := &p.lines[(int(p.nextLine)+i)%maxLines]; l.count > 0 {
			l.advance(outOfPatience && !l.moved)
		}
	}
	p.updateDirect()
}

func (ep *Endpoint) onSolicit(from *engine.Peer, h *engine.Header, body []byte) error {
	if len(body) != len(tagSet{}) {
		return errors.New("a solicitation that holds no set of tags")
	}
	l, tags := ep.peers[from.Rank].lineOf(h.Scope), tagSet(body)
	if l == nil {
		return nil
	}
	l.solicited.join(tags)
	l.advance(false)
	l.peer.updateDirect()
	return nil
}

// releaseSolicited releases the sends up to the last that has a solicited tag, if it is time.
func (l *line) releaseSolicited(outOfPatience bool) {
	unsolicited := l.tags
	if !unsolicited.remove(l.solicited) {
		return
	}
	if l.count > longLine && !outOfPatience {
		l.peer.bePatient()
		return
	}
	l.tags = unsolicited
	var last *op
	for e := range l.sends.All() {
		if l.solicited.has(e.item.tag) {
			last = e.item
		}
	}
	if last != nil {
		l.releaseThrough(last)
	}
}

// bePatient has the lines looked at again in a while, when those that have not moved wait no more.
func (p *peerState) bePatient() {
	if p.patience.start(p, patienceTime, func(p *peerState) { p.advanceLines(true) }) {
		for i := range p.lines {
			p.lines[i].moved = false
		}
	}
}

func (p *peerState) endQuiet() {
	p.flowing = false
	p.ep.Engine.Poll()
	p.advanceLines(false)
}

// starvedSends returns the sends in all lines, each line's from its last to its first.
func (p *peerState) starvedSends() (ops []*op) {
	for i := 0; i < maxLines && p.openLines > 0; i++ {
		ops = appendItems(ops, &p.lines[i].sends)
	}
	slices.Reverse(ops)
	return ops
}
