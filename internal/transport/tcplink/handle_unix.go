//go:build unix && (!linux || weft_portable)

package tcplink

import (
	"errors"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// A handle is the system's name for a socket that does not block.
type handle struct{ fd int }

func newHandle(c *net.TCPConn) (handle, error) {
	fd, err := detach(c)
	return handle{fd}, err
}

func (h handle) read(p []byte) (int, error) {
	n, err := unix.Read(h.fd, p)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return result(n, err)
}

func (h handle) write(a, b []byte) (int, error) {
	if len(b) == 0 {
		return result(unix.Write(h.fd, a))
	}
	return result(unix.SendmsgBuffers(h.fd, [][]byte{a, b}, nil, nil, 0))
}

func result(n int, err error) (int, error) {
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) {
		return 0, nil
	}
	return max(n, 0), err
}

func (h handle) close() { unix.Close(h.fd) }

type pollEntry = unix.PollFd

func (h handle) entry(room bool) pollEntry {
	e := pollEntry{Fd: int32(h.fd), Events: unix.POLLIN}
	if room {
		e.Events |= unix.POLLOUT
	}
	return e
}

// poll reports whether any of the entries is ready. It may return early.
func poll(entries []pollEntry, wait bool) bool {
	timeout := 0
	if wait {
		timeout = -1
	}
	n, _ := unix.Poll(entries, timeout)
	return n > 0
}

// An interrupter is a handle that can be made readable.
type interrupter struct {
	handle
	reader, writer *os.File
}

func newInterrupter() (*interrupter, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	return &interrupter{handle{int(reader.Fd())}, reader, writer}, nil
}

// raise cannot fill the pipe, since it is called once for each of the watcher's waits.
func (i *interrupter) raise() { _, _ = i.writer.Write([]byte{1}) }

// clear follows a poll that has found it readable.
func (i *interrupter) clear() { _, _ = i.read(make([]byte, 16)) }

func (i *interrupter) close() {
	i.reader.Close()
	i.writer.Close()
}
