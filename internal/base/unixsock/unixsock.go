// Package unixsock makes and reaches Unix sockets at paths of any length.
package unixsock

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
)

// maxSocketPath is the longest that macOS and FreeBSD take.
const maxSocketPath = 103

// Listen binds a socket in a private folder and then moves it into
// place, so that it is never there with other permissions or with nobody listening.
// Closing the listener leaves its name.
func Listen(path string, mode fs.FileMode) (net.Listener, error) {
	private, err := os.MkdirTemp(filepath.Dir(path), ".weft")
	if err != nil {
		return nil, err
	}
	defer discard(private)
	socket := filepath.Join(private, "s")
	l, err := Bind(socket, mode)
	if err != nil {
		return nil, err
	}
	if err := os.Rename(socket, path); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// Bind is Listen that leaves nothing else in the folder, even if the process is killed. For
// a moment the socket has the permissions that the umask gives.
func Bind(path string, mode fs.FileMode) (net.Listener, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	var l *net.UnixListener
	name := filepath.Base(path)
	err = viaShortPath(dir, 1+len(name), func(short string) (err error) {
		l, err = net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(short, name)})
		return err
	})
	if err != nil {
		return nil, err
	}
	l.SetUnlinkOnClose(false)
	if err := os.Chmod(path, mode); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// Dial connects to the socket at a path.
func Dial(ctx context.Context, path string) (socket net.Conn, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	err = viaShortPath(path, 0, func(short string) (err error) {
		socket, err = new(net.Dialer).DialContext(ctx, "unix", short)
		return err
	})
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err // the caller names the path, as its user knows it
	}
	return socket, err
}

// viaShortPath calls use with a name for an absolute path that leaves spare bytes in
// a socket's address. If the path is too long, that is a symbolic link to it.
func viaShortPath(path string, spare int, use func(short string) error) error {
	if len(path)+spare <= maxSocketPath {
		return use(path)
	}
	dir, err := os.MkdirTemp("/tmp", "weft") // TMPDIR is long on macOS
	if err != nil {
		return err
	}
	defer discard(dir)
	short := filepath.Join(dir, "l")
	if err := os.Symlink(path, short); err != nil {
		return err
	}
	return use(short)
}

// discard removes a temporary folder. One that stays does no harm.
func discard(dir string) { _ = os.RemoveAll(dir) }
