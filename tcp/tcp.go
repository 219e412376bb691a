// Package tcp provides the authenticated, framed connection that weft's ranks
// use between hosts. It needs no job: any two programs that share a secret can
// use it.
//
// Before [Dial] or [Listener.Accept] returns a connection, both ends have proved
// that they know the secret, without sending it, and have agreed on protocol
// version and byte order. After that a [Conn] carries frames, in order.
//
// A Conn may be used by one sending and one receiving goroutine at a time.
package tcp

import (
	"errors"
	"fmt"
	"net"

	"github.com/weft/weft/internal/base/fips"
)

// Config is what both ends of a connection must agree on.
type Config struct {
	// Secret is the key that both ends prove they know. It must not be empty.
	Secret []byte

	// TLS encrypts the connection with TLS 1.3. There are no certificates to manage,
	// since the secret authenticates both ends. A Listener with TLS refuses callers
	// without; one without it still encrypts for a caller that asks.
	TLS bool

	// Refused, if not nil, hears of each caller that spoke this protocol to a
	// Listener and was turned away: err is ErrSecret or a *MismatchError. It
	// may be called from several goroutines at once.
	Refused func(caller net.Addr, err error)
}

var (
	// ErrSecret reports that the two ends have different secrets.
	ErrSecret = errors.New("the two ends have different secrets")

	// ErrProtocol reports that the other end does not speak this protocol.
	ErrProtocol = errors.New("the other end is not a weft program")

	errNoSecret = errors.New("tcp: the secret is empty")
)

func (cfg Config) checkSecret() error {
	if len(cfg.Secret) == 0 {
		return errNoSecret
	}
	return fips.CheckKey("tcp: the secret", cfg.Secret)
}

// MismatchError reports that the other end knows the secret but cannot be
// talked to.
type MismatchError struct {
	What          string // "protocol version", "byte order" or "TLS"
	Local, Remote string
}

func (e *MismatchError) Error() string {
	return fmt.Sprintf("%s differs: %s at this end, %s at the other", e.What, e.Local, e.Remote)
}
