package tcplink

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/bootstrap/network"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/tcp"
)

const (
	// The time between two dials starts at the first of these, and doubles up to the second.
	minRetryTime = 10 * time.Millisecond
	maxRetryTime = 100 * time.Millisecond

	// A firewall can refuse a dial just as a host does whose rank has ended. So unless the peer
	// has closed its connection, refusals must last this long. A rank that was never linked
	// to it waits longer, to hear from those that were whether it died or left.
	refusalTime = time.Second
	absenceTime = refusalTime * 3 / 2
	reportTime  = refusalTime / 4

	// A dial that mends a link is repeated after this long with no answer, since whatever broke
	// the link may have broken the dial too, and told only the other end.
	firstRepeatTime = 200 * time.Millisecond
)

var errYielded = errors.New("its own call never came")

// redial replaces a session that has failed, unless that is under way. The link's mutex is held.
func (l *link) redial(after time.Duration) {
	if l.phase == established && l.endCause == nil {
		l.startDial(max(after, minRetryTime-time.Since(l.dialledAt)))
	}
}

func (l *link) startDial(after time.Duration) {
	l.stopDial()
	ctx, cancel := context.WithCancel(l.ctx)
	l.phase, l.stopDial, l.dialledAt = dialling, cancel, time.Now().Add(after)
	l.mesh.running.Go(func() { l.dial(ctx, after) })
}

// dial makes a session from this end. It has no time-out, since the link's health is judged
// apart. Its context ends if the link does, or if another session has begun or is wanted.
func (l *link) dial(ctx context.Context, wait time.Duration) {
	var latest uint32 // the peer's session, as far as it has said
	for start := time.Now(); wait <= 0 || pause(ctx, wait); {
		err := l.connect(ctx, &latest, max(l.mesh.timeout()/2, time.Since(start))+l.mesh.Lag())
		wait = min(max(2*wait, minRetryTime), maxRetryTime)
		if err == nil || ctx.Err() != nil || !l.mayRetry(ctx, err, wait) {
			return
		}
	}
}

// mayRetry acts on a dial's failure. The next would come after the given time.
func (l *link) mayRetry(ctx context.Context, err error, wait time.Duration) bool {
	failures, _ := errors.AsType[network.DialErrors](err)
	l.mu.Lock()
	if ctx.Err() != nil {
		l.mu.Unlock()
		return false
	}
	before, refused := l.refusedFor, failures.MeanAbsence() && l.control.Load() == nil
	l.phase, l.dialErr, l.refusedFor = dialling, err, 0
	if refused {
		l.refusedFor = before + wait
	}
	switch {
	case refused && l.hungUp:
		err = transport.ErrLost
	case l.arrivedFor == 0 && network.Exhausted(err):
		err = errs.Describe(errors.Join(err, transport.ErrShortage), err.Error())
	case errors.Is(err, transport.ErrEvicted), errors.Is(err, transport.ErrLost), errors.Is(err, errs.ErrLeft), errors.Is(err, errBadSignal):
	default:
		err, l.reportDue = nil, l.reportDue || l.refusedFor/reportTime > before/reportTime
	}
	report := l.reportDue
	l.mu.Unlock()
	if err != nil {
		l.mesh.cfg.Logger.Info("a dial failed", "peer", l.rank, "error", err)
		l.mesh.tellShortage(err)
		l.fail(err)
	} else if report {
		l.mesh.alert(l)
	}
	return err == nil
}

// connect makes a session's two connections. The limit is for the answer to its claim, and again
// for the second dial, which goes to one address only.
func (l *link) connect(ctx context.Context, latest *uint32, limit time.Duration) error {
	c, address, err := l.find(ctx, l.peer.Addresses)
	if err != nil {
		return err
	}
	if err := l.claim(ctx, c, latest, limit); err != nil {
		abort(c)
		return err
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if c, _, err = l.find(limited, []string{address}); err != nil {
		return err
	}
	if err := claim(claimData, l.mesh.cfg.Rank, *latest).send(c); err != nil {
		c.Close()
		return err
	}
	l.attach(c, *latest)
	return nil
}

// find dials the peer. A dial that gets no answer goes on, as the peer may only be slow. But
// the system retries it ever more rarely, so others are made beside it, one at a time.
func (l *link) find(ctx context.Context, addresses []string) (*tcp.Conn, string, error) {
	type result struct {
		conn    *tcp.Conn
		address string
		err     error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan result)
	try := func(attempt context.Context) {
		c, address, err := l.mesh.cfg.Detour.Dial(attempt, l.rank, addresses, l.mesh.access(l.rank))
		select {
		case results <- result{c, address, err}:
		case <-attempt.Done():
			if c != nil {
				c.Close()
			}
		}
	}
	l.mesh.running.Go(func() { try(ctx) })
	longest := max(l.mesh.timeout()/beatsPerTimeout, time.Second)
	wait := longest
	if l.Engaged() {
		wait = firstRepeatTime
	}
	for {
		select {
		case r := <-results:
			if !errors.Is(r.err, context.DeadlineExceeded) {
				return r.conn, r.address, r.err
			}
		case <-time.After(wait + l.mesh.Lag()): // more dials would only add to a lag
			wait = min(2*wait, longest)
			attempt, stop := context.WithTimeout(ctx, wait+l.mesh.Lag())
			l.mesh.running.Go(func() {
				defer stop()
				try(attempt)
			})
		case <-ctx.Done():
			return nil, "", ctx.Err()
		}
	}
}

// claim asks the peer to make c the control connection of a new session.
func (l *link) claim(ctx context.Context, c *tcp.Conn, latest *uint32, limit time.Duration) error {
	l.mu.Lock()
	proceed := ctx.Err() == nil && (l.session > 0 || !l.mesh.leaving.Load()) // the peer has no use for a goodbye alone
	if proceed {
		l.phase, *latest = claiming, max(*latest, l.session)
	}
	l.mu.Unlock()
	if !proceed {
		return transport.ErrLost
	}

	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	stop := context.AfterFunc(limited, func() { abort(c) })
	var answer signal
	err := claim(claimControl, l.mesh.cfg.Rank, *latest).send(c)
	if err == nil {
		answer, err = receive(c)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case !stop() || ctx.Err() != nil:
		return fmt.Errorf("no answer from %v", c.NetConn().RemoteAddr())
	case err != nil:
		return err
	case answer.verb == agree && uint32(answer.n) > *latest:
		*latest = uint32(answer.n)
		l.establish(c, *latest)
		return nil
	case answer.verb == yield:
		*latest = uint32(answer.n)
		return errYielded
	case answer.verb == goodbye:
		return errs.ErrLeft
	}
	return l.mesh.causeOf(answer.verb)
}
