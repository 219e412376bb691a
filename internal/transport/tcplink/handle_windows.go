package tcplink

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// x/sys has neither of these calls. Their arguments are passed by address, hence unsafe.
var (
	winsock     = windows.NewLazySystemDLL("ws2_32.dll")
	ioctlsocket = winsock.NewProc("ioctlsocket")
	wsaPoll     = winsock.NewProc("WSAPoll")
)

const (
	fionbio    = 0x8004667E
	pollRDNORM = 0x100
	pollWRNORM = 0x10
)

// A handle is the system's name for a socket that does not block. The socket stays with Go's
// completion port, which hears only of overlapped calls, and these are none.
type handle struct {
	socket windows.Handle
	owner  *net.TCPConn
}

func newHandle(c *net.TCPConn) (handle, error) {
	h := handle{owner: c}
	raw, err := c.SyscallConn()
	if err == nil {
		err = raw.Control(func(socket uintptr) { h.socket = windows.Handle(socket) })
	}
	if err == nil {
		err = h.stopBlocking()
	}
	if err != nil {
		c.Close()
	}
	return h, err
}

func (h handle) stopBlocking() error {
	on := uint32(1)
	if failed, _, err := ioctlsocket.Call(uintptr(h.socket), fionbio, uintptr(unsafe.Pointer(&on))); int32(failed) != 0 {
		return os.NewSyscallError("ioctlsocket", err)
	}
	return nil
}

func wsaBuf(p []byte) windows.WSABuf {
	return windows.WSABuf{Len: uint32(len(p)), Buf: unsafe.SliceData(p)}
}

func (h handle) read(p []byte) (int, error) {
	var n, flags uint32
	err := windows.WSARecv(h.socket, new(wsaBuf(p)), 1, &n, &flags, nil, nil)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return result(n, err)
}

func (h handle) write(a, b []byte) (int, error) {
	var n uint32
	parts := [...]windows.WSABuf{wsaBuf(a), wsaBuf(b)}
	err := windows.WSASend(h.socket, &parts[0], uint32(len(parts)), &n, 0, nil, nil)
	return result(n, err)
}

func result(n uint32, err error) (int, error) {
	switch {
	case err == nil:
		return int(n), nil
	case errors.Is(err, windows.WSAEWOULDBLOCK):
		return 0, nil
	}
	return 0, err
}

func (h handle) close() { h.owner.Close() }

// pollEntry is a WSAPOLLFD.
type pollEntry struct {
	Socket          windows.Handle
	Events, Revents int16
}

func (h handle) entry(room bool) pollEntry {
	e := pollEntry{Socket: h.socket, Events: pollRDNORM}
	if room {
		e.Events |= pollWRNORM
	}
	return e
}

// poll reports whether any of the entries is ready. It may return early.
func poll(entries []pollEntry, wait bool) bool {
	var timeout uintptr
	if wait {
		timeout = math.MaxUint32
	}
	n, _, _ := syscall.SyscallN(wsaPoll.Addr(), uintptr(unsafe.Pointer(&entries[0])), uintptr(len(entries)), timeout)
	return int32(n) > 0
}

// An interrupter is a handle that can be made readable. WSAPoll takes only sockets, so it
// is one that sends datagrams to itself.
type interrupter struct{ handle }

func newInterrupter() (*interrupter, error) {
	s, err := windows.WSASocket(windows.AF_INET, windows.SOCK_DGRAM, 0, nil, 0, windows.WSA_FLAG_OVERLAPPED|windows.WSA_FLAG_NO_HANDLE_INHERIT)
	if err != nil {
		return nil, os.NewSyscallError("WSASocket", err)
	}
	i := &interrupter{handle{socket: s}}
	if err := i.connectToSelf(); err != nil {
		i.close()
		return nil, fmt.Errorf("making a socket on loopback: %w", err)
	}
	return i, nil
}

func (i *interrupter) connectToSelf() error {
	if err := windows.Bind(i.socket, &windows.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return err
	}
	self, err := windows.Getsockname(i.socket)
	if err != nil {
		return err
	}
	return errors.Join(windows.Connect(i.socket, self), i.stopBlocking())
}

// raise cannot fill the socket, since it is called once for each of the watcher's waits.
func (i *interrupter) raise() { _, _ = i.write([]byte{1}, nil) }

// clear follows a poll that has found it readable.
func (i *interrupter) clear() { _, _ = i.read(make([]byte, 1)) }

func (i *interrupter) close() { _ = windows.Closesocket(i.socket) }
