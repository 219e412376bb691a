//go:build unix

package launch

import (
	"errors"
	"os"
	"syscall"
	"time"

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

// outputPipe returns a pipe whose reading end takes deadlines.
func outputPipe() (r, w *os.File, err error) { return os.Pipe() }

// readReady reads what a pipe holds, and returns 0 rather than wait for more.
func readReady(pipe *os.File, buf []byte) (n int) {
	inspect(pipe, func(fd int) bool {
		n, _ = unix.Read(fd, buf) // The os package made the pipe non-blocking.
		return true
	})
	return max(n, 0)
}

// awaitInput waits until a read of f would not block, and reports false if stop
// is closed first. A terminal is left alone while the launcher is in the
// background, where reading would suspend it.
func awaitInput(f *os.File, stop <-chan struct{}) bool {
	const look = 100 * time.Millisecond
	for {
		idle := inspect(f, func(fd int) bool {
			n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(look.Milliseconds()))
			if foreground, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP); err == nil && !isOwnGroup(foreground) {
				time.Sleep(look)
				return true
			}
			return n == 0 || errors.Is(err, unix.EINTR)
		})
		select {
		case <-stop:
			return false
		default:
			if !idle {
				return true
			}
		}
	}
}

// isOwnGroup takes a 32-bit number that the system wrote into an int, which on
// a big-endian machine is the upper half.
func isOwnGroup(written int) bool {
	own, err := unix.Getpgid(0)
	return err != nil || written == own || int64(written)>>32 == int64(own)
}

func isClosedPipe(err error) bool { return errors.Is(err, syscall.EPIPE) }
