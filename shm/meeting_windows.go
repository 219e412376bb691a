package shm

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"strings"

	"golang.org/x/sys/windows"

	"github.com/weft/weft/tcp"
)

// Not every Windows has Unix sockets, so a meeting point is a small file that gives
// a loopback address and a secret. Whoever can read it can connect.
const meetingMagic = "weft-meeting-point"

var errNotMeetingPoint = errors.New("the file is not a meeting point")

// proved is a listener that admits only callers that know its secret.
type proved struct{ *tcp.Listener }

func (l proved) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return c.NetConn(), nil
}

func placeMeetingPoint(path string, mode fs.FileMode) (net.Listener, error) {
	secret := rand.Text()
	l, err := tcp.Listen("127.0.0.1:0", tcp.Config{Secret: []byte(secret)})
	if err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(l.Addr().String())
	draft := path + "." + rand.Text()
	if err = os.WriteFile(draft, []byte(meetingMagic+" "+port+" "+secret), mode); err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft)
		l.Close()
		return nil, err
	}
	return proved{l}, nil
}

func readMeetingPoint(path string) (port, secret string, err error) {
	f, err := os.Open(path)
	if err != nil {
		return "", "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, 128))
	if fields := strings.Fields(string(text)); err == nil && len(fields) == 3 && fields[0] == meetingMagic {
		return fields[1], fields[2], nil
	}
	return "", "", errors.Join(errNotMeetingPoint, err)
}

func reachMeetingPoint(ctx context.Context, path string) (net.Conn, error) {
	port, secret, err := readMeetingPoint(path)
	if err != nil {
		return nil, err
	}
	c, err := tcp.Dial(ctx, net.JoinHostPort("127.0.0.1", port), tcp.Config{Secret: []byte(secret)})
	if err != nil {
		return nil, err
	}
	return c.NetConn(), nil
}

func isMeetingPoint(path string, _ fs.FileInfo) bool {
	_, _, err := readMeetingPoint(path)
	return err == nil
}

// isStale also counts a port that another program has taken since.
func isStale(err error) bool {
	return errors.Is(err, windows.WSAECONNREFUSED) || errors.Is(err, windows.ERROR_CONNECTION_REFUSED) ||
		errors.Is(err, tcp.ErrSecret) || errors.Is(err, tcp.ErrProtocol)
}
