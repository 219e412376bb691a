package epoll

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Set is a set of descriptors, each known by an id.
type Set struct {
	fd     int
	file   *os.File // if the set is in the network poller
	events [64]unix.EpollEvent
}

// New returns a set that is only ever polled.
func New() (*Set, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	return &Set{fd: fd}, nil
}

// NewWaitable returns a set on which Serve can wait without holding a thread.
func NewWaitable() (*Set, error) {
	s, err := New()
	if err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(s.fd, true); err != nil {
		s.Close()
		return nil, os.NewSyscallError("fcntl", err)
	}
	s.file = os.NewFile(uintptr(s.fd), "epoll")
	return s, nil
}

// FD returns the set's own descriptor, which is readable when a member is ready.
func (s *Set) FD() int { return s.fd }

// Add puts a descriptor in the set.
func (s *Set) Add(fd int, events uint32, id int) error {
	return os.NewSyscallError("epoll_ctl", s.control(unix.EPOLL_CTL_ADD, fd, events, id))
}

// Change sets a member's events. That allocates nothing, and so cannot fail.
func (s *Set) Change(fd int, events uint32, id int) {
	_ = s.control(unix.EPOLL_CTL_MOD, fd, events, id)
}

// Remove takes a descriptor out of the set, if it is there.
func (s *Set) Remove(fd int) { _ = s.control(unix.EPOLL_CTL_DEL, fd, 0, 0) }

func (s *Set) control(op, fd int, events uint32, id int) error {
	return unix.EpollCtl(s.fd, op, fd, &unix.EpollEvent{Events: events, Fd: int32(id)})
}

// Ready returns members that are ready now, with their ids in the Fd field. The
// result is valid until the next call.
func (s *Set) Ready() []unix.EpollEvent {
	// The call cannot block, so the scheduler need not hear of it.
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(s.fd),
		uintptr(unsafe.Pointer(&s.events[0])), uintptr(len(s.events)), 0, 0, 0)
	if errno != 0 {
		return nil
	}
	return s.events[:n]
}

// Serve calls ready for each member that becomes ready, until the set is closed.
func (s *Set) Serve(ready func(id int)) {
	raw, err := s.file.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Read(func(uintptr) bool { // ends only with Close
		for {
			events := s.Ready()
			if len(events) == 0 {
				return false
			}
			for _, event := range events {
				ready(int(event.Fd))
			}
		}
	})
}

// Close closes the set. It waits for Serve, and so must not be called from it.
func (s *Set) Close() {
	if s.file != nil {
		s.file.Close()
	} else {
		unix.Close(s.fd)
	}
}
