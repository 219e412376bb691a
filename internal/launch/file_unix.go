//go:build unix

package launch

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// inspect runs test on a file's descriptor. Unlike File.Fd, it leaves the
// descriptor's blocking mode alone.
func inspect(f *os.File, test func(fd int) bool) (result bool) {
	conn, err := f.SyscallConn()
	return err == nil && conn.Control(func(fd uintptr) { result = test(int(fd)) }) == nil && result
}

func isTerminal(f *os.File) bool {
	return inspect(f, func(fd int) bool {
		_, err := unix.IoctlGetWinsize(fd, unix.TIOCGWINSZ)
		return err == nil
	})
}

// readReady reads what a pipe holds, and returns 0 rather than wait for more.
func readReady(pipe *os.File, buf []byte) (n int) {
	inspect(pipe, func(fd int) bool {
		n, _ = unix.Read(fd, buf) // The os package made the pipe non-blocking.
		return true
	})
	return max(n, 0)
}

func isClosedPipe(err error) bool { return errors.Is(err, syscall.EPIPE) }
