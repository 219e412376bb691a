package tcplink

import (
	"net"
	"testing"

	"github.com/weft/weft/internal/transport"
)

// judge is a host that keeps the latest report on a link.
type judge struct {
	transport.Host
	latest transport.Trouble
}

func (j *judge) Troubled(_ int, t transport.Trouble) { j.latest = t }

func TestALinkThatMendsWithinABeatIsReportedWell(t *testing.T) {
	host := new(judge)
	l := &link{mesh: &Mesh{host: host, interval: defaultTimeout / beatsPerTimeout}, session: 1, refusedFor: refusalTime}
	if l.report(); !host.latest.Refused {
		t.Fatalf("refused dials were reported as %+v", host.latest)
	}
	l.refusedFor, l.received, l.acked = 0, 1, 1
	l.heard.Store(true)
	if l.check(0); host.latest != (transport.Trouble{}) {
		t.Errorf("the latest report is still %+v", host.latest)
	}
}

// adopter is a poller whose sockets are silent.
type adopter struct{ poller }

func (adopter) adopt(*net.TCPConn, *link) (socket, error) { return new(recorder), nil }

// The peer's position acknowledges bytes, even over a path that loses every frame.
func TestBytesFromBeforeAStallDoNotMakeANewConnectionWell(t *testing.T) {
	l := &link{mesh: &Mesh{host: new(judge), poller: adopter{}, interval: defaultTimeout / beatsPerTimeout}, session: 2}
	l.received, l.acked = 1, 1
	l.heard.Store(true)
	if err := l.takeUp(nil, l.session); err != nil {
		t.Fatal(err)
	}
	if l.check(0); l.trouble == 0 {
		t.Error("the link counts as well")
	}
}
