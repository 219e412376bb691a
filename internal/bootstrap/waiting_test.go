package bootstrap

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestWarningsComeEachTimeThatTheWaitHasDoubled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []time.Duration
		stop := WhileWaiting(time.Second, func(waited time.Duration) { got = append(got, waited/time.Second) })
		time.Sleep(10 * time.Second)
		stop()
		time.Sleep(time.Hour)
		stop()
		if !slices.Equal(got, []time.Duration{1, 2, 4, 8}) {
			t.Errorf("the warnings came after %d seconds", got)
		}
	})
}

// warnings receives a rank's log, line by line.
type warnings chan string

func (w warnings) Write(line []byte) (int, error) {
	select {
	case w <- string(line):
	default:
	}
	return len(line), nil
}

// impatient has a rank warn almost at once, and returns the function that awaits a line with all of some texts.
func (j *job) impatient(cfg *Config) (await func(texts ...string)) {
	lines := make(warnings, 100)
	cfg.warnAfter, cfg.Logger = time.Millisecond, slog.New(slog.NewTextHandler(lines, nil))
	return func(texts ...string) {
		j.t.Helper()
		for {
			select {
			case line := <-lines:
				if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(line, text) }) {
					return
				}
			case <-j.ctx.Done():
				j.t.Fatalf("no warning said %q", texts)
			}
		}
	}
}

func TestARankThatWaitsSaysForWhomAndStillJoins(t *testing.T) {
	j := newJob(t, 3)
	cfg := j.config(0)
	await := j.impatient(&cfg)
	first := start(func() (*Session, error) { return Join(j.ctx, cfg) })
	await("may not have called Init", `missing="ranks 1, 2"`)
	sessions := j.form(first)

	waits := []func() ([]int, error){speak(j.ctx, sessions[0], 0, false), speak(j.ctx, sessions[1], 1, false)}
	await("slow or stopped", `missing="rank 2"`)
	for _, wait := range append(waits, speak(j.ctx, sessions[2], 2, false)) {
		if parts, err := wait(); err != nil || !slices.Equal(parts, []int{0, 1, 2}) {
			t.Fatalf("got %v, %v", parts, err)
		}
	}
	j.round(sessions, 10, true)
}

func TestARankThatFindsNoRootSaysWhyThatMayBe(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	j := newJob(t, 2)
	cfg := j.config(1)
	cfg.Root = silent.Addr().String()
	await := j.impatient(&cfg)
	ctx, cancel := context.WithCancel(j.ctx)
	wait := start(func() (*Session, error) { return Join(ctx, cfg) })
	await("waiting for rank 0", "cannot rejoin", cfg.Root)
	cancel()
	wantText(t, errOf(wait()), "cannot rejoin")
}
