package roster

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/weft/weft/internal/bootstrap"
	"github.com/weft/weft/internal/bootstrap/network"
	"github.com/weft/weft/tcp"
)

// A member pauses between dials for an eighth of the time that it has been trying, within these bounds.
const minPause, maxPause = 2 * time.Millisecond, 500 * time.Millisecond

// stayConnected keeps a connection to the roster, until there is a verdict or ctx ends.
func (m *Member) stayConnected(ctx context.Context) {
	for {
		c, final, err := bootstrap.DialRoster(ctx, m.Meeting)
		if err == nil {
			err = m.converse(ctx, c)
		}
		m.mu.Lock()
		if m.conn != nil {
			m.conn, m.lostAt = nil, time.Now()
		}
		// What answers in the roster's place may soon be gone, and is no reason to stop a rank that is at work.
		if final && m.last == nil && ctx.Err() == nil || network.Exhausted(err) && m.status.Phase == waiting {
			m.view.Verdict = failure("%v", err)
		}
		m.trouble = err
		m.review()
		decided, trying := m.view.Verdict.Kind != undecided, time.Since(m.lostAt)
		m.mu.Unlock()
		if decided {
			return
		}
		select {
		case <-time.After(min(max(trying/8, minPause), maxPause)):
		case <-ctx.Done():
			return
		}
	}
}

// converse introduces the member, and follows the roster's views until a verdict or the connection's end.
func (m *Member) converse(ctx context.Context, c *tcp.Conn) error {
	defer c.Close()
	defer context.AfterFunc(ctx, func() { c.Close() })()
	m.mu.Lock()
	hello := m.status
	hello.Last = m.last
	m.mu.Unlock()
	send(c, hello, hello.Timeout)
	for {
		var v view
		if err := receive(c, &v, hello.Timeout); err != nil {
			return err
		}
		if v.Failure != nil {
			v.Verdict = failure("the meeting point does not serve elastic jobs, or is another version of weft: %s", v.Failure.Reason)
		}
		if v.Verdict.Kind == taken {
			return errors.New(v.Verdict.Reason)
		}
		m.see(c, v)
		if v.Verdict.Kind != undecided {
			return nil
		}
	}
}

func (m *Member) see(c *tcp.Conn, v view) {
	m.mu.Lock()
	defer m.mu.Unlock()
	v.Generation = cmp.Or(v.Generation, m.view.Generation)
	m.view = v
	if m.conn == c {
		m.review()
		return
	}
	m.conn = c
	m.report() // the status may have changed since the introduction
}

func (m *Member) beat(ctx context.Context) {
	beats := time.NewTicker(beatTime(m.settings.PeerTimeout))
	defer beats.Stop()
	for {
		select {
		case <-beats.C:
			m.mu.Lock()
			m.report()
			m.mu.Unlock()
		case <-ctx.Done():
			return
		}
	}
}
