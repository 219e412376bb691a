package pt2pt

import (
	"context"

	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/transport/board"
)

// A short blocking collective among the ranks of one host is a single round on the board, and
// a Call would cost it as much again as the round. Meet takes that round with none,
// unless it must wait. Like trySend, it does all of its work or none.

// inlineBudgetBytes bounds such a round: the most that a rank posts, times the ranks.
const inlineBudgetBytes = 32 << 10

// CellBytes is the most that a post holds beside its flag. Meet takes that much among any number of ranks.
const CellBytes = board.InlineBytes

// A Role is a rank's part in such a round.
type Role struct {
	Reader     int  // of its post: a rank, Everyone or NoReader
	First, End int  // the ranks whose posts it reads
	Bytes      int  // the most that any rank posts
	Uneven     bool // or only a bound on what concerns this one, which reads the others' posts Whole
}

// NoReader says that a rank posts nothing.
const NoReader = -2

// Meet gives a call its place in c's order, posts out, and waits for the posts that the role reads.
// It then returns them with the lock held, until Part. Otherwise it returns no posts, and either
// the call's error, or none if it has declined.
func (c *Comm) Meet(ctx context.Context, name string, d Digest, out []byte, role Role) (Posts, error) {
	e := c.ep.Engine
	e.Lock()
	b, number := c.inlineBoard, c.nextCall
	t := board.First(number)
	var began clock.Time
	if c.ep.observed {
		began = clock.Now() // once it has posted, the others may finish at any moment
	}
	ready := b != nil && !c.troubled && c.pastSetup && !c.blocked && c.underWay.Empty()
	if ready && (role.Bytes > board.InlineBytes || role.Uneven) {
		ready = c.postLonger(t, d, out, role)
	} else if ready && role.Reader != NoReader {
		ready = b.PostInline(t, out, board.Digest(d))
	}
	if !ready {
		e.Unlock()
		return Posts{}, nil
	}
	if role.Reader != NoReader {
		c.nudge(role.Reader)
	}
	c.takeNumber(d)
	if c.ep.observed {
		c.span = c.beginObservedCollective(d, int(d.Bytes))
		c.span.Backdate(began)
	}
	for seat := role.First; seat < role.End; seat++ {
		post := b.Posted(seat, t)
		if seat != c.rank && (!post.Flag().Raised() && !e.AwaitFlag(c.seats[seat], post.Flag()) || Digest(post.Digest()) != d) {
			return c.meetSlowly(ctx, name, d, number, seat, role.End)
		}
	}
	if role.End > 0 {
		b.Anticipate(c.nextCall)
	}
	return Posts{b, t}, nil
}

// postLonger begins a round whose posts do not fit their cells, and reports whether it could.
func (c *Comm) postLonger(t board.Ticket, d Digest, out []byte, role Role) bool {
	if role.Bytes > c.maxInline || role.Uneven && c.ep.observed { // a Call counts the parts
		return false
	}
	c.board.Begin(t, role.Bytes)
	if role.Reader == NoReader {
		return true
	}
	if len(out) <= board.InlineBytes && role.Uneven {
		return c.board.PostInline(t, out, board.Digest(d))
	}
	head, tail := out, out[:0]
	if kind := d.kind(); kind == Scatter || kind == Alltoall {
		head, tail = OthersBlocks(out, c.rank, c.Size())
	}
	room, _, _ := c.board.Reserve(t, len(head)+len(tail))
	if room != nil {
		c.board.Fill(room, head, tail)
		c.board.Post(t, len(room), board.Digest(d))
	}
	return room != nil
}

func (c *Comm) meetSlowly(ctx context.Context, name string, d Digest, number, first, end int) (Posts, error) {
	c.blocked = true
	k := c.newCall(ctx, name, d, number)
	if !k.AwaitPosts(first, end) {
		return Posts{}, k.End()
	}
	return k.Posts(), nil
}

// Part ends a call that has met.
func (c *Comm) Part() error {
	if c.blocked {
		return c.underWay.Front().Value.End()
	}
	if c.board.Shows(board.First(c.nextCall)) {
		c.pass()
	}
	c.endSpan(nil)
	c.ep.Engine.Unlock()
	return nil
}

// PartWith is Part for a call that may have found fault with a post. If so, it tells the other members.
func (c *Comm) PartWith(ctx context.Context, name string, d Digest, err error) error {
	if err == nil {
		return c.Part()
	}
	if !c.blocked {
		c.blocked = true
		c.newCall(ctx, name, d, (c.nextCall-1)&MaxTag)
	}
	c.underWay.Front().Value.Fail(err)
	return c.Part()
}

// Allows reports whether elements of a type can travel in this job. It takes no lock.
func (c *Comm) Allows(t *elem.Type) bool { return t.Restrictions&c.ep.restrictions == 0 }

// Spare returns n aligned bytes for the use of a call that has met.
func (c *Comm) Spare(n int) []byte {
	if len(c.ep.spareBytes) < n {
		c.ep.spareBytes = elem.AsBytes(make([]uint64, n/8+1))
	}
	return c.ep.spareBytes[:n]
}
