package engine

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/transport"
)

// A stage is an engine with a mute peer, on which a test directs callers.
type stage struct {
	*Engine
	mutePeer
	t      *testing.T
	ctx    context.Context
	onPoll func() // under the lock
}

type stageMesh struct{ *stage }

func (m stageMesh) Start(host transport.Host) { m.mutePeer.Start(host) }
func (m stageMesh) Close()                    {}

func (m stageMesh) Poll(int) bool {
	if m.onPoll != nil {
		m.onPoll()
	}
	return false
}

func newStage(t *testing.T, spin Spin) *stage {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second) // only turns a hang into a failure
	s := &stage{t: t, ctx: ctx}
	var err error
	s.Engine, err = New(Config{Size: 2, Spin: spin, Meshes: []transport.Mesh{stageMesh{s}}, Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		err = s.Engine.Start(ctx)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		cancel()
		_ = s.Engine.Close(ctx) // whose context has ended
	})
	return s
}

// caller starts a goroutine that waits once, and returns a channel for its result.
func (s *stage) caller(signal *Signal, topic transport.Topic) chan error {
	returned := make(chan error, 1)
	go func() {
		s.Lock()
		err := s.WaitFor(s.ctx, signal, topic)
		s.Unlock()
		returned <- err
	}()
	return returned
}

// do runs f under the lock, which it leaves with none of the chores of Unlock.
func (s *stage) do(f func()) {
	s.Lock()
	f()
	s.mu.unlock()
	s.catchUp(callerRounds, false)
}

func (s *stage) until(what string, holds func() bool) {
	s.t.Helper()
	for found := false; !found; time.Sleep(100 * time.Microsecond) {
		if s.ctx.Err() != nil {
			s.t.Fatalf("it never came about that %s", what)
		}
		s.do(func() { found = holds() })
	}
}

func (s *stage) returns(returned chan error) {
	s.t.Helper()
	if err := errors.Join(<-returned, s.ctx.Err()); err != nil {
		s.t.Fatal(err)
	}
}

func TestThePollersRolePassesToACallerThatParkedMeanwhile(t *testing.T) {
	s := newStage(t, SpinAlways)
	var first, second Signal
	poller := s.caller(&first, transport.AnyTopic)
	s.until("one caller polled", func() bool { return s.poller == polling })
	next := s.caller(&second, transport.AnyTopic)
	s.until("the other stood by", func() bool { return !s.standby.Empty() })
	s.do(func() {
		s.onPoll = func() {
			if first.Awaited() {
				s.chores = false // as any Unlock leaves it while the lock is lent
				s.Notify(&first)
			} else if s.poller == polling {
				s.Notify(&second)
			}
		}
	})
	s.returns(poller)
	s.returns(next)
}

func TestSleepersAskOnlyForTheirTopics(t *testing.T) {
	s := newStage(t, SpinNever)
	var signal Signal
	topic := transport.TagTopic(2, 3)
	returned := s.caller(&signal, topic)
	s.until("wake-ups were asked for", func() bool { return s.armed&transport.OnTopic != 0 })
	s.Lock()
	var want transport.Filter
	word, mask := topic.Bit()
	want[word] = mask
	if s.armed&transport.OnFrame != 0 || s.topics.filter != want {
		t.Errorf("it asks for %b with the filter %x", s.armed, s.topics.filter)
	}
	s.Notify(&signal)
	s.Unlock()
	s.returns(returned)
	s.until("the topic was forgotten", func() bool { return s.topics == topicSet{} })
}

func TestASleeperIsCoveredAfterTheAlarmHasServedAnother(t *testing.T) {
	s := newStage(t, SpinNever)
	var served, left Signal
	returned := s.caller(&served, transport.AnyTopic)
	s.caller(&left, transport.AnyTopic)
	s.until("both slept", func() bool { return s.topics.total == 2 && s.armed != 0 })

	s.Lock()
	s.Engine.Poll()
	s.leftAt = clock.Now() + clock.Time(time.Hour) // as at the end of a long streak, however slow this test is
	s.streakSince = -clock.Time(time.Hour)
	s.onPoll = func() { s.Notify(&served) }
	s.leave(callerRounds, false)
	if s.armed != 0 {
		t.Error("wake-ups were asked for in the middle of a streak")
	}
	s.mu.unlock()
	s.catchUp(callerRounds, false)

	s.returns(returned)
	s.until("wake-ups were asked for again", func() bool { return s.armed&transport.OnFrame != 0 })
}

func TestALongTurnEndsWhenItsCallerStaysAway(t *testing.T) {
	s := newStage(t, SpinNever)
	var signal Signal
	returned := s.caller(&signal, transport.AnyTopic)
	s.until("it slept", func() bool { return s.armed != 0 })

	s.Lock()
	s.turn.credit, s.ticksAlways, s.neighbours = maxCredit, false, 1
	s.beginTurn(clock.Now())
	s.Notify(&signal)
	s.leave(callerRounds, false)
	if s.unparked != 0 {
		t.Error("a caller was unparked during another's long turn")
	}
	s.mu.unlock()
	s.catchUp(callerRounds, false)
	s.returns(returned)
}

// holdingLink holds back what it is sent, until it is flushed.
type holdingLink struct {
	mutePeer
	holds bool
}

func (l *holdingLink) Send(*Header, elem.Buffer, transport.SendFlags) transport.State {
	l.holds = true
	return l.State()
}

func (l *holdingLink) Flush() transport.State {
	l.holds = false
	return 0
}

func (l *holdingLink) State() transport.State {
	if l.holds {
		return transport.Buffered
	}
	return 0
}

func TestAHeldFrameIsSentThoughCallsKeepPushingTheAlarmBack(t *testing.T) {
	s := newStage(t, SpinAuto)
	link := new(holdingLink)
	s.Lock()
	defer s.Unlock()
	s.Peer(1).link = link
	s.Peer(1).Post(&Header{Kind: KindCredit}, nil, transport.Mergeable)
	// The lock is kept, so that the alarm can do nothing even if it fires.
	for link.holds {
		if s.ctx.Err() != nil {
			t.Fatal("the frame is still held")
		}
		s.leave(callerRounds, false)
	}
}
