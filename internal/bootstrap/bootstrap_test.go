package bootstrap

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/tcp"
)

// job is a server, and the means to call it.
type job struct {
	*Server
	t    *testing.T
	ctx  context.Context
	size int
}

func newJob(t *testing.T, size int) *job {
	t.Helper()
	s, err := Serve(ServerConfig{Address: "127.0.0.1:0", Size: size, Secret: []byte("secret")})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(func() { cancel(); s.Close() })
	return &job{s, t, ctx, size}
}

func (j *job) config(rank int) Config {
	return Config{Root: j.Addr(), Rank: rank, Size: j.size, Secret: []byte("secret"), Served: true}
}

// start runs f, and returns a function that waits for its results.
func start[T any](f func() (T, error)) func() (T, error) {
	var value T
	var err error
	done := make(chan struct{})
	go func() { defer close(done); value, err = f() }()
	return func() (T, error) { <-done; return value, err }
}

// startJoin starts a rank's Join, and returns once the server has admitted it.
func (j *job) startJoin(ctx context.Context, rank int) func() (*Session, error) {
	j.t.Helper()
	wait := start(func() (*Session, error) { return Join(ctx, j.config(rank)) })
	j.until(func(m *meeting) bool { return m.conns[rank] != nil })
	return wait
}

func (j *job) until(holds func(*meeting) bool) {
	j.t.Helper()
	for ; j.ctx.Err() == nil; time.Sleep(time.Millisecond) {
		j.mu.Lock()
		ok := holds(j.current())
		j.mu.Unlock()
		if ok {
			return
		}
	}
	j.t.Fatal("the meeting never reached the awaited state")
}

// form admits the ranks after those given, and returns every rank's session.
func (j *job) form(waits ...func() (*Session, error)) (sessions []*Session) {
	j.t.Helper()
	for rank := len(waits); rank < j.size; rank++ {
		waits = append(waits, j.startJoin(j.ctx, rank))
	}
	for _, wait := range waits {
		s, err := wait()
		if err != nil {
			j.t.Fatal(err)
		}
		j.t.Cleanup(s.Close)
		sessions = append(sessions, s)
	}
	return sessions
}

func speak(ctx context.Context, s *Session, part int, last bool) func() ([]int, error) {
	return start(func() ([]int, error) { return Exchange(ctx, s, part, last) })
}

func (j *job) round(sessions []*Session, base int, last bool) {
	j.t.Helper()
	var want []int
	var waits []func() ([]int, error)
	for rank, s := range sessions {
		want, waits = append(want, base+rank), append(waits, speak(j.ctx, s, base+rank, last))
	}
	for rank, wait := range waits {
		if got, err := wait(); err != nil || !slices.Equal(got, want) {
			j.t.Fatalf("rank %d heard %v, %v; want %v", rank, got, err, want)
		}
	}
}

func errOf[T any](_ T, err error) error { return err }

