package roster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/weft/weft/internal/base/cpu"
	"github.com/weft/weft/internal/bootstrap"
	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/tcp"
)

// The errors with which Next ends a membership that has not failed.
var (
	ErrFinished  = errors.New("the job has finished")
	ErrDismissed = errors.New("this rank has left, and the job goes on")
	ErrDisbanded = errors.New("every rank has asked to leave")
)

// A Failure ends a membership, or a whole job. Its code means what the callers of EndJob like.
type Failure struct {
	Reason string
	Code   int
}

func (f *Failure) Error() string { return f.Reason }

// ErrChange is the cause with which a generation's context ends.
var ErrChange = errors.New("the job's members are changing")

// leaveTime is how long a rank that is leaving tries to reach the roster, if it may hold shards.
const leaveTime = 10 * time.Second

// Member is one process's membership of an elastic job.
type Member struct {
	// Meeting is where the generations form.
	Meeting bootstrap.Config

	settings *settings.Settings
	server   *Server // if this process runs it
	stop     context.CancelFunc
	running  sync.WaitGroup
	changed  chan struct{} // has a value if the view or the connection may have

	mu      sync.Mutex
	status  status
	last    *Generation // the latest that Next has returned
	end     context.CancelCauseFunc
	view    view
	conn    *tcp.Conn // nil unless the roster has been reached
	lostAt  time.Time
	trouble error     // why it has not
	askedAt time.Time // when it asked to leave
}

