package tcp

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"testing"
)

var encrypted = Config{Secret: []byte("a secret"), TLS: true}

func listenWith(t *testing.T, cfg Config) *Listener {
	t.Helper()
	l, err := Listen("127.0.0.1:0", cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l
}

// interpose returns the address of a proxy that runs relay for its one caller.
func interpose(t *testing.T, to string, relay func(caller, listener net.Conn)) string {
	t.Helper()
	proxy, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	t.Cleanup(func() { proxy.Close(); running.Wait() })
	running.Go(func() {
		caller, err := proxy.Accept()
		if err != nil {
			return
		}
		defer caller.Close()
		if listener, err := net.Dial("tcp", to); err == nil {
			defer listener.Close()
			relay(caller, listener)
		}
	})
	return proxy.Addr().String()
}

func splice(caller, listener net.Conn, tap io.Writer) {
	go func() { _, _ = io.Copy(caller, listener) }()
	_, _ = io.Copy(io.MultiWriter(tap, listener), caller)
}

func TestFramesAreReadableOnTheWireOnlyWithoutTLS(t *testing.T) {
	message := []byte("the words of the message")
	for _, cfg := range []Config{encrypted, {Secret: encrypted.Secret}} {
		l, wire := listenWith(t, cfg), make(chan []byte, 1)
		c, err := Dial(t.Context(), interpose(t, l.Addr().String(), func(caller, listener net.Conn) {
			var seen bytes.Buffer
			splice(caller, listener, &seen)
			wire <- seen.Bytes()
		}), cfg)
		if err != nil {
			t.Fatal(err)
		}
		peer, err := l.Accept()
		if err != nil {
			t.Fatal(err)
		}
		if err := c.Send(message[:9], message[9:]); err != nil {
			t.Fatal(err)
		}
		if got, err := peer.Receive(100); err != nil || !bytes.Equal(got, message) {
			t.Fatalf("TLS %v: received %q, %v", cfg.TLS, got, err)
		}
		c.Close()
		if readable := bytes.Contains(<-wire, message); readable == cfg.TLS {
			t.Errorf("TLS %v: readable on the wire: %v", cfg.TLS, readable)
		}
		peer.Close()
	}
}

func TestAProxyThatEndsTLSFailsTheHandshake(t *testing.T) {
	own, err := newServerConfig()
	if err != nil {
		t.Fatal(err)
	}
	address := interpose(t, listenWith(t, encrypted).Addr().String(), func(caller, listener net.Conn) {
		_, _ = io.CopyN(listener, caller, helloBytes)
		_, _ = io.CopyN(caller, listener, helloBytes)
		splice(tls.Server(caller, own), tlsClient(listener), io.Discard)
	})
	if _, err := Dial(t.Context(), address, encrypted); !errors.Is(err, ErrSecret) {
		t.Fatalf("got %v, want ErrSecret", err)
	}
}

func TestAListenerWithTLSRefusesACallerWithout(t *testing.T) {
	_, err := Dial(t.Context(), listenWith(t, encrypted).Addr().String(), Config{Secret: encrypted.Secret})
	if mismatch, ok := errors.AsType[*MismatchError](err); !ok || *mismatch != (MismatchError{"TLS", "off", "on"}) {
		t.Fatalf("got %v", err)
	}
}
