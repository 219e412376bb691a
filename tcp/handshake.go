package tcp

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/binary"
	"io"
	"math/bits"
	"net"
	"strconv"
)

// The handshake keeps this shape in every version, so that any two versions
// can authenticate each other and then name their difference.
//
//	caller                      listener
//	hello            ------>
//	                 <------    hello
//	      (TLS, if both hellos ask for it)
//	proof            ------>
//	                 <------    proof, or zeros if the caller's was wrong
//
//	hello:  "WEFT" | version (2, big-endian) | 'l' or 'b' | word bytes | TLS (1) | nonce (31)
//	proof:  HMAC-SHA-256(secret, role | caller's hello | listener's hello | TLS session)
//
// The caller proves itself first, so a stranger who connects gets nothing to
// guess the secret against.
const (
	magic = "WEFT"

	// version covers everything that ranks say to each other over TCP.
	version = 5

	helloBytes = 40
	tlsAt      = 8
	nonceAt    = 9
)

type hello [helloBytes]byte

type proof [sha256.Size]byte

func newHello(encrypt bool) (h hello) {
	if encrypt {
		h[tlsAt] = 1
	}
	copy(h[:], magic)
	binary.BigEndian.PutUint16(h[4:], version)
	h[6] = "lb"[binary.NativeEndian.Uint16([]byte{0, 1})&1]
	h[7] = bits.UintSize / 8
	_, _ = rand.Read(h[nonceAt:]) // documented never to fail
	return h
}

// read fills h. It checks the magic first, so that another protocol's short
// greeting is refused without waiting for more.
func (h *hello) read(r io.Reader) error {
	n, err := io.ReadAtLeast(r, h[:], len(magic))
	if err != nil {
		return err
	}
	if string(h[:len(magic)]) != magic {
		return ErrProtocol
	}
	_, err = io.ReadFull(r, h[n:])
	return err
}

func (h *hello) version() string { return strconv.Itoa(int(binary.BigEndian.Uint16(h[4:]))) }

func (h *hello) byteOrder() string {
	if h[6] == 'l' {
		return "little-endian"
	}
	return "big-endian"
}

func (h *hello) tls() string {
	if h[tlsAt] == 0 {
		return "off"
	}
	return "on"
}

// compare returns the difference, if any, that keeps two ends from talking.
func compare(local, remote *hello) error {
	if local.version() != remote.version() {
		return &MismatchError{"protocol version", local.version(), remote.version()}
	}
	if local.byteOrder() != remote.byteOrder() {
		return &MismatchError{"byte order", local.byteOrder(), remote.byteOrder()}
	}
	if local.tls() != remote.tls() {
		return &MismatchError{"TLS", local.tls(), remote.tls()}
	}
	return nil
}

// A transcript is what the proofs of one handshake vouch for.
type transcript struct {
	secret           []byte
	caller, listener hello
	session          []byte // derived from the keys of the TLS session, if there is one
}

func (t *transcript) encrypted() bool { return t.caller.tls() == "on" && t.listener.tls() == "on" }

func (t *transcript) prove(role string) (p proof) {
	mac := hmac.New(sha256.New, t.secret)
	mac.Write([]byte(role))
	mac.Write(t.caller[:])
	mac.Write(t.listener[:])
	mac.Write(t.session)
	mac.Sum(p[:0])
	return p
}

func (t *transcript) verify(r io.Reader, role string) error {
	var got proof
	if _, err := io.ReadFull(r, got[:]); err != nil {
		return err
	}
	if want := t.prove(role); !hmac.Equal(got[:], want[:]) {
		return ErrSecret
	}
	return nil
}

// call runs the caller's side of the handshake, and returns the connection to use.
func call(c net.Conn, secret []byte, local hello) (_ net.Conn, err error) {
	t := transcript{secret: secret, caller: local}
	if _, err := c.Write(t.caller[:]); err != nil {
		return nil, err
	}
	if err := t.listener.read(c); err != nil {
		return nil, err
	}
	if t.encrypted() {
		if c, err = t.secure(tlsClient(c)); err != nil {
			return nil, err
		}
	}
	own := t.prove("caller")
	if _, err := c.Write(own[:]); err != nil {
		return nil, err
	}
	if err := t.verify(c, "listener"); err != nil {
		return nil, err
	}
	return c, compare(&t.caller, &t.listener)
}

// answer runs the listener's side of the handshake, and returns the connection to use.
func (l *Listener) answer(c net.Conn) (net.Conn, error) {
	t := transcript{secret: l.cfg.Secret}
	if err := t.caller.read(c); err != nil {
		return nil, err
	}
	t.listener = newHello(l.cfg.TLS || t.caller.tls() == "on")
	if _, err := c.Write(t.listener[:]); err != nil {
		return nil, err
	}
	if t.encrypted() {
		config, err := l.tlsConfig()
		if err != nil {
			return nil, err
		}
		if c, err = t.secure(tls.Server(c, config)); err != nil {
			return nil, err
		}
	}
	var own proof
	if err := t.verify(c, "caller"); err != nil {
		_, _ = c.Write(own[:]) // best effort: the refusal stands either way
		return nil, err
	}
	own = t.prove("listener")
	if _, err := c.Write(own[:]); err != nil {
		return nil, err
	}
	return c, compare(&t.listener, &t.caller)
}