// Join begins a membership, which Close must end.
func Join(s *settings.Settings) (*Member, error) {
	m := &Member{
		Meeting:  bootstrap.Config{Root: s.Root, Size: s.Size, Secret: s.Secret, Network: s.Network},
		settings: s, changed: make(chan struct{}, 1), end: func(error) {}, lostAt: time.Now(), trouble: errors.New("no answer yet"),
		status: status{Rank: s.Rank, Process: rand.Text(), Program: cpu.Process(), Sizes: Sizes{s.Size, s.MinSize, s.MaxSize}, Timeout: s.PeerTimeout},
	}
	if s.Rank == 0 && !s.Served {
		if err := m.serve(); err != nil {
			return nil, err
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	m.stop = stop
	m.running.Go(func() { m.stayConnected(ctx) })
	m.running.Go(func() { m.beat(ctx) })
	return m, nil
}

func (m *Member) serve() (err error) {
	m.server, err = serve(0, func(roster func(*tcp.Conn)) (*bootstrap.Server, error) {
		if m.Meeting.Secret == nil { // the process is alone
			m.Meeting.Secret = []byte(rand.Text())
			return bootstrap.Serve(bootstrap.ServerConfig{Size: 1, Secret: m.Meeting.Secret, Network: m.Meeting.Network, Roster: roster})
		}
		return bootstrap.ServeAtRoot(m.Meeting, roster)
	})
	if err == nil {
		m.Meeting.Root = strings.Join(m.server.Near(), ",")
	}
	return err
}

// A Turn is this process's part in a generation.
type Turn struct {
	*Generation
	Index int // in Members

	// Ctx ends when the generation should. End ends it, and the others follow when this rank next calls Next.
	Ctx context.Context
	End context.CancelCauseFunc
}

// Next gives up the last generation, and waits for another. Its context has the values of the given one.
func (m *Member) Next(values context.Context) (Turn, error) {
	m.set(func(st *status) { st.Phase = waiting })
	defer bootstrap.WhileWaiting(bootstrap.FirstWarning, func(waited time.Duration) {
		m.settings.Logger.Warn("still waiting for the job's next generation", "waited", waited, "reason", m.explainWait())
	})()
	var timeUp <-chan time.Time
	if m.settings.JoinTimeout > 0 {
		timeUp = time.After(m.settings.JoinTimeout)
	}
	for {
		if turn, err := m.look(values); turn.Generation != nil || err != nil {
			return turn, err
		}
		select {
		case <-m.changed:
		case <-timeUp:
			return Turn{}, fmt.Errorf("no generation formed within %s (%v): %s: %w", settings.EnvJoinTimeout, m.settings.JoinTimeout, m.explainWait(), context.DeadlineExceeded)
		}
	}
}

// look returns what Next does, or nothing if it must wait.
func (m *Member) look(values context.Context) (turn Turn, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	st, g := &m.status, m.view.Generation
	switch v := m.view.Verdict; {
	case v.Kind == finished:
		return turn, ErrFinished
	case v.Kind == dismissed:
		return turn, ErrDismissed
	case v.Kind == disbanded:
		return turn, ErrDisbanded
	case v.Kind == failed:
		return turn, &Failure{v.Reason, v.Code}
	case st.Leaving && m.conn == nil && (m.last == nil || max(st.Committed, m.last.Committed) == 0):
		return turn, ErrDisbanded
	case st.Leaving && m.conn == nil && min(time.Since(m.lostAt), time.Since(m.askedAt)) > leaveTime:
		return turn, fmt.Errorf("it leaves without having handed over its shards, since the meeting point is out of reach: %w", m.trouble)
	case !g.has(st.Rank, st.Process) || g.Number <= st.Seen:
		return turn, nil
	}
	turn = Turn{Generation: g, Index: g.index(st.Rank)}
	turn.Ctx, turn.End = context.WithCancelCause(context.WithoutCancel(values))
	m.last, m.end, st.Seen, st.Phase = g, turn.End, g.Number, forming
	m.report()
	return turn, nil
}

func (m *Member) explainWait() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.conn == nil {
		return fmt.Sprintf("no place at the meeting point, which rank 0 or the launcher serves at %s %s: %v", settings.EnvRoot, m.Meeting.Root, m.trouble)
	}
	return m.view.Waiting
}

func (m *Member) set(change func(*status)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.status
	change(&m.status)
	if m.status != before {
		m.report()
	}
}

// report tells the roster of a change. The lock is held.
func (m *Member) report() {
	m.review()
	if m.conn != nil {
		send(m.conn, m.status, m.status.Timeout)
	}
}

// review ends the generation if it should, and wakes Next. The lock is held.
func (m *Member) review() {
	st, v := &m.status, &m.view
	switch {
	case m.last == nil:
	case v.Verdict.Kind == failed:
		m.end(errors.New(v.Verdict.Reason))
	case v.Over || v.Verdict.Kind != undecided || v.Generation != nil && v.Generation.Number != st.Seen,
		st.Leaving && !m.last.Members[m.last.index(st.Rank)].Leaving,
		m.conn == nil && st.Phase == forming:
		m.end(ErrChange)
	}
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

// Running says that the generation has formed.
func (m *Member) Running() { m.set(func(st *status) { st.Phase = running }) }

// Progressed says that a generation has done some work, or has lasted.
func (m *Member) Progressed(generation int) {
	m.set(func(st *status) { st.Progressed = max(st.Progressed, generation) })
}

// Committed says that a generation has made a commit.
func (m *Member) Committed(generation int) {
	m.set(func(st *status) { st.Committed = generation })
}

// Leave asks for this rank to be let go.
func (m *Member) Leave() {
	m.set(func(st *status) {
		if !st.Leaving {
			st.Leaving, m.askedAt = true, time.Now()
		}
	})
}

// EndJob has the roster tell every rank that the job has finished, or else why it has failed.
func (m *Member) EndJob(f *Failure) {
	m.set(func(st *status) {
		st.Verdict = verdict{Kind: finished}
		if f != nil {
			st.Verdict = verdict{failed, f.Reason, f.Code}
		}
	})
	for timeUp := time.After(latecomerTime); ; {
		m.mu.Lock()
		heard := m.view.Verdict.Kind != undecided || m.conn == nil && f != nil
		m.mu.Unlock()
		if heard {
			return
		}
		select {
		case <-m.changed:
		case <-timeUp:
			return
		}
	}
}

// Close ends the membership. Unless that has had a verdict, the roster takes it for a death.
func (m *Member) Close() {
	m.stop()
	m.running.Wait()
	if m.server == nil {
		return
	}
	if m.view.Verdict.Kind == dismissed {
		m.server.outlast()
	}
	m.server.retire()
}
