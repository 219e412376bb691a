package tcplink

import (
	"context"
	"encoding/binary"
	"log/slog"
	"slices"
	"testing"

	"github.com/weft/weft/internal/test/testwire"
)

// recorder is a socket that also keeps what is written to it.
type recorder struct {
	trickle
	written []byte
}

func (s *recorder) write(a, b []byte) (int, error) {
	s.written = slices.Concat(s.written, a, b)
	return len(a) + len(b), nil
}

func FuzzAStreamResumesOnlyAtAByteThatItHolds(f *testing.F) {
	const acked, sent = 10, 100
	for _, position := range []uint64{0, acked - 1, acked, 50, sent, sent + 1, 1<<32 + 50, 1<<64 - 1} {
		f.Add(position, uint8(position))
	}
	f.Fuzz(func(t *testing.T, position uint64, step uint8) {
		s := &recorder{trickle: trickle{stream: binary.LittleEndian.AppendUint64(nil, position), step: 1 + int(step%8)}}
		mesh := &Mesh{host: new(transcript), cfg: Config{Logger: slog.New(slog.DiscardHandler)}}
		l := &link{mesh: mesh, wasUp: true, connection: connection{socket: s}}
		for i, stream := 0, l.grow(sent); i < sent; i++ {
			stream[i] = byte(i)
		}
		l.advance(sent)
		l.acknowledge(acked)
		for l.receive() {
		}
		if held := acked <= position && position <= sent; !held && (l.malformed == nil || s.written != nil) ||
			held && (len(s.written) != sent-int(position)+headerAt || position < sent && s.written[0] != byte(position)) {
			t.Fatalf("asked for byte %d, it wrote %v and found %v", position, s.written, l.malformed)
		}
	})
}

func FuzzOnlyAClaimByAPeerBeginsASession(f *testing.F) {
	for _, s := range []signal{claim(claimControl, 1, 0), claim(claimControl, 1, 7), claim(claimControl, 1, 1<<32-1),
		claim(claimControl, 0, 0), claim(claimControl, 9, 0), claim(claimData, 1, 0), claim(agree, 1, 0), {claimControl, 1<<31 + 1}} {
		f.Add(byte(s.verb), s.n)
	}
	script := testwire.NewScript(f)
	f.Fuzz(func(t *testing.T, v byte, n uint64) {
		m := &Mesh{host: new(transcript), links: map[int]*link{}}
		m.ctx, m.stop = context.WithCancel(t.Context())
		m.Add(1, Peer{})
		l := m.links[1]
		l.stopDial = m.stop // so that the session is not followed by a dial once the script has ended
		m.greet(script.Play(testwire.Frames(string(signal{verb(v), n}.append(nil)))))
		m.stop()
		m.running.Wait()
		var want uint32
		if verb(v) == claimControl && uint32(n) == 1 {
			want = uint32(n>>32) + 1
		}
		if l.session != want || l.arrived != nil {
			t.Fatalf("verb %d with %#x begins session %d, want %d", v, n, l.session, want)
		}
	})
}
