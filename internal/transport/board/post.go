package board

import (
	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/elem"
)

// writer is what a member remembers of its own slot. It reuses a cell, or a part of its
// data, once every member has passed the round that last used it.
type writer struct {
	floor    Ticket // every member is known to have passed the rounds before this
	passed   Ticket // as last shown to the others
	mustPass Ticket // until passed gets here, every pass is shown

	partShift int
	position  int                // in the data, after the last payload
	reserved  int                // where the one being written starts
	later     [laterCells]Ticket // what all must have passed before each is reused
	parts     [dataParts]Ticket  // the same for equal parts of the data
}

const dataParts = 64

// Members that run ahead poll the passed tickets, and so each change of one costs its owner
// a cache miss. It changes only once in so many calls, unless they take much room.
const lazyCalls = 16

// LazyShare is the part of MaxPayload beyond which a post takes much room. Smaller ones fill a third
// of the data in lazyCalls calls, which leaves enough for the longest post, wherever the data wraps.
const LazyShare = 12

// Reserve returns room for the payload of a round, to be filled and then published by Post.
// If the room is still in use, it returns nil and a member that has yet to raise the flag.
// Payloads that are not inline, and rounds that are not first, come in order.
func (b *Board) Reserve(t Ticket, n int) (room []byte, laggard int, flag Flag) {
	i, need := t.cell(), t-First(firstCells-1)
	if i >= firstCells {
		need = b.later[i-firstCells]
	}
	room = b.own.cells[i].inline[:min(n, InlineBytes)]
	if n > InlineBytes {
		b.reserved = b.position
		if b.reserved+n > len(b.own.data) {
			b.reserved = 0
		}
		room = b.own.data[b.reserved:][:n]
		// A part that the last payload has begun was free then.
		for part := b.partOf(b.reserved-1) + 1; part <= b.partOf(b.reserved+n-1); part++ {
			need = need.orLater(b.parts[part])
		}
	}
	if b.floor.before(need) {
		if laggard = b.raiseFloor(); b.floor.before(need) {
			return nil, laggard, Flag{&b.slots[laggard].passed, need}
		}
	}
	return room, 0, Flag{}
}

// partOf returns the part of the data that holds a byte, or -1 for the one before the first.
func (b *Board) partOf(offset int) int { return offset >> b.partShift }

// raiseFloor finds how far all members have passed, and returns the one that is furthest behind.
func (b *Board) raiseFloor() (laggard int) {
	for member := range b.slots {
		if passed := Ticket(b.slots[member].passed.Load()); member == 0 || passed.before(b.floor) {
			b.floor, laggard = passed, member
		}
	}
	race.Acquire()
	return laggard
}

// Fill copies head and tail, end to end, into reserved room.
func (b *Board) Fill(room, head, tail []byte) {
	if len(b.slots) > 2 { // past the caches, every reader would go to main memory
		copy(room[copy(room, head):], tail)
		return
	}
	b.route.Copy(room, head)
	b.route.Copy(room[len(head):], tail)
}

// Post publishes the n bytes that were last reserved. It is a full memory barrier.
func (b *Board) Post(t Ticket, n int, d Digest) {
	i := t.cell()
	if i >= firstCells {
		b.later[i-firstCells] = t + 1
	}
	if n > InlineBytes {
		for part := b.partOf(b.reserved); part <= b.partOf(b.reserved+n-1); part++ {
			b.parts[part] = t + 1
		}
		b.position = (b.reserved + n + lineBytes - 1) &^ (lineBytes - 1)
	}
	c := &b.own.cells[i]
	c.lead, c.bytes, c.offset, c.length = d.Lead, d.Bytes, uint32(b.reserved), uint32(n)
	race.Release()
	raise(c, t, &b.own.cells[(t+First(fetchAhead)).cell()])
	if n > InlineBytes && n <= anticipatedBytes && !b.route.Bypasses() {
		b.anticipate(n)
	}
}

// anticipatedBytes is the longest payload whose successor's room is fetched ahead. Longer ones
// are stretches of a stream, which leaves no idle time for that.
const anticipatedBytes = 16 << 10

// anticipate takes back from the readers' caches the lines that the next post will fill, if it
// is like the last. That then happens while the caller waits, and not while the others do.
func (b *Board) anticipate(n int) {
	next := b.position
	if next+n > len(b.own.data) {
		next = 0
	}
	if !b.floor.before(b.parts[b.partOf(next+n-1)]) {
		fetchForWriting(b.own.data[next:][:n])
	}
}

// PostInline is Reserve, Fill and Post at once. It reports false, and does nothing, unless
// the round is a first one whose cell is free, and data fits in that.
func (b *Board) PostInline(t Ticket, data []byte, d Digest) bool {
	if len(data) > InlineBytes || !t.isFirst() {
		return false
	}
	if need := t - First(firstCells-1); b.floor.before(need) {
		b.raiseFloor()
		if b.floor.before(need) {
			return false
		}
	}
	c := &b.own.cells[t.call()%firstCells]
	if !elem.CopyWords(c.inline[:], data) {
		copy(c.inline[:], data)
	}
	c.lead, c.bytes, c.length = d.Lead, d.Bytes, uint32(len(data))
	race.Release()
	raise(c, t, &b.own.cells[(t.call()+fetchAhead)%firstCells])
	return true
}

// fetchAhead is how many calls ahead a member takes its cell back from the readers' caches.
const fetchAhead = 4

// Begin notes a round in which no member posts more than n bytes. Every member calls it.
//
// A member that needs room back has since taken most of its data. So that was either in a
// round which this counts as taking much room, or in more than lazyCalls calls.
func (b *Board) Begin(t Ticket, n int) {
	if n > b.MaxPayload()/LazyShare || !t.isFirst() {
		b.Hurry(t + 1)
	}
}

// Hurry has Shows report every advance until t is passed.
func (b *Board) Hurry(t Ticket) { b.mustPass = b.mustPass.orLater(t) }

// Shows reports whether it is time to Pass, for a caller that has finished with the rounds before t.
func (b *Board) Shows(t Ticket) bool {
	return b.passed.before(b.mustPass) || t^b.passed >= lazyCalls<<roundBits
}

// Pass tells the others so. It reports whether one may be waiting to hear.
func (b *Board) Pass(t Ticket) (awaited bool) {
	if (t^b.passed)>>ageShift != 0 {
		b.renew(t)
	}
	b.passed = t
	race.Release()
	b.own.passed.Store(uint64(t))
	return b.wanting.Load() != 0
}

// WantRoom counts the members that wait for a flag from Reserve. It is a full memory barrier.
func (b *Board) WantRoom(delta int32) { b.wanting.Add(uint32(delta)) }

// ageShift divides the tickets into eight ages.
const ageShift = 61

// renew brings forward the tickets that have gone unused for an age, before they could wrap
// round and pass for later ones.
func (b *Board) renew(now Ticket) {
	old := now - 1<<ageShift
	for i := range b.own.cells {
		if word := &b.own.cells[i].ticket; Ticket(word.Load()).before(old) {
			word.Store(uint64(old))
		}
	}
	for _, tickets := range [][]Ticket{b.later[:], b.parts[:]} {
		for i, t := range tickets {
			tickets[i] = t.orLater(old)
		}
	}
	b.floor, b.mustPass = b.floor.orLater(old), b.mustPass.orLater(old)
}

// Anticipate says that the first round of a call is soon to be posted. The readers' processors
// fetch cells before they are asked to, and taking this one back can overlap the caller's work.
func (b *Board) Anticipate(call int) { fetchForWriting(b.own.cells[uint(call)%firstCells].inline[:1]) }
