package engine

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/weft/weft/internal/transport"
)

// pollRecorder is a mesh that notes when a caller, and not a wake-up, polls it.
type pollRecorder struct {
	mutePeer
	engine   *Engine
	byCaller bool
}

func (m *pollRecorder) Poll(int) bool {
	m.byCaller = m.byCaller || m.engine.poller == polling
	return false
}

func TestASleeperPollsAgainWhenItsRankIsWokenOften(t *testing.T) {
	mesh := new(pollRecorder)
	e, err := New(Config{Size: 2, Meshes: []transport.Mesh{mesh}, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	mesh.engine = e
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second) // only turns a hang into a failure
	if err := e.Start(ctx); err != nil {
		t.Fatal(err)
	}
	defer e.Close(ctx)
	defer cancel()
	var never Signal
	returned := make(chan error, 1)
	go func() {
		e.Lock()
		defer e.Unlock()
		returned <- e.Wait(ctx, &never)
	}()
	until := func(what string, holds func() bool, meanwhile func()) {
		for found := false; !found; meanwhile() {
			if len(returned) > 0 {
				t.Fatalf("Wait returned %v before %s", <-returned, what)
			}
			e.Lock()
			found = holds()
			e.Unlock()
		}
	}
	until("it slept", func() bool { mesh.byCaller = false; return !e.sleeping.Empty() }, func() { time.Sleep(time.Millisecond) })
	until("it polled again", func() bool { return mesh.byCaller }, func() { e.wake(true) })
	until("it slept again", func() bool { return !e.sleeping.Empty() }, func() { time.Sleep(time.Millisecond) })
}
