package pt2pt

import (
	"github.com/weft/weft/internal/base/list"
	"github.com/weft/weft/internal/transport/board"
)

// This file has the steps of a call that use its communicator's board. There the members
// on the caller's host have seats, in the order of their ranks.
//
// Calls take turns on it in the order that they began. Before its turn a call may only post
// a first round that is inline, so that several short ones can be on their way at once.

// nobody stands for no rank or seat.
const nobody = -1

// Everyone stands for all the seats.
const Everyone = -1

type boardUse struct {
	usesBoard bool // the call is late enough to, if there is one

	watched   list.Node[*Call] // among those whose flags the poller watches
	flag      board.Flag
	wantsRoom bool
}

func (k *Call) ticket() board.Ticket { return board.First(k.number) + board.Ticket(k.round) }

func (k *Call) hasTurn() bool { return k.comm.underWay.Front() == &k.node }

// awaitTurn reports whether the step may go on.
func (k *Call) awaitTurn() bool {
	for !k.hasTurn() {
		k.owes = true // so the earlier calls go on too
		if !k.pause(nobody) {
			return false
		}
	}
	return true
}

// passTurn follows the end of the oldest call.
func (c *Comm) passTurn() {
	if front := c.underWay.Front(); front != nil && front.Value.awaited == nobody {
		front.Value.wake()
	}
	c.pass()
}

// earliestRound returns the first that this rank has not finished with.
func (c *Comm) earliestRound() board.Ticket {
	if front := c.underWay.Front(); front != nil {
		return front.Value.ticket()
	}
	return board.First(c.nextCall)
}

func (c *Comm) pass() {
	t := c.earliestRound()
	if c.board != nil && c.board.Shows(t) && c.board.Pass(t) {
		c.nudge(Everyone)
	}
}

// showPassed is for a member that may wait for room, although this rank has seen no reason.
func (c *Comm) showPassed() {
	if c.board != nil {
		c.board.Hurry(c.earliestRound())
		c.pass()
	}
}

// hurryPast follows a failure, after which a rank cannot know how much room the others have taken.
func (c *Comm) hurryPast(k *Call) {
	if c.board != nil {
		c.board.Hurry(board.First(k.number + 1))
	}
}

func (c *Comm) nudge(seat int) {
	seats := c.seats
	if seat != Everyone {
		seats = seats[seat:][:1]
	}
	for _, p := range seats {
		if p.MaySleep() {
			p.Nudge(c.boardTopic)
		}
	}
}

// MaxPost returns the most that the call can post in a round, or zero if it has no board.
// All the members of a host get the same answer.
func (k *Call) MaxPost() int {
	if !k.usesBoard {
		return 0
	}
	return k.comm.maxPost
}

// MaxInline returns the most that other members may post by Meet. Up to that, a call that has a
// board takes a single round on it.
func (k *Call) MaxInline() int { return k.comm.maxInline }

// Round begins a round in which no seat posts more than n bytes. It ends the last one, whose
// posts may then be overwritten.
func (k *Call) Round(n int) {
	if k.hadRound || n > board.InlineBytes {
		k.beginRound(n)
	}
	k.hadRound = true
}

// beginRound is a step, which a first round that is inline does not need.
func (k *Call) beginRound(n int) {
	if !k.Due() || !k.awaitTurn() {
		return
	}
	if k.hadRound {
		k.round, k.seat = k.round+1, 0
	}
	k.comm.board.Begin(k.ticket(), n)
	if k.hadRound {
		k.comm.pass()
	}
}

// Reserve is a step that returns room for the caller's post. If it reports true, the algorithm
// fills that and calls Post.
func (k *Call) Reserve(n int) (room []byte, ok bool) {
	if !k.dueToOthers() {
		return nil, false
	}
	for {
		room, laggard, flag := k.comm.board.Reserve(k.ticket(), n)
		if room != nil {
			return room, true
		}
		k.owes = true
		if !k.hasTurn() {
			ok = k.awaitTurn()
		} else {
			ok = k.awaitFlag(laggard, flag, true)
		}
		if !ok {
			return nil, false
		}
	}
}

// Fill copies into room from Reserve.
func (k *Call) Fill(room, data []byte) { k.comm.board.Fill(room, data, nil) }

// Post publishes the room from Reserve, for one seat to read or for Everyone.
func (k *Call) Post(room []byte, reader int) {
	k.comm.board.Post(k.ticket(), len(room), board.Digest(k.digest))
	k.comm.nudge(reader)
}

// PostCopy is a step that posts a copy of head and tail, end to end.
func (k *Call) PostCopy(head, tail []byte, reader int) {
	if room, ok := k.Reserve(len(head) + len(tail)); ok {
		k.comm.board.Fill(room, head, tail)
		k.Post(room, reader)
	}
}

// AwaitPosts is a step that waits for the posts of the seats from first up to end, besides
// the caller's. If it reports true, the algorithm reads them with Posted before its next step.
func (k *Call) AwaitPosts(first, end int) bool {
	if !k.Due() || !k.hasTurn() && !k.awaitTurn() {
		return false
	}
	c, t := k.comm, k.ticket()
	for seat := max(k.seat, first); seat < end; seat++ {
		if seat == c.seat {
			continue
		}
		post := c.board.Posted(seat, t)
		if !post.Flag().Raised() {
			k.seat = seat
			if !k.awaitFlag(seat, post.Flag(), false) {
				return false
			}
		}
		for post.Overtaken() { // the cause is on its way
			if !k.pause(c.hosts.Local[seat]) {
				return false
			}
		}
		if theirs := Digest(post.Digest()); theirs != k.digest {
			if err := k.compare(theirs, c.hosts.Local[seat]); err != nil {
				k.Fail(err)
				return false
			}
		}
	}
	return true
}

// awaitFlag reports whether the step may go on.
func (k *Call) awaitFlag(seat int, flag board.Flag, forRoom bool) bool {
	c := k.comm
	if k.runner == caller && !forRoom && c.ep.Engine.AwaitFlag(c.seats[seat], flag) {
		return !k.halted
	}
	for !k.halted && !flag.Raised() {
		// What a member posted before it went can still be read.
		if err := c.seats[seat].Err(); err != nil {
			k.Fail(err)
			break
		}
		k.watch(flag, forRoom)
		k.pause(c.hosts.Local[seat])
		if k.suspended() {
			return false
		}
		k.unwatch()
	}
	return !k.halted
}

// watch has whoever polls wake the call once a flag is raised.
func (k *Call) watch(flag board.Flag, forRoom bool) {
	k.unwatch()
	ep := k.comm.ep
	k.flag, k.wantsRoom = flag, forRoom
	ep.watching.PushBack(&k.watched)
	ep.Engine.SetTask((*task)(ep))
	if forRoom {
		k.comm.board.WantRoom(+1)
	}
	if forRoom && flag.Raised() { // before its owner could see that
		ep.Engine.TaskDue()
	}
}

func (k *Call) unwatch() {
	if k.watched.List() == nil {
		return
	}
	k.watched.Remove()
	if k.wantsRoom {
		k.comm.board.WantRoom(-1)
	}
}
