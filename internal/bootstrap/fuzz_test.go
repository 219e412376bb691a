package bootstrap

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/test/testwire"
)

// The fuzzer speaks as the last rank to come, in a job of one or two.
func FuzzRequestsLeaveTheMeetingPointSound(f *testing.F) {
	f.Add(testwire.Frames(`{"Size":1}`, `{"Part":[1]}`, `{"Part":true,"Last":true}`, `{"Report":"waits"}`, `{"Blame":0}`), false)
	f.Add(testwire.Frames(`{"Size":1}`, `{"Part":true,"Last":true}`, `{"Blame":-7}`), false)
	f.Add(testwire.Frames(`{"Size":2}`, `{"GiveUp":"no","Dead":1}`), true)
	f.Add(testwire.Frames(`{"Size":2}`, `{"Part":1}`, `{"Part":2}`), true)
	f.Add(testwire.Frames(`{"Rank":-1,"Size":2}`, `{"Part":1}`), true)
	f.Add(testwire.Frames(`{"Size":2147483647}`), false)
	f.Add([]byte("\xff\xff\xff\x7f{"), false)
	speaker, bystander := testwire.NewScript(f), testwire.NewScript(f)
	f.Fuzz(func(t *testing.T, stream []byte, two bool) {
		m := newMeeting(1)
		if two {
			m = newMeeting(2)
			m.admit(bystander.Play(nil), &request{Rank: 1, Size: 2})
		}
		s := &Server{ctx: t.Context(), meeting: m, members: map[int]*member{}, blames: map[int]int{}}
		testwire.Frugal(t, len(stream), func() { s.serveRank(speaker.Play(stream)) })
		if came := m.conns[0] != nil; came != (m.over || m.failure != nil) || len(s.members) > 0 {
			t.Fatalf("with rank 0 gone, the meeting is %+v and has %d members", m, len(s.members))
		}
		if cause, ok := s.Blame(t.Context(), 0); ok && (cause < 0 || cause >= len(m.conns)) {
			t.Fatalf("rank %d of %d is blamed", cause, len(m.conns))
		}
	})
}

func FuzzRepliesGiveEveryPartOrNameARankOfTheJob(f *testing.F) {
	f.Add(testwire.Frames(`{"Parts":[[1],[0]]}`, `{"Failure":{"Reason":"no"}}`))
	f.Add(testwire.Frames(`{"Parts":[[1]]}`))
	f.Add(testwire.Frames(`{"Parts":[null,"text"]}`))
	f.Add(testwire.Frames(`{"Failure":{"Reason":"gone","Dead":2}}`))
	f.Add(testwire.Frames(`{"Parts":[[],[]]}`, `{"Failure":{"Dead":-1}}`))
	f.Add([]byte("\xff\xff\xff\x3f{"))
	server := testwire.NewScript(f)
	f.Fuzz(func(t *testing.T, stream []byte) {
		const size = 2
		s := &Session{cfg: Config{Rank: 1, Size: size}, conn: server.Play(stream)}
		var parts [][]int
		var failures [2]error
		testwire.Frugal(t, len(stream), func() {
			parts, failures[0] = Exchange(t.Context(), s, []int{0}, false)
			failures[1] = s.Abandon(&errs.PeerError{Rank: 0, Err: errors.New("it is gone")})
		})
		if (failures[0] == nil) != (len(parts) == size) {
			t.Fatalf("got %v, %v", parts, failures[0])
		}
		for _, err := range failures {
			if gone, ok := errors.AsType[*errs.PeerError](err); ok && (gone.Rank < 0 || gone.Rank >= size) {
				t.Fatalf("in a job of %d: %v", size, err)
			}
		}
	})
}

// wellFormed returns the messages of a stream, up to the first that is malformed.
func wellFormed[M request | reply](s *testwire.Script, stream []byte) (all []*M) {
	for conn := s.Play(stream); ; {
		m, err := receive[M](conn, maxRequestBytes)
		if err != nil {
			return all
		}
		all = append(all, m)
	}
}

// The fuzzer speaks as the launcher, once the job has formed.
func FuzzARankReportsOnceForEachQuestion(f *testing.F) {
	f.Add(testwire.Frames(`{}`, `{}`))
	f.Add(testwire.Frames(`{"Parts":[1],"Failure":{"Dead":-1}}`, `[`, `{}`))
	f.Add([]byte("\xff\xff\xff\x7f{"))
	launcher := testwire.NewScript(f)
	f.Fuzz(func(t *testing.T, stream []byte) {
		questions, reports := len(wellFormed[reply](launcher, stream)), 0
		s := &Session{conn: launcher.Play(stream)}
		testwire.Frugal(t, len(stream), func() {
			s.ServeReports(func(bool) string {
				reports++
				return "waits"
			})(-1)
		})
		if reports != questions {
			t.Fatalf("%d questions get %d reports", questions, reports)
		}
	})
}

// The fuzzer speaks as the one rank of a job that has formed, while the launcher asks.
func FuzzAReportIsOneThatTheRankGave(f *testing.F) {
	f.Add(testwire.Frames(`{"Report":"waits"}`, `{"Report":"still"}`))
	f.Add(testwire.Frames(`{"Blame":1,"Report":"waits"}`, `{"Blame":0}`, `{"Part":1,"Last":true}`, `{"GiveUp":"no"}`))
	f.Add(testwire.Frames(`{"Report":7}`))
	rank := testwire.NewScript(f)
	f.Fuzz(func(t *testing.T, stream []byte) {
		given := wellFormed[request](rank, stream)
		conn := rank.Play(append(testwire.Frames(`{"Size":1}`, `{"Part":true,"Last":true}`), stream...))
		s := &Server{ctx: t.Context(), meeting: newMeeting(1), members: map[int]*member{}, blames: map[int]int{}}
		var serving sync.WaitGroup
		serving.Go(func() { s.serveRank(conn) })
		defer serving.Wait()
		for range 3 {
			text := s.Report(t.Context(), false)[0]
			if text != "" && text != "is in Init, waiting for the job to form" && !slices.ContainsFunc(given, func(r *request) bool { return r.Report == text }) {
				t.Fatalf("the report is %q", text)
			}
		}
	})
}
