package network

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/weft/weft/tcp"
)

// stagger is the head start that each of a peer's addresses has over the next.
const stagger = 100 * time.Millisecond

type attempt struct {
	conn    *tcp.Conn
	address string
	err     error
}

// A Detour lets a test stand between two ranks. It precedes each dial of a peer's address,
// and returns the address to dial instead, or the error of that dial.
type Detour func(ctx context.Context, peer int, address string) (via string, err error)

// DialNames is Detour.Dial for addresses whose hosts may be names. The limit bounds connecting, but not
// looking a name up: the resolver gives one server its full time before it asks the next.
func DialNames(ctx context.Context, addresses []string, limit time.Duration, cfg tcp.Config) (*tcp.Conn, error) {
	c, _, err := race(ctx, addresses, func(ctx context.Context, address string) (*tcp.Conn, error) {
		host, port, err := net.SplitHostPort(address)
		if err != nil {
			return nil, err
		}
		resolved := []string{host} // an empty host means this one
		if host != "" {
			if resolved, err = net.DefaultResolver.LookupHost(ctx, host); err != nil {
				return nil, err
			}
		}
		for i, ip := range resolved {
			resolved[i] = net.JoinHostPort(ip, port)
		}
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		c, _, err := Detour(nil).Dial(ctx, 0, resolved, cfg)
		// A name is one host, so what answers at one of its addresses speaks for the others.
		failures, _ := errors.AsType[DialErrors](err)
		if i := slices.IndexFunc(failures, Rejected); i >= 0 {
			return nil, failures[i]
		}
		return c, err
	})
	return c, err
}

// Rejected reports whether a dial reached something whose handshake will fail every time.
func Rejected(err error) bool {
	return errors.Is(err, tcp.ErrSecret) || errors.Is(err, tcp.ErrProtocol)
}

func (d Detour) dialOne(ctx context.Context, peer int, address string, cfg tcp.Config) (_ *tcp.Conn, err error) {
	if d != nil {
		if address, err = d(ctx, peer, address); err != nil {
			return nil, err
		}
	}
	return tcp.Dial(ctx, address, cfg)
}

// Dial dials a peer's addresses, best first, by way of d, which may be nil. It returns the first
// connection whose handshake shows that it leads to that peer, and its address. Its error is a DialErrors.
func (d Detour) Dial(ctx context.Context, peer int, addresses []string, cfg tcp.Config) (*tcp.Conn, string, error) {
	return race(ctx, addresses, func(ctx context.Context, address string) (*tcp.Conn, error) {
		c, err := d.dialOne(ctx, peer, address, cfg)
		return c, explainDial(address, err)
	})
}

func race(ctx context.Context, addresses []string, dial func(context.Context, string) (*tcp.Conn, error)) (*tcp.Conn, string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan attempt)
	var winner attempt
	var failures DialErrors
	for pending := 0; pending > 0 || len(addresses) > 0; {
		var next <-chan time.Time
		if len(addresses) > 0 {
			address := addresses[0]
			addresses, next = addresses[1:], time.After(stagger)
			pending++
			go func() {
				c, err := dial(ctx, address)
				results <- attempt{c, address, err}
			}()
		}
		select {
		case <-next:
		case r := <-results:
			pending--
			switch {
			case r.err != nil:
				failures = append(failures, r.err)
			case winner.conn != nil:
				r.conn.Close()
			default:
				winner, addresses = r, nil
				cancel()
			}
		}
	}
	if winner.conn != nil {
		return winner.conn, winner.address, nil
	}
	return nil, "", failures
}

// DialErrors holds the failure at each address.
type DialErrors []error

func (e DialErrors) Error() string {
	texts := make([]string, len(e))
	for i, err := range e {
		texts[i] = err.Error()
	}
	return strings.Join(texts, "; ")
}

func (e DialErrors) Unwrap() []error { return e }

// MeanAbsence reports whether some address positively lacks the peer, and none
// leaves hope of it.
func (e DialErrors) MeanAbsence() (absent bool) {
	for _, err := range e {
		switch {
		case refused(err), Rejected(err):
			absent = true
		case !Unroutable(err):
			return false
		}
	}
	return absent
}
