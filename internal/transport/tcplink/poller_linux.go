//go:build !weft_portable

package tcplink

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/base/epoll"
)

// Sockets that are read blindly leave the epoll set after so many polls with no arming, since
// being in it adds a twentieth to the time of a short message.
const unlistPolls = 1024

// rawPoller keeps data sockets in an epoll set of its own, where traffic wakes
// nobody. To be woken, it arms that set, for one shot, within a second one, the
// outer set, which is the only one that Go's network poller knows.
type rawPoller struct {
	mesh           *Mesh
	sockets, outer *epoll.Set
	armed          atomic.Bool
	found          []*link
	blindPolls     uint // since the last arming
	unlisted       bool // some sockets have left the set
	running        sync.WaitGroup
}

func newPoller(m *Mesh) (_ poller, err error) {
	p := &rawPoller{mesh: m}
	if p.sockets, err = epoll.New(); err != nil {
		return nil, err
	}
	if p.outer, err = epoll.NewWaitable(); err != nil {
		p.sockets.Close()
		return nil, err
	}
	if err = p.outer.Add(p.sockets.FD(), unix.EPOLLONESHOT, 0); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *rawPoller) start() {
	p.running.Go(func() {
		p.outer.Serve(func(int) {
			p.armed.Store(false)
			p.mesh.host.Wake()
		})
	})
}

func (p *rawPoller) watch(on bool) {
	if on {
		p.listAll(p.mesh.up)
	}
	if p.armed.Swap(on) == on {
		return
	}
	events := uint32(unix.EPOLLONESHOT)
	if on {
		events |= unix.EPOLLIN
	}
	p.outer.Change(p.sockets.FD(), events, 0)
}

func (p *rawPoller) ready(up []*link) []*link {
	if len(up) <= directReads {
		p.blindPolls++
		if !p.unlisted && p.blindPolls >= unlistPolls && !p.armed.Load() {
			p.unlisted = true
			for _, l := range up {
				rawSocketOf(l).unlist()
			}
		}
		return up
	}
	p.listAll(up)
	p.found = p.found[:0]
	for _, event := range p.sockets.Ready() {
		p.found = append(p.found, p.mesh.links[int(event.Fd)])
	}
	return p.found
}

// listAll puts back into the epoll set any sockets that have left it. That fails only if
// the kernel is out of memory, and a link that can wake nobody had better end.
func (p *rawPoller) listAll(up []*link) {
	p.blindPolls = 0
	if !p.unlisted {
		return
	}
	p.unlisted = false
	for _, l := range up {
		if err := rawSocketOf(l).list(l.forRoom); err != nil {
			l.End(err)
		}
	}
}

func (p *rawPoller) adopt(c *net.TCPConn, l *link) (socket, error) {
	fd, err := detach(c)
	if err != nil {
		return nil, err
	}
	s := &rawSocket{fd: fd, set: p.sockets, id: l.rank}
	if err := s.list(false); err != nil {
		unix.Close(s.fd)
		return nil, err
	}
	return s, nil
}

func (p *rawPoller) close() {
	p.outer.Close()
	p.running.Wait()
	p.sockets.Close()
}

// rawSocket makes its system calls raw, since none of them can block, and so
// must pass its buffers by address.
type rawSocket struct {
	fd, id int
	set    *epoll.Set
	listed bool // it is in that
}

func rawSocketOf(l *link) *rawSocket {
	if l.secured != nil {
		return l.secured.socket.(*rawSocket)
	}
	return l.socket.(*rawSocket)
}

func (s *rawSocket) read(p []byte) (int, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(s.fd), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), 0, 0, 0)
	if errno == 0 && n == 0 {
		return 0, io.EOF
	}
	return result(n, errno)
}

func (s *rawSocket) write(a, b []byte) (int, error) {
	if len(a) == 0 {
		a, b = b, nil
	}
	if len(b) == 0 {
		n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(s.fd), uintptr(unsafe.Pointer(&a[0])), uintptr(len(a)), unix.MSG_NOSIGNAL, 0, 0)
		return result(n, errno)
	}
	parts := [2]unix.Iovec{{Base: &a[0]}, {Base: &b[0]}}
	parts[0].SetLen(len(a))
	parts[1].SetLen(len(b))
	message := unix.Msghdr{Iov: &parts[0]}
	message.SetIovlen(len(parts))
	n, _, errno := unix.RawSyscall(unix.SYS_SENDMSG, uintptr(s.fd), uintptr(unsafe.Pointer(&message)), unix.MSG_NOSIGNAL)
	return result(n, errno)
}

func result(n uintptr, errno unix.Errno) (int, error) {
	switch errno {
	case 0:
		return int(n), nil
	case unix.EAGAIN, unix.EINTR:
		return 0, nil
	}
	return 0, errno
}

func events(room bool) uint32 {
	if room {
		return unix.EPOLLIN | unix.EPOLLOUT
	}
	return unix.EPOLLIN
}

func (s *rawSocket) list(room bool) (err error) {
	if !s.listed {
		err = s.set.Add(s.fd, events(room), s.id)
		s.listed = err == nil
	}
	return err
}

func (s *rawSocket) unlist() {
	s.set.Remove(s.fd)
	s.listed = false
}

func (s *rawSocket) watchRoom(on bool) {
	if s.listed {
		s.set.Change(s.fd, events(on), s.id)
	}
}

func (s *rawSocket) close() {
	s.unlist() // closing would not, while a forked child still holds a copy
	unix.Close(s.fd)
}
