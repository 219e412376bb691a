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
	conn *tcp.Conn
	err  error
}

// Dial dials a peer's addresses, best first, and returns the first connection whose
// handshake shows that it leads to that peer. Its error is a DialErrors.
func Dial(ctx context.Context, addresses []string, cfg tcp.Config) (*tcp.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan attempt)
	var winner *tcp.Conn
	var failures DialErrors
	for pending := 0; pending > 0 || len(addresses) > 0; {
		var next <-chan time.Time
		if len(addresses) > 0 {
			address := addresses[0]
			addresses, next = addresses[1:], time.After(stagger)
			pending++
			go func() {
				c, err := tcp.Dial(ctx, address, cfg)
				results <- attempt{c, explainDial(address, err)}
			}()
		}
		select {
		case <-next:
		case r := <-results:
			pending--
			switch {
			case r.err != nil:
				failures = append(failures, r.err)
			case winner != nil:
				r.conn.Close()
			default:
				winner, addresses = r.conn, nil
				cancel()
			}
		}
	}
	if winner != nil {
		return winner, nil
	}
	return nil, failures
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
