// Package transport is the contract between the engine and the links that
// carry its frames: ordered, reliable delivery that never blocks.
//
// The engine's lock is held around every call in either direction, except for
// Host.Wake and Mesh.Close.
package transport

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/transport/ring"
)

// SendFlags says how a frame should travel.
type SendFlags uint8

const (
	// Urgent marks a frame that the peer must act on even if its program is
	// busy elsewhere. Until the peer has read it, a knock is pending.
	Urgent SendFlags = 1 << iota
	// Mergeable lets a frame wait for others if it is part of a burst.
	Mergeable
	// Deferred lets a frame wait until the next Flush.
	Deferred
	// Lent lets a Borrower use a Data frame's body until the peer has it.
	Lent
)

// State says what a link still has to do.
type State uint8

const (
	// Refused means that Send did not take the frame. No other call returns it.
	Refused State = 1 << iota
	// Buffered means that Flush has bytes to write.
	Buffered
	// Blocked means that the link waits for room.
	Blocked
	// Holding means that the link has loans.
	Holding
	// KnockPending means that the peer may need a knock.
	KnockPending
	// Expecting means that the peer has announced bytes that have yet to arrive.
	Expecting
)

// Interest is the set of events for which a rank that is not polling wants to
// be woken. With none, only a knock or a peer's end wakes it.
type Interest uint32

// The events. A mesh may wake its host for more than was asked.
const (
	OnUrgent Interest = 1 << iota // an Urgent frame arrives
	OnFrame                       // any frame arrives
	OnTopic                       // a Data frame arrives, or one whose topic is in the filter
	OnRoom                        // a Blocked link may go on

	// Asleep is no event. It tells the peers that this rank is using no processor.
	Asleep
)

// Limits say what a link is like.
type Limits struct {
	// The longest bodies that it takes.
	Frame int // in any frame
	Data  int // in a Data frame
	Eager int // in a message that is faster sent at once than by rendezvous

	// SharedMemory says that the peer maps this rank's memory. Such a link is Inline,
	// and each of its ends sees the other's process end.
	SharedMemory bool
}

// A Link is the stream of frames to and from one peer.
type Link interface {
	// Send takes a whole frame or refuses it. It is finished with the body on
	// return, unless that is Lent. The body of a Data frame is never scattered.
	Send(h *Header, body elem.Buffer, flags SendFlags) State
	// Flush writes what it can of the bytes that Send has taken.
	Flush() State
	// State returns the state without doing anything.
	State() State
	// Knock wakes the peer if a knock is pending, and either the peer has been
	// slow or force is set. It reports whether it did.
	Knock(now clock.Time, force bool) bool
	// Limits never change.
	Limits() Limits

	// Open begins to connect, if need be. The host hears Up or Down.
	Open()
	// Engaged reports whether the peer knows of this link, and so will use it to
	// announce its own leaving.
	Engaged() bool
	// Goodbye tells the peer that this rank leaves. If it returns true, the peer
	// holds all that was sent only once the host hears Down.
	Goodbye() (wait bool)
	// End makes the link deliver what has arrived and then go Down with the cause.
	End(cause error)
}

// An Inline link is one in shared memory. There a short frame, which is neither urgent
// nor Data, is one record of a ring: a ShortHeader and then the body. The first byte of
// any other record is no Kind.
type Inline interface {
	// SendShort sends a short frame, unless there is no room.
	SendShort(h ShortHeader, body elem.Buffer) bool
	// DataRoom returns the longest body with which a Data frame is best sent just now.
	DataRoom() int
	// Rings returns the ring on which frames arrive, and gives r the first look at them.
	// The other is returned only so that r can anticipate an answer.
	Rings(r InlineReceiver) (in *ring.Reader, out *ring.Writer)
	// Slots returns the memory in which each end describes its long messages, for single
	// copies. This rank's is valid until the mesh closes, and the peer's until the link goes Down.
	Slots() (own, theirs []byte)
	// Release gives the peer the room of what has been read from the first.
	Release()
	// Interest returns a word that is zero while nothing would wake the peer. It is valid
	// until the link goes Down.
	Interest() *atomic.Uint32
	// Nudge wakes the peer if a frame of the topic would.
	Nudge(Topic)
	// Runs reports whether the peer seems to be on a processor: it has neither yielded nor gone to sleep.
	Runs() bool
}

// An InlineReceiver takes short frames straight from a ring.
type InlineReceiver interface {
	// FillPosted takes those that it can from the front. Its result is as for Host.Deliver.
	FillPosted() (enough bool)
}

