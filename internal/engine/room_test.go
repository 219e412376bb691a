package engine

import (
	"context"
	"errors"
	"log/slog"
	"testing"

	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/transport"
)

// lateRoom is a full link that finds room in the last knock of a waiter's spin, just
// as the waiter's context ends.
type lateRoom struct {
	mutePeer
	cancel     context.CancelFunc
	firstKnock clock.Time
	hasRoom    bool
	sent       int
}

func (l *lateRoom) Link(rank int) transport.Link {
	if rank == 1 {
		return l
	}
	return nil
}

func (l *lateRoom) Send(*Header, elem.Buffer, transport.SendFlags) transport.State {
	if !l.hasRoom {
		return transport.Refused | l.State()
	}
	l.sent++
	return 0
}

func (l *lateRoom) Flush() transport.State { return l.State() }

func (l *lateRoom) State() transport.State {
	if l.hasRoom {
		return 0
	}
	return transport.Blocked | transport.KnockPending
}

func (l *lateRoom) Knock(now clock.Time, _ bool) bool {
	if l.firstKnock == 0 {
		l.firstKnock = now
	}
	l.hasRoom = now.Sub(l.firstKnock) > minSpinTime
	if l.hasRoom {
		l.cancel()
	}
	return false
}

func TestBacklogIsSentWhenAKnockFindsRoomAsTheWaiterGivesUp(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	link := &lateRoom{cancel: cancel}
	e, err := New(Config{Size: 2, Meshes: []transport.Mesh{link}, Logger: slog.New(slog.DiscardHandler), SharesProcess: true})
	if err != nil {
		t.Fatal(err)
	}
	if err := e.Start(ctx); err != nil {
		t.Fatal(err)
	}
	defer e.Close(ctx)
	e.Lock()
	e.Peer(1).Post(&Header{Kind: kindDepartures}, nil, 0)
	err = e.Wait(ctx, new(Signal))
	e.Unlock()
	if !errors.Is(err, context.Canceled) || link.sent != 1 {
		t.Fatalf("Wait returned %v with %d frames sent, and nothing is left to send the rest", err, link.sent)
	}
}
