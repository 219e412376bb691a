package bootstrap

import (
	"errors"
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
