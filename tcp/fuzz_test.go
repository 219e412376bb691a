package tcp

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net"
	"slices"
	"sync"
	"testing"
)

// recital is a connection whose other end says fixed bytes, whatever it hears.
type recital struct {
	net.Conn
	says  *bytes.Reader
	heard []byte
}

func (c *recital) Read(p []byte) (int, error) { return c.says.Read(p) }

func (c *recital) Write(p []byte) (int, error) {
	c.heard = append(c.heard, p...)
	return len(p), nil
}

func FuzzNoFixedBytesPassTheHandshake(f *testing.F) {
	plain, encrypted := newHello(false), newHello(true)
	earlier := transcript{secret: testConfig.Secret, caller: plain, listener: newHello(false)}
	callerProof, listenerProof := earlier.prove("caller"), earlier.prove("listener")
	f.Add(slices.Concat(plain[:], callerProof[:]), false)
	f.Add(slices.Concat(earlier.listener[:], listenerProof[:]), false)
	f.Add(append(encrypted[:], "\x16\x03\x01\x00\x04\x01\x00\xff\xff"...), true)
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"), false)
	f.Add([]byte(magic), true)
	certificate := sync.OnceValues(newServerConfig)
	f.Fuzz(func(t *testing.T, says []byte, encrypt bool) {
		passed := func(err error) bool {
			_, mismatch := errors.AsType[*MismatchError](err) // which only a proved end may cause
			return err == nil || mismatch
		}
		l := &Listener{cfg: Config{Secret: testConfig.Secret, TLS: encrypt}, tlsConfig: certificate}
		caller := &recital{says: bytes.NewReader(says)}
		if _, err := l.answer(caller); passed(err) {
			t.Fatalf("the listener believes the caller (%v)", err)
		}
		if len(caller.heard) > helloBytes && says[tlsAt] == 0 && !bytes.Equal(caller.heard[helloBytes:], make([]byte, len(proof{}))) {
			t.Fatalf("after its hello the listener tells a stranger % x", caller.heard[helloBytes:])
		}
		if _, err := call(&recital{says: bytes.NewReader(says)}, testConfig.Secret, newHello(encrypt)); passed(err) {
			t.Fatalf("the caller believes the listener (%v)", err)
		}
	})
}

func FuzzReceivedFramesAreTheStream(f *testing.F) {
	f.Add([]byte("\x02\x00\x00\x00hi\x00\x00\x00\x00"), int32(2))
	f.Add([]byte("\xff\xff\xff\x7fshort"), int32(1<<31-1))
	f.Add([]byte("\xff\xff\xff\xff"), int32(9))
	f.Fuzz(func(t *testing.T, stream []byte, limit int32) {
		c := &Conn{conn: &recital{says: bytes.NewReader(stream)}}
		for rest := stream; ; {
			size := int64(-1)
			if len(rest) >= lengthBytes {
				size, rest = int64(binary.LittleEndian.Uint32(rest)), rest[lengthBytes:]
			}
			whole := size >= 0 && size <= min(int64(limit), int64(len(rest)))
			frame, err := c.Receive(int(limit))
			if whole != (err == nil) || cap(frame) > 1024+2*len(stream) {
				t.Fatalf("a frame that states %d bytes, with %d to come, takes %d and gives %v", size, len(rest), cap(frame), err)
			}
			if !whole {
				return
			}
			if !bytes.Equal(frame, rest[:size]) {
				t.Fatalf("got %q, want %q", frame, rest[:size])
			}
			rest = rest[size:]
		}
	})
}
