package tcplink

import (
	"encoding/binary"
	"testing"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/transport"
)

// sink is a socket that takes everything, and a host that ignores every frame.
type sink struct {
	socket
	transport.Host
}

func (sink) write(a, b []byte) (int, error)                       { return len(a) + len(b), nil }
func (sink) Deliver(int, *transport.Header, []byte) (bool, error) { return false, nil }

func TestKnockIsPendingAfterGigabytesOneWay(t *testing.T) {
	for _, sent := range []uint64{0, 3 << 30, 7 << 30} {
		l := &link{mesh: &Mesh{host: sink{}}, connection: connection{socket: sink{}, flowing: true}}
		l.first, l.acked, l.sent, l.end = sent, sent, sent, sent
		l.Send(&transport.Header{Kind: 1}, elem.Buffer{}, transport.Urgent)
		if l.State()&transport.KnockPending == 0 {
			t.Fatalf("after %d bytes, an old position passes for an answer", sent)
		}
		l.ahead, l.to = make([]byte, bodyAt), bodyAt
		binary.LittleEndian.PutUint64(l.ahead, bodyAt-lengthBytes|l.sent<<32)
		if err := l.parse(); err != nil || l.State() != 0 {
			t.Fatalf("after %d bytes, an answer does not cancel the knock (error %v)", sent, err)
		}
	}
}
