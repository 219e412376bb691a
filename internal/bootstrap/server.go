package bootstrap

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/weft/weft/internal/bootstrap/network"
	"github.com/weft/weft/tcp"
)

// lingerTime is how long a refused rank has to read why, before its
// connection is closed under it.
const lingerTime = time.Second

// ServerConfig describes the job that a Server waits for.
type ServerConfig struct {
	Size    int
	Secret  []byte
	Network network.Policy

	// The server listens at Address if there is one. Otherwise it listens on loopback
	// or, if Remote, for other hosts too, at Port unless that is zero.
	Address string
	Remote  bool
	Port    int

	// Roster, if set, serves each connection from DialRoster, until that ends or is closed.
	Roster func(*tcp.Conn)
}

// Server is the meeting point of a job. When one job has formed it waits for
// another, so that a launcher's ranks may join more than once.
type Server struct {
	listener *tcp.Listener
	place    *network.Listener
	ctx      context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup
	roster   func(*tcp.Conn)

	reporting sync.Mutex // keeps two reports from taking each other's answers; taken before mu

	mu         sync.Mutex
	meeting    *meeting
	generation int // that the meeting is for, or 0 in a job that is not elastic
	members    map[int]*member
	blames     map[int]int
	exited     *failure // the first rank whose process has ended
}

// Serve starts a Server.
func Serve(cfg ServerConfig) (*Server, error) {
	s := &Server{roster: cfg.Roster, meeting: newMeeting(cfg.Size), members: map[int]*member{}, blames: map[int]int{}}
	var err error
	switch {
	case cfg.Address != "":
		s.place, err = network.ListenAt(cfg.Address)
	case cfg.Remote:
		s.place, err = cfg.Network.Listen(cfg.Port, netip.Addr{})
	default:
		s.place, err = cfg.Network.ListenLocal()
	}
	if err != nil {
		return nil, err
	}
	if s.listener, err = tcp.NewListener(s.place, tcp.Config{Secret: cfg.Secret, TLS: cfg.Network.TLS, Refused: s.refused}); err != nil {
		s.place.Close()
		return nil, err
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.running.Go(s.accept)
	return s, nil
}

// Addr returns the addresses that ranks dial, best first, with commas between.
func (s *Server) Addr() string { return cmp.Or(strings.Join(s.place.Offered, ","), s.place.Loopback) }

// Near returns the addresses at which this process reaches the server.
func (s *Server) Near() []string { return s.place.Near() }

// Begin has the server wait for a generation of an elastic job, and for no other.
func (s *Server) Begin(generation, size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.meeting.fail(generationOver)
	s.meeting, s.generation, s.exited = newMeeting(size), generation, nil
}

// turnElastic refuses, from now on, the ranks that ask for no generation.
func (s *Server) turnElastic() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.generation == 0 {
		s.meeting.fail(notAllElastic)
		s.generation = beforeFirst
	}
}

const beforeFirst = -1

var (
	generationOver = &failure{Reason: "the job has gone on to another generation"}
	notAllElastic  = &failure{Reason: "some of the job's ranks are elastic, and others are not"}
)

// Exited tells the server that a rank's process has ended, with the given
// cause or none. No job can form without that rank, so those that wait for it
// fail at once instead of timing out.
func (s *Server) Exited(rank int, cause error) {
	f := &failure{Reason: "it ended without joining the job", Dead: &rank}
	if cause != nil {
		f.Reason += ": " + cause.Error()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.generation != 0 {
		return // the roster decides whom a generation needs
	}
	if s.exited == nil {
		s.exited = f
	}
	// A rank that was admitted is reported by its connection, after any
	// reason that it gave.
	if m := s.current(); rank < 0 || rank >= len(m.conns) || m.conns[rank] == nil {
		m.fail(f)
	}
}

// Close stops the server. Replies that it has begun to send are sent whole.
func (s *Server) Close() error {
	err := s.listener.Close()
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.running.Wait()
	return err
}

// current returns the meeting that newcomers join.
func (s *Server) current() *meeting {
	if s.meeting.over {
		s.meeting = newMeeting(len(s.meeting.conns))
	}
	return s.meeting
}

func (s *Server) refused(caller net.Addr, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current().noteRefusal(caller, err)
}

func (s *Server) accept() {
	for {
		c, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.mu.Lock()
			s.current().fail(&failure{Reason: "the meeting point cannot accept more ranks: " + err.Error()})
			s.mu.Unlock()
			continue
		}
		s.running.Go(func() { s.serveRank(c) })
	}
}

// serveRank relays one rank's requests to its meeting until the rank hangs up.
func (s *Server) serveRank(c *tcp.Conn) {
	defer c.Close()
	defer context.AfterFunc(s.ctx, func() { c.Close() })()
	intro, err := receive[request](c, maxRequestBytes)
	if err != nil {
		return
	}
	if intro.ForRoster && s.roster != nil {
		s.turnElastic()
		s.roster(c)
		return
	}
	m := s.admit(c, intro)
	for err == nil {
		var r *request
		r, err = receive[request](c, maxRequestBytes)
		if m == nil {
			continue
		}
		s.mu.Lock()
		a := s.members[intro.Rank]
		switch {
		case err != nil:
			m.lost(intro.Rank, err)
			if a != nil && a.conn == c {
				delete(s.members, intro.Rank)
				close(a.gone)
			}
		case m.over:
			s.follow(intro.Rank, r)
		default:
			m.handle(intro.Rank, r)
			if m.over && m.failure == nil {
				for rank, conn := range m.conns {
					_ = conn.NetConn().SetWriteDeadline(time.Time{})
					s.members[rank] = &member{conn, make(chan string, 1), make(chan struct{})}
				}
			}
		}
		s.mu.Unlock()
	}
}

// admit registers a rank and returns its meeting, or refuses it and returns nil.
func (s *Server) admit(c *tcp.Conn, intro *request) *meeting {
	s.mu.Lock()
	defer s.mu.Unlock()
	m, refusal := s.current(), s.exited
	switch {
	case intro.ForRoster || intro.Generation == 0 && s.generation != 0:
		refusal = notAllElastic
	case intro.Generation != s.generation:
		refusal = generationOver
	case refusal == nil:
		refusal = m.admit(c, intro)
	}
	if refusal != nil {
		sendFailure(c, refusal)
		return nil
	}
	return m
}

// sendFailure tells a rank why it goes no further. The rank closes first, since a
// close with unread input could destroy the reason in flight.
func sendFailure(c *tcp.Conn, f *failure) {
	_ = c.NetConn().SetDeadline(time.Now().Add(lingerTime))
	_ = send(c, &reply{Failure: f}) // a rank that cannot be told has gone already
}
