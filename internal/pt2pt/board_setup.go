package pt2pt

import (
	"context"
	"slices"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/internal/transport/board"
	"github.com/weft/weft/shm"
)

// Making a board takes as long as a thousand short collectives, so a communicator other than
// the world gets one only once it has had a few. A call that the program does not see makes it.
// That call has a number of its own, and those after it may use the board. It begins some calls
// early, so that they seldom wait for it, and so that its failure harms none before them.
const (
	setupCall = 16

	// The boards that one rank makes stay within this, and leave the folder most of its room.
	boardBudgetBytes = 12 << 20
	folderShare      = 4
)

// commBoard is a communicator's board, if it has one.
type commBoard struct {
	board       *board.Board
	inlineBoard *board.Board // the same, if all the members have seats
	maxInline   int          // the most that a rank posts by Meet
	maxPost     int
	seat        int            // the caller's
	seats       []*engine.Peer // all of them
	boardTopic  transport.Topic
	segment     *shm.Segment

	setup     *Call // while that is under way
	pastSetup bool  // its number has been passed
}

// setupNumber returns the number of the call that makes c's board.
func (c *Comm) setupNumber() int {
	if c.context == worldContext || c.ep.CollectiveBytes != 0 {
		return 0
	}
	return setupCall
}

// approachSetup precedes each of a communicator's early calls.
func (c *Comm) approachSetup() {
	number := c.setupNumber()
	if c.nextCall == number/2 && len(c.Hosts().Local) > 1 && board.Supported {
		c.setup = c.newCall(context.Background(), "", DigestOf(boardSetup, 0, 0, 0, elem.Bytes), number)
		c.setup.launch(&setup{}, nil)
	}
	if c.nextCall == number {
		c.nextCall, c.pastSetup = number+1, true
	}
}

// SetUpWorld makes the world's board. It comes before any rank's program can send, and
// leaves no trace in the counts of messages.
func (c *Comm) SetUpWorld(ctx context.Context) (err error) {
	e := c.ep.Engine
	e.Lock()
	defer e.Unlock()
	c.approachSetup()
	for c.setup != nil && err == nil {
		err = e.WaitInBackground(ctx, &c.setup.progressed)
	}
	for _, rank := range c.Hosts().Local {
		p := c.member(rank)
		p.sentCount, p.arrivedCount = 0, 0
		p.ResetBytes()
	}
	return err
}

// awaitSetup precedes a call's steps. Even one that has no use for the board waits, or its rank
// could finish it, leave, and fail the others in the setup.
func (k *Call) awaitSetup() {
	for k.usesBoard && k.comm.setup != nil && !k.halted {
		k.owes = true
		k.pause(nobody)
	}
}

// dropSetup ends the setup of a freed communicator once no other call is left. It might never
// end by itself, since a member whose calls have failed may not have begun it.
func (c *Comm) dropSetup() {
	if k := c.setup; k != nil && k.err == nil && c.underWay.Front() == c.underWay.Back() && c.deferred.Len() == 0 {
		k.err, k.halted = errs.ErrClosed, true
		k.wake()
	}
}

// ordinal returns the program's count for a call.
func (c *Comm) ordinal(number int) int {
	if c != nil && number > c.setupNumber() {
		return number
	}
	return number + 1
}

// A setup is the schedule that makes a board. The host's first member creates the segment,
// the others say whether they could open it, and it tells them whether all could.
type setup struct {
	card   [1]card
	opened []bool // by seat; the first is at last for all
}

// A card names a segment, or nothing.
type card struct {
	token  shm.Token
	length uint8
	name   [47]byte
}

func (s *setup) Steps(k *Call) {
	c, local := k.comm, k.comm.hosts.Local
	if k.Due() {
		s.opened = make([]bool, len(local))
	}
	card, all := elem.BufferOf(s.card[:]), elem.BufferOf(s.opened[:1])
	if c.rank != local[0] {
		k.Recv(local[0], card)
		if k.Due() {
			s.opened[1] = c.openSegment(&s.card[0])
		}
		k.Exchange(local[0], elem.BufferOf(s.opened[1:2]), local[0], all)
		return
	}
	if k.Due() {
		s.opened[0] = c.createSegment(&s.card[0])
	}
	for seat := 1; seat < len(local); seat++ {
		k.StartSend(local[seat], card)
		k.StartRecv(local[seat], elem.BufferOf(s.opened[seat:][:1]))
	}
	k.Wait()
	if k.Due() {
		s.opened[0] = !slices.Contains(s.opened, false)
	}
	for _, rank := range local[1:] {
		k.StartSend(rank, all)
	}
}

func (*setup) CallsUser() bool { return false }

func (*setup) Shelve() Shelved { return nil } // it is among the first calls, which never wait

func (s *setup) Ended(k *Call) {
	c, local := k.comm, k.comm.hosts.Local
	c.setup = nil
	c.ep.Engine.Notify(&k.progressed)
	for later := range c.underWay.All() {
		if later.usesBoard {
			later.wake()
		}
	}
	if k.err != nil || !s.opened[0] || c.segment == nil {
		c.closeBoard()
		return
	}
	_ = c.segment.Unlink() // a file that stays is swept later
	c.seat, c.seats, c.boardTopic = slices.Index(local, c.rank), make([]*engine.Peer, len(local)), c.topic()
	for seat, rank := range local {
		c.seats[seat] = c.Peer(rank)
	}
	c.board = board.New(c.segment.Bytes(), len(local), c.seat, c.dataBytes())
	c.maxPost = c.board.MaxPayload()
	if len(local) == c.Size() {
		c.inlineBoard, c.maxInline = c.board, board.InlineBytes
		if c.ep.CollectiveBytes == 0 {
			c.maxInline = max(min(inlineBudgetBytes/len(local), c.maxPost), c.maxInline)
		}
	}
}

func (c *Comm) dataBytes() int {
	if c.ep.CollectiveBytes != 0 {
		return board.MinDataBytes
	}
	return board.DataBytes(len(c.hosts.Local))
}

func (c *Comm) boardBytes() int { return board.Bytes(len(c.hosts.Local), c.dataBytes()) }

func (c *Comm) createSegment(card *card) bool {
	ep, size := c.ep, c.boardBytes()
	if free, err := shm.FreeBytes(ep.ShmDir); ep.boardBytes+size > boardBudgetBytes || err == nil && free/folderShare < uint64(size) {
		return false
	}
	segment, err := shm.Create(ep.ShmDir, size)
	if err != nil {
		ep.Engine.Logger().Debug("a communicator's collectives go without a board", "error", err)
		return false
	}
	c.segment, ep.boardBytes = segment, ep.boardBytes+size
	card.token, card.length = segment.Token(), uint8(copy(card.name[:], segment.Name()))
	return true
}

func (c *Comm) openSegment(card *card) bool {
	segment, err := shm.Open(c.ep.ShmDir, string(card.name[:min(int(card.length), len(card.name))]), card.token)
	if err != nil {
		return false
	}
	c.segment = segment
	return len(segment.Bytes()) == c.boardBytes()
}

// closeBoard comes when no call will take another step.
func (c *Comm) closeBoard() {
	if c.segment == nil {
		return
	}
	for k := range c.underWay.All() {
		k.unwatch()
	}
	if c.rank == c.hosts.Local[0] {
		c.ep.boardBytes -= c.boardBytes()
	}
	c.segment.Close()
	c.segment, c.board, c.inlineBoard, c.seats = nil, nil, nil, nil
}
