package engine

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/transport"
)

// mutePeer is a mesh whose one link, to rank 1, takes every frame and never answers.
type mutePeer struct {
	loopback
	knockPending bool
}

func (m *mutePeer) Name() string                                { return "mute" }
func (m *mutePeer) Start(host transport.Host)                   { host.Up(1) }
func (m *mutePeer) Poll(int) bool                               { return false }
func (m *mutePeer) Watch(transport.Interest, *transport.Filter) {}
func (m *mutePeer) Sleeping() int                               { return 0 }
func (m *mutePeer) Close()                                      {}
func (m *mutePeer) Goodbye() bool                               { return true }

func (m *mutePeer) Link(rank int) transport.Link {
	if rank == 1 {
		return m
	}
	return nil
}

func (m *mutePeer) Send(_ *Header, _ elem.Buffer, flags transport.SendFlags) transport.State {
	m.knockPending = m.knockPending || flags&transport.Urgent != 0
	return m.State()
}

func (m *mutePeer) State() transport.State {
	if m.knockPending {
		return transport.KnockPending | transport.Expecting
	}
	return 0
}

func (m *mutePeer) Knock(clock.Time, bool) bool { return true }

func startWithMutePeer(t *testing.T) *Engine {
	e, err := New(Config{Size: 2, Meshes: []transport.Mesh{new(mutePeer)}, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	if err := e.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if !t.Failed() {
			_ = e.Close(t.Context()) // which has ended by now
		}
	})
	return e
}

type flowEnd struct{ atomic.Bool }

func (f *flowEnd) Flowed() { f.Store(true) }

func TestFlowThatYieldsGoesOnWithoutACaller(t *testing.T) {
	e := startWithMutePeer(t)
	data := make([]byte, 4*callerRounds*turnBytes)
	var end flowEnd
	e.Lock()
	e.Peer(1).Schedule(&Outflow{Data: elem.Raw(data), Size: len(data), Owner: &end})
	e.dirty = false // as when a handler schedules it
	e.Poll()
	e.Unlock()
	for deadline := time.Now().Add(5 * time.Second); !end.Load(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the flow stopped when the caller left")
		}
	}
}

func TestCloseHeedsItsContextWhileADrainedLinkIsBusy(t *testing.T) {
	e := startWithMutePeer(t)
	e.Lock()
	e.Peer(1).Post(&Header{Kind: kindDepartures}, nil, transport.Urgent)
	e.Unlock()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	closed := make(chan error, 1)
	go func() { closed <- e.Close(ctx) }()
	select {
	case err := <-closed:
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("Close returned %v", err)
		}
	case <-time.After(5 * time.Second):
		t.Fatal("Close outlived its context")
	}
}

func TestALongCopyStopsTheAlarmUntilTheCallerLeaves(t *testing.T) {
	e := startWithMutePeer(t)
	e.Lock()
	defer e.Unlock()
	e.Peer(1).Post(&Header{Kind: kindDepartures}, nil, transport.Urgent)
	e.setAlarm(clock.Now(), time.Hour)
	e.BeforeCopy(1 << 30)
	if e.alarmAt == 0 {
		t.Error("it has stopped an alarm that is far off")
	}
	e.setAlarm(clock.Now(), 100*time.Millisecond)
	e.BeforeCopy(1 << 30)
	if e.alarmAt != 0 {
		t.Error("the alarm will fire during the copy")
	}
	e.leave(callerRounds, false)
	if e.alarmAt == 0 {
		t.Error("nothing is left to send the pending knock")
	}
}
