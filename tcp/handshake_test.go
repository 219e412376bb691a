package tcp

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"
)

var testConfig = Config{Secret: []byte("a secret for tests")}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// listen returns a listener, and the reasons for which it refuses callers.
func listen(t *testing.T) (*Listener, <-chan error) {
	t.Helper()
	refusals := make(chan error, 8)
	l, err := Listen("127.0.0.1:0", Config{Secret: testConfig.Secret, Refused: func(_ net.Addr, err error) { refusals <- err }})
	check(t, err)
	t.Cleanup(func() { l.Close() })
	return l, refusals
}

// dialRaw connects without a handshake.
func dialRaw(t *testing.T, l *Listener) net.Conn {
	t.Helper()
	c, err := net.Dial("tcp", l.Addr().String())
	check(t, err)
	t.Cleanup(func() { c.Close() })
	check(t, c.SetDeadline(time.Now().Add(3*handshakeTime)))
	return c
}

// connect returns the two ends of a new connection, which must be the next that l accepts.
func connect(t *testing.T, l *Listener) (caller, called *Conn) {
	t.Helper()
	caller, err := Dial(t.Context(), l.Addr().String(), testConfig)
	check(t, err)
	called, err = l.Accept()
	check(t, err)
	t.Cleanup(func() { caller.Close(); called.Close() })
	if got, want := called.NetConn().RemoteAddr().String(), caller.NetConn().LocalAddr().String(); got != want {
		t.Fatalf("Accept returned the caller at %s, want %s", got, want)
	}
	return caller, called
}

func wantHangUp(t *testing.T, c net.Conn) {
	t.Helper()
	if rest, err := io.ReadAll(c); len(rest) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read %q, %v; want the connection ended", rest, err)
	}
}

// otherServer runs serve for one caller, and returns the address to call.
func otherServer(t *testing.T, serve func(net.Conn)) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { l.Close() })
	go func() {
		if c, err := l.Accept(); err == nil {
			defer c.Close()
			serve(c)
			_, _ = io.Copy(io.Discard, c) // the caller closes first
		}
	}()
	return l.Addr().String()
}

func TestWrongSecretIsNamedAtBothEnds(t *testing.T) {
	l, refusals := listen(t)
	if _, err := Dial(t.Context(), l.Addr().String(), Config{Secret: []byte("another")}); !errors.Is(err, ErrSecret) {
		t.Fatalf("Dial gave %v", err)
	}
	if err := <-refusals; !errors.Is(err, ErrSecret) {
		t.Fatalf("the listener reported %v", err)
	}
	connect(t, l)
}

func TestEmptySecretIsRefused(t *testing.T) {
	l, _ := listen(t)
	_, dialErr := Dial(t.Context(), l.Addr().String(), Config{})
	if _, err := Listen("127.0.0.1:0", Config{}); !errors.Is(err, errNoSecret) || !errors.Is(dialErr, errNoSecret) {
		t.Fatalf("Listen gave %v and Dial %v", err, dialErr)
	}
}

func TestMismatchIsNamedAtBothEnds(t *testing.T) {
	for what, change := range map[string]func(*hello){
		"protocol version": func(h *hello) { h[5]++ },
		"byte order":       func(h *hello) { h[6] ^= 'l' ^ 'b' },
	} {
		t.Run(what, func(t *testing.T) {
			l, refusals := listen(t)
			h := newHello(false)
			change(&h)
			_, err := call(dialRaw(t, l), testConfig.Secret, h)
			here, ok := errors.AsType[*MismatchError](err)
			if !ok || here.What != what || here.Local == here.Remote || !strings.Contains(err.Error(), what) {
				t.Fatalf("the caller got %v", err)
			}
			err = <-refusals
			if there, ok := errors.AsType[*MismatchError](err); !ok || *there != (MismatchError{what, here.Remote, here.Local}) {
				t.Fatalf("the listener reported %v, and the caller %v", err, here)
			}
			connect(t, l)
		})
	}
}

