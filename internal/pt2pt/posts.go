package pt2pt

import "github.com/weft/weft/internal/transport/board"

// Posts are those of one round.
type Posts struct {
	board  *board.Board
	ticket board.Ticket
}

// None reports whether p is the zero Posts.
func (p Posts) None() bool { return p.board == nil }

// Of returns the n bytes that a seat has posted.
func (p Posts) Of(seat, n int) []byte { return p.board.Payload(seat, p.ticket, n) }

// OthersBlocks returns what a seat posts of an array that has a block for each. Unless the whole
// is inline, that leaves out its own.
func OthersBlocks(all []byte, seat, seats int) (head, tail []byte) {
	if len(all) <= board.InlineBytes {
		return all, nil
	}
	block := len(all) / seats
	return all[:seat*block], all[(seat+1)*block:]
}

// Block returns a reader's block of such a post.
func (p Posts) Block(seat, reader, seats, block int) []byte {
	if seats*block > board.InlineBytes {
		seats--
		if reader > seat {
			reader--
		}
	}
	return p.Of(seat, seats*block)[reader*block:][:block]
}

// Whole returns all that a seat has posted, for a reader that cannot know how long that is. It
// notes the room that the post takes, so one that some seats do not read must take little.
func (p Posts) Whole(seat int) []byte {
	n := p.board.Length(seat, p.ticket)
	p.board.Begin(p.ticket, n)
	return p.Of(seat, n)
}

// LazyShare is the board's: a post of at most this part of the longest takes little room.
const LazyShare = board.LazyShare

// Posts returns those of the call's latest round.
func (k *Call) Posts() Posts { return Posts{k.comm.board, k.ticket()} }

// Posted returns the n bytes that a seat has posted in that round.
func (k *Call) Posted(seat, n int) []byte { return k.Posts().Of(seat, n) }
