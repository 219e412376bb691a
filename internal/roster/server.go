package roster

import (
	"cmp"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/weft/weft/internal/bootstrap"
	"github.com/weft/weft/internal/bootstrap/network"
	"github.com/weft/weft/tcp"
)

const (
	// lingerTime is how long the roster waits for a member to read its verdict and hang up.
	lingerTime = time.Second
	// A rank that dies just as the job finishes is started again, and would wait in vain if nobody
	// were left to tell it. So the others stay for up to this long.
	latecomerTime = 5 * time.Second
)

// Server is a meeting point with a roster. It serves jobs that are not elastic too.
type Server struct {
	*bootstrap.Server

	mu      sync.Mutex // taken before the meeting point's
	roster  roster
	conns   map[int]*tcp.Conn // of the connected seats
	changed chan struct{}     // closed and replaced after each decision
	timer   *time.Timer       // asks for the next
}

// Serve starts the Server of a launcher.
func Serve(cfg bootstrap.ServerConfig) (*Server, error) {
	return serve(cfg.Size, func(roster func(*tcp.Conn)) (*bootstrap.Server, error) {
		cfg.Roster = roster
		return bootstrap.Serve(cfg)
	})
}

func serve(launched int, listen func(roster func(*tcp.Conn)) (*bootstrap.Server, error)) (_ *Server, err error) {
	s := &Server{roster: roster{launched: launched, began: time.Now(), seats: map[int]*seat{}}, conns: map[int]*tcp.Conn{}, changed: make(chan struct{})}
	s.mu.Lock() // members may come at once
	defer s.mu.Unlock()
	if s.Server, err = listen(s.serveMember); err != nil {
		return nil, err
	}
	return s, nil
}

// change runs f under the lock, and then lets the roster decide.
func (s *Server) change(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
	begun, again := s.roster.decide(time.Now())
	if begun {
		s.Begin(s.roster.current.Number, len(s.roster.current.Members))
	}
	if s.timer != nil {
		s.timer.Stop()
	}
	if again > 0 {
		s.timer = time.AfterFunc(again, func() { s.change(func() {}) })
	}
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *Server) serveMember(c *tcp.Conn) {
	var hello status
	if receive(c, &hello, patienceForUnseen) != nil {
		return
	}
	var refusal verdict
	s.change(func() {
		if refusal = s.roster.admit(hello); refusal.Kind == undecided {
			if old := s.conns[hello.Rank]; old != nil {
				old.Close()
			}
			s.conns[hello.Rank] = c
		}
	})
	if refusal.Kind != undecided {
		send(c, view{Verdict: refusal}, lingerTime)
		for receive(c, new(status), lingerTime) == nil { // closing first could destroy the answer in flight
		}
		if refusal.Kind == finished {
			s.change(func() { s.roster.seat(hello.Rank).informed = true })
		}
		return
	}
	var telling sync.WaitGroup
	telling.Go(func() { s.tell(c, hello) })
	err := s.listen(c, hello)
	c.Close()
	s.change(func() {
		if s.conns[hello.Rank] == c {
			delete(s.conns, hello.Rank)
			s.roster.lose(s.roster.seat(hello.Rank), isSilence(err), time.Now())
		}
	})
	telling.Wait()
}

// isSilence reports whether a connection has ended with no word from the member's host.
func isSilence(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout() || network.Unroutable(err) || errors.Is(err, net.ErrClosed)
}

// listen passes a member's changes to the roster, until its connection ends.
func (s *Server) listen(c *tcp.Conn, last status) error {
	for {
		var st status
		if err := receive(c, &st, last.Timeout); err != nil {
			return err
		}
		if st.Rank != last.Rank || st.Process != last.Process {
			return errors.New("a member has changed its name")
		}
		if st == last {
			continue
		}
		last = st
		s.change(func() {
			if s.conns[st.Rank] == c {
				s.roster.update(st)
			}
		})
	}
}

// tell keeps a member up to date, until its connection ends.
func (s *Server) tell(c *tcp.Conn, hello status) {
	beats := time.NewTicker(beatTime(hello.Timeout))
	defer beats.Stop()
	var told view
	for due := true; ; {
		s.mu.Lock()
		r, changed, current := &s.roster, s.changed, s.conns[hello.Rank] == c
		v := view{Generation: r.current, Over: r.over, Waiting: r.waiting, Verdict: cmp.Or(r.seat(hello.Rank).verdict, r.verdict)}
		if current && r.verdict.Kind != undecided {
			r.seat(hello.Rank).informed = true
		}
		s.mu.Unlock()
		if !current {
			return
		}
		if due || v != told {
			news := v
			if v.Generation == told.Generation {
				news.Generation = nil
			}
			send(c, news, hello.Timeout)
			told = v
		}
		select {
		case <-changed:
			due = false
		case <-beats.C:
			due = true
		}
	}
}

// An Exit is how one of a launcher's processes has ended.
type Exit uint8

// The exits.
const (
	Succeeded Exit = iota
	Failed
	Killed // by a signal
)

// Replace reports whether the launcher should start a rank again, if it may. If it does not,
// Exited follows.
func (s *Server) Replace(rank int, e Exit) (yes bool) {
	s.change(func() { yes = s.roster.replace(rank, e) })
	return yes
}

// Exited tells the server that a rank has ended for good.
func (s *Server) Exited(rank int, cause error) {
	s.Server.Exited(rank, cause)
	s.change(func() { s.roster.seat(rank).gone = true })
}

// await waits until a condition holds, under the lock, or the time is up.
func (s *Server) await(limit time.Duration, holds func(r *roster) bool) {
	for timeUp := time.After(limit); ; {
		s.mu.Lock()
		done, changed := holds(&s.roster), s.changed
		s.mu.Unlock()
		if done {
			return
		}
		select {
		case <-changed:
		case <-timeUp:
			return
		}
	}
}

// outlast waits, for a rank 0 that is leaving, until the others can do without the roster for now.
func (s *Server) outlast() {
	const limit = 10 * time.Second
	s.await(limit, func(r *roster) bool {
		unsettled := ranksOf(r.present(), func(s *seat) bool {
			return r.current == nil || r.over || s.Seen != r.current.Number || s.Phase != running
		})
		return len(unsettled) == 0 || r.stuck || r.verdict.Kind != undecided
	})
}

// retire closes the server of a rank 0, once the members have heard their verdicts.
func (s *Server) retire() {
	s.await(latecomerTime, func(r *roster) bool {
		return r.verdict.Kind != finished || r.current == nil || !slices.ContainsFunc(r.current.Members, func(p Place) bool { return !r.seat(p.Rank).informed })
	})
	s.await(lingerTime, func(r *roster) bool {
		for rank := range s.conns {
			if cmp.Or(r.seat(rank).verdict, r.verdict).Kind != undecided {
				return false
			}
		}
		return true
	})
	s.Close()
}

// Close stops the server.
func (s *Server) Close() error {
	err := s.Server.Close()
	s.change(func() {}) // with nobody present, that sets no timer
	return err
}
