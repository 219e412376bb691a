//go:build unix

package tcplink

import (
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/transport"
)

// detach takes a socket away from Go's network poller, whose thread would be woken for every
// message. It keeps a duplicate of the descriptor, and closes the original.
func detach(c *net.TCPConn) (fd int, err error) {
	defer c.Close()
	raw, err := c.SyscallConn()
	if err != nil {
		return 0, err
	}
	var dupErr error
	if err := raw.Control(func(original uintptr) { fd, dupErr = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0) }); err != nil {
		return 0, err
	}
	if dupErr != nil {
		return 0, fmt.Errorf("%w: %w", transport.ErrShortage, os.NewSyscallError("dup", dupErr))
	}
	return fd, nil
}
