// Package testwire helps to feed a parser bytes that no rank would send.
package testwire

import (
	"bytes"
	"encoding/binary"
	"net"
	"runtime"
	"sync"
	"testing"

	"github.com/weft/weft/tcp"
)

// Frames returns the bodies as package tcp frames them.
func Frames(bodies ...string) (stream []byte) {
	for _, body := range bodies {
		stream = append(binary.LittleEndian.AppendUint32(stream, uint32(len(body))), body...)
	}
	return stream
}

// Frugal runs f, and fails the test if the process allocates more meanwhile than
// the length of f's input can explain. It thus catches an allocation sized by a
// number in the input.
func Frugal(t *testing.T, inputBytes int, f func()) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	if spent, limit := after.TotalAlloc-before.TotalAlloc, 1<<20+uint64(inputBytes)<<10; spent > limit {
		t.Fatalf("%d bytes of input cost %d bytes of memory, over the limit of %d", inputBytes, spent, limit)
	}
}

// A Script is an authenticated connection whose other end says what the test tells
// it to, and hears nothing. One serves any number of inputs, so a fuzzer does not
// use up the host's ports.
type Script struct {
	conn *tcp.Conn
	end  *scripted
}

// NewScript makes a Script, by one real handshake on loopback.
func NewScript(t testing.TB) *Script {
	t.Helper()
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	cfg := tcp.Config{Secret: []byte("script")}
	l, err := tcp.NewListener(scripting{inner}, cfg)
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	caller, err := tcp.Dial(t.Context(), l.Addr().String(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	defer caller.Close()
	c, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	end := c.NetConn().(*scripted)
	t.Cleanup(func() { end.Conn.Close() })
	return &Script{c, end}
}

// Play returns the connection, which now gives the stream and then io.EOF.
func (s *Script) Play(stream []byte) *tcp.Conn {
	s.end.mu.Lock()
	defer s.end.mu.Unlock()
	s.end.stream = bytes.NewReader(stream)
	return s.conn
}

type scripting struct{ net.Listener }

func (l scripting) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &scripted{Conn: c}, nil
}

// scripted is a real connection until it is given a stream.
type scripted struct {
	net.Conn
	mu     sync.Mutex
	stream *bytes.Reader
}

func (c *scripted) playing() *bytes.Reader {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stream
}

func (c *scripted) Read(p []byte) (int, error) {
	if stream := c.playing(); stream != nil {
		return stream.Read(p)
	}
	return c.Conn.Read(p)
}

func (c *scripted) Write(p []byte) (int, error) {
	if c.playing() != nil {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (c *scripted) Close() error {
	if c.playing() != nil {
		return nil
	}
	return c.Conn.Close()
}
