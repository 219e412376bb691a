package tcplink

import (
	"bytes"
	"crypto/tls"
	"math/rand/v2"
	"net"
	"testing"

	"github.com/weft/weft/internal/base/redirect"
	"github.com/weft/weft/tcp"
)

// narrow is a socket that moves a random number of bytes at a time, and often none.
type narrow struct {
	socket
	wire *bytes.Buffer
	dice *rand.Rand
}

func (s narrow) some() int { return s.dice.IntN(1 << s.dice.IntN(18)) }

func (s narrow) read(p []byte) (int, error) { return copy(p, s.wire.Next(min(len(p), s.some()))), nil }

func (s narrow) write(a, _ []byte) (int, error) { return s.wire.Write(a[:min(len(a), s.some())]) }

// securedPair returns two ends that have shaken hands, and that a narrow wire now joins.
func securedPair(t *testing.T, dice *rand.Rand) (from, to *tlsSocket, wire *bytes.Buffer) {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	cfg := tcp.Config{Secret: []byte("the secret of this test"), TLS: true}
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	listener, err := tcp.NewListener(redirect.Listener{Listener: inner}, cfg)
	must(err)
	defer listener.Close()
	caller, err := tcp.Dial(redirect.Want(t.Context()), inner.Addr().String(), cfg)
	must(err)
	callee, err := listener.Accept()
	must(err)
	wire = new(bytes.Buffer)
	secure := func(c *tcp.Conn) *tlsSocket {
		abort(c)
		return newTLSSocket(narrow{wire: wire, dice: dice}, c.NetConn().(*tls.Conn), make([]byte, ciphertextBytes))
	}
	return secure(caller), secure(callee), wire
}

// This also pins what crypto/tls does not promise: that a read can be retried after a
// temporary error, in the middle of a record too.
func TestAnEncryptedStreamArrivesWholeHoweverItIsCut(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	from, to, wire := securedPair(t, dice)
	want := bytes.Repeat([]byte("in plain words, "), 1<<18)
	var got []byte
	room := make([]byte, 1<<17)
	for rest := want; len(rest) > 0 || from.hasUnwritten() || wire.Len() > 0; {
		if from.flush() {
			next := rest[:min(len(rest), dice.IntN(1<<dice.IntN(20)))]
			cut := dice.IntN(len(next) + 1)
			n, err := from.write(next[:cut], next[cut:])
			if err != nil || bytes.Contains(wire.Bytes(), want[:16]) {
				t.Fatalf("the write fails with %v, or is not encrypted", err)
			}
			rest = rest[n:]
		}
		for more := true; more; more = to.hasUnread() {
			n, err := to.read(room[:1+dice.IntN(1<<dice.IntN(18))])
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, room[:n]...)
		}
	}
	if !bytes.Equal(got, want) {
		t.Errorf("%d bytes of %d have arrived, or they differ", len(got), len(want))
	}
}

func TestAChangedRecordEndsTheConnectionAfterWhatPrecedesIt(t *testing.T) {
	from, to, wire := securedPair(t, rand.New(rand.NewPCG(3, 4)))
	if _, err := from.write([]byte("good"), []byte("spoilt")); err != nil {
		t.Fatal(err)
	}
	for !from.flush() {
	}
	wire.Bytes()[wire.Len()-1]++
	var got []byte
	for room := make([]byte, 100); wire.Len() > 0 || to.hasUnread(); {
		n, err := to.read(room)
		if got = append(got, room[:n]...); err != nil {
			if string(got) != "good" {
				t.Errorf("it delivers %q", got)
			}
			return
		}
	}
	t.Errorf("it delivers %q, and no error", got)
}
