package pt2pt

import (
	"fmt"
	"math"

	"github.com/weft/weft/internal/base/callsite"
	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/profile"
)

// The special ranks and tags. They lie far below -1, so that a rank computed
// wrongly is an error.
const (
	AnySource = -1<<30 - iota
	AnyTag
	Null
	Undefined

	MaxTag = math.MaxInt32
)

// Comm is a communicator: a group of ranks, and a context that keeps their
// messages apart from all others.
type Comm struct {
	ep      *Endpoint
	group   *Group
	rank    int
	context uint64

	deathsReported int // how many of the engine's deaths wildcard receives have been told of
	firstLive      int // no other member before this one remains
	freed          bool
	revoked        error
	ended          bool // it is either, so no message may start on it
	unusual        bool // it has ended, or the rank is observed

	owner, name string // see MakePrivate and Name
	origin      callsite.Site
	numbered    uint64        // its collectives, if the rank is observed
	span        *profile.Span // of the blocking one

	hosts    *Hosts
	agreed   uint64            // how many agreements have ended here
	agreeing bool              // a caller is inside one
	subsets  map[uint64]uint64 // how many have been made, by a hash of their lists

	calls
	commBoard
}

const worldContext = 0

// World returns the communicator of all ranks. It is called once.
func (ep *Endpoint) World() *Comm {
	ep.Engine.Lock()
	defer ep.Engine.Unlock()
	c := &Comm{ep: ep, group: &Group{size: ep.Engine.Size()}, rank: ep.Engine.Rank(), context: worldContext}
	c.install()
	return c
}

// Endpoint returns the state that c shares with the rank's other communicators.
func (c *Comm) Endpoint() *Endpoint { return c.ep }

// Group returns c's members.
func (c *Comm) Group() *Group { return c.group }

// Context returns the number that keeps c's frames apart from all others.
func (c *Comm) Context() uint64 { return c.context }

// Rank returns the caller's rank in c.
func (c *Comm) Rank() int { return c.rank }

// Size returns the number of ranks in c.
func (c *Comm) Size() int { return c.group.size }

// Peer returns the engine's record of a member. It takes no lock.
func (c *Comm) Peer(rank int) *engine.Peer { return c.ep.Engine.Peer(c.group.World(rank)) }

func (c *Comm) member(rank int) *peerState { return &c.ep.peers[c.group.World(rank)] }

// Err returns nil unless the rank is invalid, or known to have died or left.
func (c *Comm) Err(rank int) error {
	if err := c.CheckRank(rank); err != nil {
		return c.Wrap("Err", err)
	}
	e := c.ep.Engine
	e.Lock()
	defer e.Unlock()
	return c.Peer(rank).Departure()
}

// ErrNil is the error for any call on a nil communicator.
var ErrNil = fmt.Errorf("weft: the communicator is nil, as Split returns to a rank that it leaves out: %w", errs.ErrClosed)

// Wrap adds the operation and the caller's rank to an error. It takes no lock.
func (c *Comm) Wrap(operation string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("weft: rank %d: %s: %w", c.ep.Engine.Rank(), operation, err)
}

// CheckRank rejects a number that is not a member's. It takes no lock.
func (c *Comm) CheckRank(rank int) error {
	if uint(rank) >= uint(c.group.size) {
		return fmt.Errorf("%w %s: the ranks are 0 to %d", errs.ErrRank, spell(rank), c.group.size-1)
	}
	return nil
}

// CheckType rejects an element type that cannot travel in this job. It takes no lock.
func (ep *Endpoint) CheckType(t *elem.Type) error {
	if t.Restrictions&ep.restrictions&elem.WordSized != 0 {
		return fmt.Errorf("%w: %s is laid out differently on the 32- and 64-bit ranks of this job", errs.ErrType, t.Name)
	}
	return t.Err
}

// ordinary reports whether a call needs neither check nor the cases of Null, the wildcards
// and a freed, revoked or observed communicator. The lock is held.
func (c *Comm) ordinary(rank, tag int, t *elem.Type) bool {
	return uint(rank) < uint(c.group.size) && uint(tag) <= MaxTag && t.Restrictions&c.ep.restrictions == 0 && !c.unusual
}

// check rejects bad arguments. It takes no lock.
func (c *Comm) check(v verb, rank, tag int, t *elem.Type) error {
	if uint(rank) >= uint(c.group.size) && rank != Null && (v < recv || rank != AnySource) {
		return c.CheckRank(rank)
	}
	if uint(tag) > MaxTag && (v < recv || tag != AnyTag) {
		return fmt.Errorf("%w %s: the tags are 0 to %d", errs.ErrTag, spell(tag), MaxTag)
	}
	if t.Restrictions&c.ep.restrictions != 0 {
		return c.ep.CheckType(t)
	}
	return nil
}

func (c *Comm) wrapCall(v verb, rank, tag int, err error) error {
	return c.Wrap(v.describe(rank, tag), err)
}

// usable returns the reason, if any, why no transfer or collective may start on c. The lock is held.
func (c *Comm) usable() error {
	if err := c.closed(); err != nil {
		return err
	}
	return c.revoked
}

// closed returns errs.ErrClosed if nothing at all may start on c. The lock is held.
func (c *Comm) closed() error {
	if c.freed {
		return errFreed
	}
	return c.ep.Engine.Err()
}

var errFreed = fmt.Errorf("%w: the communicator has been freed", errs.ErrClosed)

// sourceErr returns the reason, if any, why a receive that found no message
// must not wait for one. The lock is held.
func (c *Comm) sourceErr(source *peerState) error {
	if source != nil {
		return source.Err()
	}
	for deaths := c.ep.Engine.Deaths(); c.deathsReported < len(deaths); {
		dead := deaths[c.deathsReported]
		c.deathsReported++
		if c.group.Has(dead.Rank) {
			return dead.Err()
		}
	}
	if c.allOthersGone() {
		return c.Peer((c.rank + 1) % c.Size()).Err()
	}
	return nil
}

// allOthersGone reports whether c had other members and all have gone. The lock is held.
func (c *Comm) allOthersGone() bool {
	for c.firstLive < c.Size() && (c.firstLive == c.rank || c.Peer(c.firstLive).Err() != nil) {
		c.firstLive++
	}
	return c.firstLive == c.Size() && c.Size() > 1
}

func spell(n int) string {
	switch n {
	case AnySource:
		return "AnySource"
	case AnyTag:
		return "AnyTag"
	case Null:
		return "Null"
	case Undefined:
		return "Undefined"
	}
	return fmt.Sprint(n)
}
