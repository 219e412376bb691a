//go:build !windows

package shm

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"syscall"

	"github.com/weft/weft/internal/base/unixsock"
)

// A meeting point is a Unix socket.

func placeMeetingPoint(path string, mode fs.FileMode) (net.Listener, error) {
	return unixsock.Listen(path, mode)
}

func reachMeetingPoint(ctx context.Context, path string) (net.Conn, error) {
	return unixsock.Dial(ctx, path)
}

func isMeetingPoint(_ string, info fs.FileInfo) bool { return info.Mode().Type() == fs.ModeSocket }

func isStale(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }
