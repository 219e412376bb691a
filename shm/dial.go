package shm

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"syscall"
	"time"
)

// Dialer holds the settings for dialling. Its zero value is what [Dial] uses.
type Dialer struct {
	// Dir is the listener's folder for segments as this process sees it, if that is
	// under another name, as in a container.
	Dir string
}

// Dial connects to the listener at a path; see [Listen]. The context bounds only the
// connecting. On Linux, Dial waits its turn however many callers are ahead of it.
func Dial(ctx context.Context, path string) (net.Conn, error) { return new(Dialer).Dial(ctx, path) }

// Dial is [Dial] with settings.
func (d *Dialer) Dial(ctx context.Context, path string) (net.Conn, error) {
	e, err := d.dial(ctx, stream, path)
	if err != nil {
		return nil, err
	}
	return newConn(e)
}

// DialMessages is [Dial] for a [MessageConn]; see [ListenMessages].
func DialMessages(ctx context.Context, path string) (*MessageConn, error) {
	return new(Dialer).DialMessages(ctx, path)
}

// DialMessages is [DialMessages] with settings.
func (d *Dialer) DialMessages(ctx context.Context, path string) (*MessageConn, error) {
	e, err := d.dial(ctx, messages, path)
	if err != nil {
		return nil, err
	}
	return newMessageConn(e)
}

func (d *Dialer) dial(ctx context.Context, kind *connKind, path string) (*endpoint, error) {
	socket, err := awaitMeetingPoint(ctx, path)
	if err != nil {
		return nil, addr(path).wrap("dial", err)
	}
	e, err := within(ctx, socket, func() (*endpoint, error) { return d.accept(kind, socket, path) })
	return e, addr(path).wrap("dial", err)
}

// isFull reports whether a listener's queue of callers had no room. Linux says so at
// once, and has no way to tell a caller that must not block when there is room again.
func isFull(err error) bool { return errors.Is(err, syscall.EAGAIN) }

// awaitMeetingPoint is reachMeetingPoint that tries again while the listener is full.
func awaitMeetingPoint(ctx context.Context, path string) (net.Conn, error) {
	const longestPause = 250 * time.Millisecond
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		socket, err := reachMeetingPoint(ctx, path)
		if !isFull(err) {
			return socket, err
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2)): // so that a burst does not come back as one
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
