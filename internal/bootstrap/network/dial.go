package network

import (
	"context"
	"errors"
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

// Dial dials a peer's addresses, best first, and returns the first connection whose
// handshake shows that it leads to that peer. Its error is a DialErrors.
func Dial(ctx context.Context, addresses []string, cfg tcp.Config) (*tcp.Conn, error) {
	c, _, err := Detour(nil).Dial(ctx, 0, addresses, cfg)
	return c, err
}

func (d Detour) dialOne(ctx context.Context, peer int, address string, cfg tcp.Config) (_ *tcp.Conn, err error) {
	if d != nil {
		if address, err = d(ctx, peer, address); err != nil {
			return nil, err
		}
	}
	return tcp.Dial(ctx, address, cfg)
}

// Dial is the function of that name by way of d, which may be nil. It also returns the
// address that led to the peer.
func (d Detour) Dial(ctx context.Context, peer int, addresses []string, cfg tcp.Config) (*tcp.Conn, string, error) {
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
				c, err := d.dialOne(ctx, peer, address, cfg)
				results <- attempt{c, address, explainDial(address, err)}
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
		case refused(err), errors.Is(err, tcp.ErrSecret), errors.Is(err, tcp.ErrProtocol):
			absent = true
		case !Unroutable(err):
			return false
		}
	}
	return absent
}