func TestOtherWordSizeIsAccepted(t *testing.T) {
	l, _ := listen(t)
	h := newHello(false)
	h[7] ^= 4 ^ 8
	check(t, callErr(dialRaw(t, l), testConfig.Secret, h))
}

func TestProofHoldsForOneHandshakeOnly(t *testing.T) {
	l, _ := listen(t)
	tr := transcript{secret: testConfig.Secret, caller: newHello(false)}
	var own proof
	for _, fresh := range []bool{true, false} {
		c := dialRaw(t, l)
		_, err := c.Write(tr.caller[:])
		check(t, errors.Join(err, tr.listener.read(c)))
		var got, want proof
		if fresh {
			own, want = tr.prove("caller"), tr.prove("listener")
		}
		_, err = c.Write(own[:])
		check(t, err)
		if _, err = io.ReadFull(c, got[:]); err != nil || got != want || got == own {
			t.Fatalf("fresh proof %v: the listener answered %x, %v; want %x", fresh, got, err, want)
		}
	}
}

func TestListenerDropsAnotherProtocolInSilence(t *testing.T) {
	l, refusals := listen(t)
	c := dialRaw(t, l)
	_, err := io.WriteString(c, "GET / HTTP/1.0\r\n\r\n")
	check(t, err)
	wantHangUp(t, c)
	connect(t, l)
	l.Close()
	if len(refusals) > 0 {
		t.Fatalf("Refused heard %v", <-refusals)
	}
}

func TestDialRecognisesAnotherProtocolsGreeting(t *testing.T) {
	address := otherServer(t, func(c net.Conn) { _, _ = io.WriteString(c, "220 ready\r\n") })
	if _, err := Dial(t.Context(), address, testConfig); !errors.Is(err, ErrProtocol) || !strings.Contains(err.Error(), address) {
		t.Fatalf("Dial gave %v", err)
	}
}

func TestContextEndsAnUnansweredHandshake(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	address := otherServer(t, func(c net.Conn) { _ = new(hello).read(c); cancel() })
	if _, err := Dial(ctx, address, testConfig); !errors.Is(err, context.Canceled) {
		t.Fatalf("Dial gave %v", err)
	}
}

func TestSilentCallersDoNotDelayARealOne(t *testing.T) {
	l, _ := listen(t)
	first := dialRaw(t, l)
	for range 20 {
		dialRaw(t, l)
	}
	connect(t, l)
	// Had the real caller waited its turn, the first would have been timed out.
	check(t, callErr(first, testConfig.Secret, newHello(false)))
}

func TestNewcomerDisplacesTheOldestSilentCaller(t *testing.T) {
	l, _ := listen(t)
	var oldest net.Conn
	l.mu.Lock()
	for range maxUnproved {
		near, far := net.Pipe() // costs no descriptor, and has no deadline
		l.unproved.PushBack(near)
		if oldest == nil {
			oldest = far
		}
	}
	l.mu.Unlock()
	check(t, oldest.SetDeadline(time.Now().Add(handshakeTime)))
	connect(t, l)
	wantHangUp(t, oldest)
}

func TestClosingAListenerDropsOnlyUnacceptedCallers(t *testing.T) {
	l, _ := listen(t)
	silent := dialRaw(t, l)
	caller, called := connect(t, l)
	waiting := dialRaw(t, l)
	check(t, callErr(waiting, testConfig.Secret, newHello(false)))
	check(t, errors.Join(l.Close(), l.Close()))
	wantHangUp(t, silent)
	wantHangUp(t, waiting)
	if _, err := l.Accept(); !errors.Is(err, net.ErrClosed) {
		t.Fatalf("Accept gave %v", err)
	}
	check(t, caller.Send([]byte("still here")))
	wantFrame(t, called, []byte("still here"))
}

func callErr(c net.Conn, secret []byte, h hello) error {
	_, err := call(c, secret, h)
	return err
}
