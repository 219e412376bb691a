package shm

import (
	"context"
	"net"
)

// Dialer holds the settings for dialling. Its zero value is what [Dial] uses.
type Dialer struct {
	// Dir is the listener's folder for segments as this process sees it, if that is
	// under another name, as in a container.
	Dir string
}

// Dial connects to the listener at a path; see [Listen]. The context bounds only the
// connecting.
func Dial(ctx context.Context, path string) (net.Conn, error) { return new(Dialer).Dial(ctx, path) }

// Dial is [Dial] with settings.
func (d *Dialer) Dial(ctx context.Context, path string) (net.Conn, error) {
	socket, err := reachMeetingPoint(ctx, path)
	if err != nil {
		return nil, addr(path).wrap("dial", err)
	}
	c, err := within(ctx, socket, func() (*conn, error) { return d.accept(socket, path) })
	if err != nil {
		return nil, addr(path).wrap("dial", err)
	}
	return c, nil
}
