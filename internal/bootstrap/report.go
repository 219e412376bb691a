package bootstrap

import (
	"context"

	"github.com/weft/weft/tcp"
)

// A launcher that runs the Server keeps its connection to each rank for the life of
// the job, and can ask through it what the rank is waiting for.

// ServeReports takes the session over after its last round. It answers the launcher with
// describe until the returned function is called, which gives the launcher the
// world rank whose end made this one fail, or a negative number.
func (s *Session) ServeReports(describe func(final bool) string) (leave func(blame int)) {
	conn, done := s.conn, make(chan struct{})
	s.conn = nil
	go func() {
		defer close(done)
		for {
			question, err := receive[reply](conn, maxRequestBytes)
			if err != nil {
				return
			}
			_ = send(conn, &request{Report: describe(question.Final)}) // the read sees the same end
		}
	}()
	return func(blame int) {
		if blame >= 0 {
			_ = send(conn, &request{Blame: &blame}) // the launcher has a guess of its own
		}
		conn.Close()
		<-done
	}
}

// A member is a rank of a job that has formed.
type member struct {
	conn    *tcp.Conn
	reports chan string
	gone    chan struct{} // closed after its last request
}

// follow handles a request from a rank whose meeting is over. The lock is held.
func (s *Server) follow(rank int, r *request) {
	if isRank(r.Blame, len(s.meeting.conns)) {
		s.blames[rank] = *r.Blame
	} else if a := s.members[rank]; a != nil && !r.WhoIsMissing {
		select {
		case a.reports <- r.Report:
		default:
		}
	}
}

// Blame returns the rank whose end a rank has given as the cause of its own failure.
// The rank's process must have ended. Its last words may still be on their way, so
// Blame waits for the end of its connection, or of ctx.
func (s *Server) Blame(ctx context.Context, rank int) (cause int, ok bool) {
	s.mu.Lock()
	a := s.members[rank]
	s.mu.Unlock()
	if a != nil {
		select {
		case <-a.gone:
		case <-ctx.Done():
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	cause, ok = s.blames[rank]
	return cause, ok
}

// Report asks every rank what it is waiting for, and returns each one's answer, or else the words
// that follow "rank N", as for one that is slower than ctx. One that is in no job gets the empty
// string. Final tells the ranks that they are about to be stopped.
func (s *Server) Report(ctx context.Context, final bool) []string {
	s.reporting.Lock()
	defer s.reporting.Unlock()
	s.mu.Lock()
	m := s.current()
	texts, asked := make([]string, len(m.conns)), map[int]*member{}
	for rank := range texts {
		if a := s.members[rank]; a != nil {
			select {
			case <-a.reports: // an answer that came too late last time
			default:
			}
			asked[rank] = a
			_ = send(a.conn, &reply{Final: final}) // a rank that cannot be asked does not answer
		} else if m.conns[rank] != nil {
			texts[rank] = "is in Init, waiting for the job to form"
		}
	}
	s.mu.Unlock()
	for rank, a := range asked {
		select {
		case texts[rank] = <-a.reports:
			continue
		case <-a.gone:
		case <-ctx.Done():
		}
		select {
		case texts[rank] = <-a.reports:
		case <-a.gone:
		default:
			texts[rank] = "does not answer; is it stopped?"
		}
	}
	return texts
}