func wantText(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

func wantDead(t *testing.T, err error, rank int) {
	t.Helper()
	if dead, ok := errors.AsType[*errs.PeerError](err); !ok || dead.Rank != rank {
		t.Fatalf("got %v, want the death of rank %d", err, rank)
	}
}

func TestEachRoundGivesAllPartsInRankOrder(t *testing.T) {
	for _, size := range []int{1, 2, 7} {
		j := newJob(t, size)
		sessions := j.form()
		for round := range 3 {
			j.round(sessions, 100*round, round == 2)
		}
	}
}

func TestEachJobAtAServerHasItsOwnName(t *testing.T) {
	j := newJob(t, 2)
	var previous []byte
	for range 2 {
		s := j.form()
		if len(s[0].Job) == 0 || !slices.Equal(s[0].Job, s[1].Job) || slices.Equal(s[0].Job, previous) {
			t.Fatalf("the ranks were given %q and %q, after %q", s[0].Job, s[1].Job, previous)
		}
		previous = s[0].Job
		j.round(s, 0, true)
		s[0].Close() // after the last round, this is no death
	}
}

func TestRefusedCallerHearsWhyAndHarmsNobody(t *testing.T) {
	for want, change := range map[string]func(*Config){
		"duplicate rank 0":                     func(c *Config) { c.Rank = 0 },
		"WEFT_SIZE 3, but the job's size is 2": func(c *Config) { c.Size = 3 },
		"no rank 2 in a job of 2":              func(c *Config) { c.Rank = 2 },
		"no rank -1":                           func(c *Config) { c.Rank = -1 },
		"wrong WEFT_SECRET":                    func(c *Config) { c.Secret = []byte("other") },
	} {
		t.Run(want, func(t *testing.T) {
			j := newJob(t, 2)
			first, cfg := j.startJoin(j.ctx, 0), j.config(1)
			change(&cfg)
			wantText(t, errOf(Join(j.ctx, cfg)), want)
			j.round(j.form(first), 0, true)
		})
	}
}

func TestGivingUpListsTheRanksThatNeverCame(t *testing.T) {
	j := newJob(t, 8)
	ctx, cancel := context.WithCancel(j.ctx)
	impatient, other := j.startJoin(ctx, 0), j.startJoin(j.ctx, 2)
	cancel()
	if err := errOf(impatient()); !errors.Is(err, context.Canceled) {
		t.Fatalf("the rank that gave up got %v", err)
	}
	for _, err := range []error{errOf(impatient()), errOf(other()), errOf(Join(j.ctx, j.config(1)))} {
		wantText(t, err, "rank 0 gave up: context canceled; missing ranks 1, 3-7")
	}
}

func TestGivingUpInARoundListsTheSilentRanks(t *testing.T) {
	j := newJob(t, 3)
	s := j.form()
	ctx, cancel := context.WithCancel(j.ctx)
	impatient, other := speak(ctx, s[0], 0, false), speak(j.ctx, s[2], 0, false)
	j.until(func(m *meeting) bool { return m.received == 2 })
	cancel()
	wantText(t, errOf(impatient()), "missing rank 1")
	wantText(t, errOf(other()), "missing rank 1")
}

func TestRankLostBetweenRoundsIsNamedToTheRest(t *testing.T) {
	j := newJob(t, 3)
	s := j.form()
	j.round(s, 0, false)
	early := speak(j.ctx, s[0], 0, true)
	s[1].Close()
	wantDead(t, errOf(early()), 1)
	wantDead(t, errOf(Exchange(j.ctx, s[2], 0, true)), 1)
}

func TestAbandonTellsTheRestWhy(t *testing.T) {
	j := newJob(t, 2)
	s := j.form()
	other := speak(j.ctx, s[0], 0, true)
	_ = s[1].Abandon(errors.New("out of memory"))
	wantText(t, errOf(other()), "rank 1 gave up: out of memory")
}

func TestRankThatExitsWithoutJoiningFailsTheRest(t *testing.T) {
	j := newJob(t, 3)
	early := j.startJoin(j.ctx, 0)
	j.Exited(2, errors.New("exit status 3"))
	for _, err := range []error{errOf(early()), errOf(Join(j.ctx, j.config(1)))} {
		wantDead(t, err, 2)
		wantText(t, err, "exit status 3")
	}
}

func TestLostServerIsBlamedOnWhoeverRanIt(t *testing.T) {
	j := newJob(t, 1)
	s := j.form()[0]
	j.Close()
	_, _ = Exchange(j.ctx, s, 0, true) // takes any last word of the server's
	wantText(t, errOf(Exchange(j.ctx, s, 0, true)), "lost the launcher")
	s.cfg.Served = false
	wantDead(t, errOf(Exchange(j.ctx, s, 0, true)), 0)
}

func TestIncompatibleRankFailsTheJobOnceAllHaveCome(t *testing.T) {
	j := newJob(t, 3)
	early := j.startJoin(j.ctx, 0)
	j.refused(j.listener.Addr(), &tcp.MismatchError{What: "protocol version", Local: "1", Remote: "2"})
	wantText(t, errOf(Join(j.ctx, j.config(1))), "protocol version differs")
	wantText(t, errOf(early()), "protocol version differs")
}

func TestPartOfAnotherTypeNamesItsRank(t *testing.T) {
	j := newJob(t, 2)
	s := j.form()
	other := speak(j.ctx, s[0], 7, true)
	wantText(t, errOf(Exchange(j.ctx, s[1], "text", true)), "malformed rendezvous message from rank 0")
	wantText(t, errOf(other()), "malformed rendezvous message from rank 1")
}

func TestRunsOfRanksAreAbbreviated(t *testing.T) {
	for want, ranks := range map[string][]int{"rank 2": {2}, "ranks 1, 2": {1, 2}, "ranks 0-2, 4, 6-9": {0, 1, 2, 4, 6, 7, 8, 9}} {
		if got := NameRanks(ranks); got != want {
			t.Errorf("%v is written %q, want %q", ranks, got, want)
		}
	}
}
