//go:build unix

package pmi

import (
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// inherit returns a connection over a copy of the descriptor. The original stays
// open, so that its number, which the environment still gives, never comes to mean
// something else; it is only kept from this process's children.
func inherit(fd int) (net.Conn, error) {
	duplicate, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("PMI_FD %d is not open; did a wrapper close it?: %w", fd, err)
	}
	file := os.NewFile(uintptr(duplicate), "PMI_FD")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err == nil {
		unix.CloseOnExec(fd)
	}
	return conn, err
}
