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
	retryTime = 100 * time.Millisecond

	// departureWait is how long a rank that finds a peer absent waits to hear from
	// others whether it died or left.
	departureWait = 400 * time.Millisecond
)

var errYielded = errors.New("its own call never came")

// dial opens the link from this end. Its context ends if the link closes, or if
// the peer's call is agreed to instead.
func (l *link) dial(yielded context.Context) {
	ctx := yielded
	if timeout := l.mesh.cfg.Timeout; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	var address string
	err := l.persist(ctx, func() error {
		c, found, err := l.mesh.cfg.Detour.Dial(ctx, l.rank, l.peer.Addresses, l.mesh.access(l.rank))
		if failures, ok := errors.AsType[network.DialErrors](err); ok && failures.MeanAbsence() {
			return fmt.Errorf("%w (%w)", transport.ErrAbsent, err)
		} else if err != nil {
			return err
		}
		address = found
		return l.claim(ctx, c)
	})
	if err == nil {
		err = l.persist(ctx, func() error { return l.dialData(ctx, address) })
	}
	if errors.Is(err, transport.ErrAbsent) {
		pause(yielded, departureWait)
	}
	if err != nil && yielded.Err() == nil {
		l.mesh.cfg.Logger.Info("a dial failed", "peer", l.rank, "error", err)
		l.fail(err)
	}
}

// persist repeats a step until it succeeds, cannot succeed, or time is up.
func (l *link) persist(ctx context.Context, step func() error) error {
	for {
		err := step()
		if err == nil || isFinal(err) {
			return err
		}
		if l.mesh.leaving.Load() && !l.Engaged() {
			return err
		}
		if !pause(ctx, retryTime) {
			return fmt.Errorf("it could not be reached within WEFT_PEER_TIMEOUT (%v): %s", l.mesh.cfg.Timeout, err.Error())
		}
	}
}

func isFinal(err error) bool {
	return errors.Is(err, transport.ErrAbsent) || errors.Is(err, transport.ErrEvicted) ||
		errors.Is(err, errs.ErrLeft) || errors.Is(err, errBadSignal) || network.Exhausted(err)
}

// claim asks the peer to make c the link's control connection.
func (l *link) claim(ctx context.Context, c *tcp.Conn) error {
	l.mu.Lock()
	proceed := l.phase == dialling && !l.mesh.leaving.Load()
	if proceed {
		l.phase = claiming
	}
	l.mu.Unlock()
	if !proceed {
		c.Close()
		return errYielded
	}

	stop := context.AfterFunc(ctx, func() { c.Close() })
	var answer signal
	err := send(c, claimControl, uint64(l.mesh.cfg.Rank))
	if err == nil {
		answer, err = receive(c)
	}
	if !stop() {
		err = ctx.Err()
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.phase == claiming {
		if err == nil && answer.verb == agree {
			l.establish(c)
			return nil
		}
		l.phase = dialling
	}
	c.Close()
	switch {
	case err != nil:
		return err
	case answer.verb == goodbye:
		return errs.ErrLeft
	case answer.verb == evict:
		return transport.ErrEvicted
	case answer.verb == yield:
		return errYielded
	}
	return errBadSignal
}

func (l *link) dialData(ctx context.Context, address string) error {
	c, _, err := l.mesh.cfg.Detour.Dial(ctx, l.rank, []string{address}, l.mesh.access(l.rank))
	if err != nil {
		return err
	}
	if err := send(c, claimData, uint64(l.mesh.cfg.Rank)); err != nil {
		c.Close()
		return err
	}
	l.attach(c)
	return nil
}