// An InlineMesh is a Mesh of Inline links.
type InlineMesh interface {
	Mesh
	// Await looks up to so many times for a link that has a frame, and returns its rank
	// or -1. Links take turns, and nothing is delivered.
	Await(looks int) (rank int)
	// LastSender returns the link on which Await last found a frame, or nil.
	LastSender() Inline
	// ShowRunning tells the neighbours whether this rank has its processor, or has yielded it.
	ShowRunning(runs bool)
}

// A Borrower is a link that may have to send a frame again, and so copies every body that
// is not Lent. Loans end in the order that they began.
type Borrower interface {
	// Loans returns how many have yet to end.
	Loans() int
	// LetGo ends them all, by copying.
	LetGo()
}

// Trouble describes a link that carries nothing, although its peer has not been seen to end.
type Trouble struct {
	Cause   error // with which it would go Down; nil once it is well again
	Overdue bool  // that has lasted for the peer time-out
	Refused bool  // the peer's address has refused dials for a while
}

// A Lagging mesh knows how long this process's own goroutines could delay an exchange with a peer.
type Lagging interface{ Lag() time.Duration }

// StatedLag returns the lag that a peer states in milliseconds, as far as it is believed.
func StatedLag(milliseconds uint64) time.Duration {
	return time.Duration(min(milliseconds, uint64(time.Hour.Milliseconds()))) * time.Millisecond
}

// A Networked link can say where it leads, and how it has fared.
type Networked interface {
	Health() Health
}

// Health describes a link.
type Health struct {
	Address       string // of the other end, or nothing before the link is open
	Reconnections int
	Heard         time.Time // the latest sign of the peer, if any
}

// A Mesh is all of one rank's links of one kind.
type Mesh interface {
	// Name is "shm" or "tcp".
	Name() string
	// Link returns the link to a rank, or nil if this mesh does not reach it.
	Link(rank int) Link
	// Start begins to report to the host.
	Start(host Host)
	// Poll delivers a bounded amount of what has arrived, and reports whether
	// there was anything. It may stop early if the host has had enough. If looking costs
	// no system call, it looks up to so many times for the first frame.
	Poll(looks int) bool
	// Watch sets the events that wake the host. One waking may clear them all.
	// What arrived before the call is found by the next Poll.
	Watch(Interest, *Filter)
	// Sleeping returns how many peers are known to be Asleep.
	Sleeping() int
	// Close releases everything. Peers that were not told Goodbye see a death.
	Close()
}

// Host is the engine, as a mesh sees it.
type Host interface {
	// Deliver hands over a frame, valid during the call. An error means that the
	// frame is malformed, and the link must go Down with it. Enough means that a
	// caller has what it waited for, and should not be kept for later frames.
	Deliver(rank int, h *Header, body []byte) (enough bool, err error)
	// Land returns where the next bytes of a Data frame belong, at most n of
	// them, or nil. A link that reads into it must then Deliver those bytes.
	Land(rank int, h *Header, n int) []byte
	// Up reports that a link can carry frames.
	Up(rank int)
	// StateChanged reports that a link's State has changed by the peer's doing.
	StateChanged(rank int)
	// Troubled reports on a link several times in each peer time-out, until it is well or
	// the host has ended it.
	Troubled(rank int, t Trouble)
	// Down reports that a link has ended, after its last frame.
	Down(rank int, cause error)
	// Wake asks for a Poll. It may be called from any goroutine.
	Wake()
}

// Causes with which a link goes Down, besides errs.ErrLeft.
var (
	// ErrLost means that this rank saw the peer die.
	ErrLost = errors.New("its process or connection ended without a goodbye")
	// ErrSilent means that the peer was not heard from for too long.
	ErrSilent = errors.New("it was silent for longer than WEFT_PEER_TIMEOUT")
	// ErrAbsent means that nothing of the peer's answers at its addresses, which
	// does not tell whether it died or left.
	ErrAbsent = errors.New("it does not listen at any of its addresses")
	// ErrEvicted means that the peer has given this rank up for dead.
	ErrEvicted = errors.New("it took this rank for dead and cut the link")
	// ErrConceded is ErrEvicted from a peer that has given up its links to all other hosts.
	ErrConceded = errs.Describe(ErrEvicted, "it could not hear this rank or could not show that the fault lay elsewhere, and cut its links")
	// ErrGaveUp is matched by the causes with which such a peer ends them.
	ErrGaveUp = errors.New("this rank has given up its links to other hosts")
	// ErrShortage means that this rank lacks what a connection takes.
	ErrShortage = errors.New("this rank is out of descriptors or ports")
)
