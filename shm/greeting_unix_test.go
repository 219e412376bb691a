//go:build linux || darwin || freebsd

package shm

import (
	"bytes"
	"crypto/subtle"
	"errors"
	"io"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testwire"
)

const smallCapacity = 1 << 10

// The fuzzer is the listener. It chooses the size of a real segment, and flips bits in that
// and in the greeting.
func FuzzAnOfferedSegmentIsRefusedOrGivesAConnectionThatEnds(f *testing.F) {
	size := uint16(stream.segmentBytes(smallCapacity))
	for _, size := range []uint16{size, size - 1, size + 1, size + 2, 0, 2 * flagsBytes} {
		f.Add(size, []byte{}, []byte{})
	}
	for _, at := range []int{0, len(segmentMagic), sizeAt, tokenAt, 24, 30, headerBytes, headerBytes + flagsBytes + RingBytes(0)} {
		flips := append(make([]byte, at), 0xff, 0xff)
		f.Add(size, flips, []byte{})
		f.Add(size, []byte{}, flips)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, size uint16, greetingFlips, segmentFlips []byte) {
		segment, err := Create(dir, int(size))
		if err != nil {
			t.Fatal(err)
		}
		defer segment.Close()
		var said bytes.Buffer
		if err := stream.greet(&said, segment.Token(), "folder\x00"+segment.Name()); err != nil {
			t.Fatal(err)
		}
		header := bytes.Clone(segment.mem[:tokenAt+len(Token{})])
		subtle.XORBytes(said.Bytes(), said.Bytes(), greetingFlips)
		subtle.XORBytes(segment.mem, segment.mem, segmentFlips)
		sound := int(size) == stream.segmentBytes(smallCapacity) && len(greetingFlips)+len(segmentFlips) == 0

		testwire.Frugal(t, len(greetingFlips)+len(segmentFlips), func() {
			e, err := (&Dialer{Dir: dir}).accept(stream, monologue{said: &said}, "fuzz")
			if err != nil {
				if sound {
					t.Fatal(err)
				}
				return
			}
			c, err := newConn(e)
			if err != nil {
				t.Fatal(err)
			}
			defer c.Close()
			if !bytes.Equal(header[:tokenAt], segment.mem[:tokenAt]) || e.segment.Token() != Token(segment.mem[tokenAt:]) {
				t.Fatalf("a segment is taken whose header is %x", segment.mem[:len(header)])
			}
			if n, _ := io.Copy(io.Discard, io.LimitReader(c, 2*int64(size))); n > int64(size) {
				t.Fatalf("%d bytes are read from a segment of %d", n, size)
			}
		})
	})
}

// A monologue is a socket whose other end says its piece and goes.
type monologue struct {
	net.Conn
	said io.Reader
}

func (m monologue) Read(p []byte) (int, error) { return m.said.Read(p) }
func (monologue) Write(p []byte) (int, error)  { return len(p), nil }
func (monologue) Close() error                 { return nil }

// The fuzzer is the caller. It answers the greeting with any bytes, and goes.
func FuzzACallersAnswerIsNeverDataAndLeavesNoFile(f *testing.F) {
	for _, answer := range [][]byte{{}, oneRing, {0}, []byte("GET / HTTP/1.1\r\n\r\n"), make([]byte, 1000)} {
		f.Add(answer)
	}
	l := &listener{kind: stream, cfg: ListenConfig{Dir: f.TempDir(), Capacity: smallCapacity, Mode: 0o600}}
	f.Fuzz(func(t *testing.T, answer []byte) {
		testwire.Frugal(t, len(answer), func() {
			e, err := l.sendGreeting(monologue{said: bytes.NewReader(answer)})
			if (err == nil) != (len(answer) > 0) {
				t.Fatalf("an answer of %d bytes gives %v", len(answer), err)
			}
			if err != nil {
				return
			}
			c, err := newConn(e)
			if err != nil {
				t.Fatal(err)
			}
			defer c.Close()
			_ = c.SetDeadline(time.Now().Add(time.Minute))
			if n, err := c.Read(make([]byte, 1)); n != 0 || !errors.Is(err, errPeerDied) {
				t.Fatalf("Read gives %d, %v", n, err)
			}
		})
		if left, _ := filepath.Glob(filepath.Join(l.cfg.Dir, "*")); len(left) > 0 {
			t.Fatalf("%s is left", left[0])
		}
	})
}
