package pt2pt

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weft/weft/internal/base/callsite"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
)

// The checking mode finds mistakes that cause no error: in requests (check_requests.go), messages
// (check_messages.go) and collectives (check_collectives.go). All the ranks of a job are checked, or none.
//
// Before a rank leaves it asks each peer that it has told anything, and waits for the answer or for
// that one's end. So of two ranks, at least one knows all that both have done.
//
// Check frames, by their codes:
//
//	noteMessage  Size: the number of the message just sent. The body is the line that sent it.
//	noteCall     Scope: a context. Size: the number of a collective. The body is its digest and its line.
//	noteAsk      It asks for a noteRead.
//	noteRead     Size: up to which of its peer's messages the sender answers for. Flags: 1 if it was asked.
const (
	noteMessage = iota
	noteCall
	noteAsk
	noteRead
)

const (
	// maxWatched bounds each kind of thing that the checker remembers. More go unchecked.
	maxWatched = 1 << 16
	// maxMistakes bounds the distinct ones that are logged.
	maxMistakes = 64
	// maxKeptBytes bounds the buffers that are kept from the garbage collector.
	maxKeptBytes = 64 << 20
	// settleTime is how long a rank waits for its answers. A peer that is stopped gives none.
	settleTime = 5 * time.Second
	// maxLineBytes bounds the name of a line in a frame.
	maxLineBytes = 80
)

type checker struct {
	ep    *Endpoint
	sites callsite.Cache[*callsite.Site]
	peers []checkedPeer

	flights   map[*Request]*flight
	strays    map[messageID]*stray
	calls     map[callID]checkedCall
	failed    map[uint64]bool // the contexts on which ranks may have stopped at different points
	full      bool            // something has been left out of those two
	keptBytes int             // of the buffers of flights that have completed
	scratch   []byte

	answered engine.Signal

	logged   map[mistake]bool
	mistakes int
	first    string
}

type checkedPeer struct {
	unread
	told  bool // since it was last asked
	asked bool
}

// A mistake is of some kind, at some line.
type mistake struct{ kind, line string }

func newChecker(ep *Endpoint) *checker {
	k := &checker{
		ep: ep, peers: make([]checkedPeer, len(ep.peers)), logged: map[mistake]bool{},
		flights: map[*Request]*flight{}, strays: map[messageID]*stray{}, calls: map[callID]checkedCall{}, failed: map[uint64]bool{},
	}
	k.sites.Make = func(s callsite.Site) *callsite.Site { return &s }
	return k
}

// inlineReceiver leaves every frame to its handler if the rank is checked, since a buffer must
// be looked at before it is written.
func (ep *Endpoint) inlineReceiver(p *peerState) transport.InlineReceiver {
	if ep.checker != nil {
		return noInlineReceiver{}
	}
	return p
}

type noInlineReceiver struct{}

func (noInlineReceiver) FillPosted() bool { return false }

// report logs a mistake the first time that it is made.
func (k *checker) report(m mistake, details string) {
	k.mistakes++
	if k.logged[m] || len(k.logged) == maxMistakes {
		return
	}
	k.logged[m] = true
	text := m.kind + ": " + details
	if k.first == "" {
		k.first = text
	}
	k.ep.Engine.Logger().Error(text)
}

// at places a call, if its line is known.
func at(line string) string {
	if line == "" {
		return ""
	}
	return " at " + line
}

func (k *checker) tell(p *peerState, h *engine.Header, body []byte, line string) {
	h.Kind, k.peers[p.Rank].told = engine.KindCheck, true
	p.Post(h, append(body, line[max(len(line)-maxLineBytes, 0):]...), 0)
}

func (ep *Endpoint) onCheck(from *engine.Peer, h *engine.Header, body []byte) error {
	k, p := ep.checker, &ep.peers[from.Rank]
	switch {
	case k == nil || len(body) > digestBytes+maxLineBytes:
		return errors.New("a note that no check has asked for")
	case h.Code == noteMessage:
		k.onMessageNote(p, h.Size, string(body))
	case h.Code == noteCall && len(body) >= digestBytes:
		k.compareCall(callID{h.Scope, h.Size, p.Rank}, checkedCall{digest: decodeDigest(body), line: string(body[digestBytes:])})
	case h.Code == noteAsk:
		from.Post(&engine.Header{Kind: engine.KindCheck, Code: noteRead, Flags: 1, Size: p.numberedIn}, nil, transport.Urgent)
	case h.Code == noteRead:
		k.peers[p.Rank].forget(h.Size)
		if h.Flags != 0 {
			k.peers[p.Rank].asked = false
			ep.Engine.Notify(&k.answered)
		}
	default:
		return errors.New("a note of no known kind")
	}
	return nil
}

// settle precedes the rank's leaving. It takes the lock itself.
func (k *checker) settle(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, settleTime)
	defer cancel()
	e := k.ep.Engine
	e.Lock()
	defer e.Unlock()
	for rank := range k.peers {
		if p := &k.peers[rank]; p.told && e.Err() == nil && ctx.Err() == nil {
			p.told, p.asked = false, true
			e.Peer(rank).Post(&engine.Header{Kind: engine.KindCheck, Code: noteAsk}, nil, transport.Urgent)
		}
	}
	for rank := range k.peers {
		for k.peers[rank].asked && e.Peer(rank).Err() == nil && e.Err() == nil {
			if e.Wait(ctx, &k.answered) != nil {
				return
			}
		}
	}
}

// excuse follows an error or a mistake among a communicator's collectives, or its revoking. The
// checker may be nil.
func (k *checker) excuse(context uint64) {
	if k == nil {
		return
	}
	k.full = k.full || len(k.failed) == maxWatched
	if !k.full {
		k.failed[context&^collectiveBit] = true
	}
}

func (k *checker) peerGone(p *engine.Peer) {
	k.reportUnread(p)
	k.ep.Engine.Notify(&k.answered)
}

// closing reports what only the rank's leaving shows. After a death, a program has good reason
// to leave things unfinished.
func (k *checker) closing() {
	e := k.ep.Engine
	if e.Leaving() {
		k.confirmReading()
	}
	if e.Leaving() && len(e.Deaths()) == 0 {
		k.reportFlights()
		k.reportStrays()
		k.reportLoneCalls()
	}
	clear(k.flights)
	e.Notify(&k.answered)
}

// err says whether there have been mistakes. It takes the lock itself.
func (k *checker) err() error {
	k.ep.Engine.Lock()
	defer k.ep.Engine.Unlock()
	switch k.mistakes {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("checking has found a mistake: %s", k.first)
	}
	return fmt.Errorf("checking has found %d mistakes, and logged those that differ; the first: %s", k.mistakes, k.first)
}
