//go:build !weft_portable

package bell

import (
	"context"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/base/epoll"
	"github.com/weft/weft/internal/bootstrap/network"
)

const (
	// A pipe is found beside its segment, so its address only names its kind.
	pipeAddress = "pipe"

	ownPipe = -1 // the doorbell's id among its remotes'
)

// Doorbell is a named pipe. Unlike an eventfd it can be opened by name from another
// container, and unlike a process id it cannot come to mean another process.
type Doorbell struct {
	path    string
	fd      int
	events  *epoll.Set
	running sync.WaitGroup
}

// Remote is the writing end of a peer's pipe.
type Remote struct{ fd int }

// New makes the doorbell that belongs with the file at the given path.
func New(beside string, _ network.Starved) (*Doorbell, error) {
	b := &Doorbell{path: beside + suffix, fd: -1}
	err := os.NewSyscallError("mkfifo", unix.Mkfifo(b.path, 0o600))
	if err == nil {
		b.fd, err = open(b.path, unix.O_RDWR) // as a writer too, never to see the pipe end
	}
	if err == nil {
		b.events, err = epoll.NewWaitable()
	}
	if err == nil {
		err = b.events.Add(b.fd, unix.EPOLLIN, ownPipe)
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func open(path string, flags int) (int, error) {
	fd, err := unix.Open(path, flags|unix.O_NONBLOCK|unix.O_CLOEXEC|unix.O_NOFOLLOW, 0)
	if err != nil {
		return -1, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return fd, nil
}

// Address returns what a peer passes to Open.
func (b *Doorbell) Address() string { return pipeAddress }

// Open returns a remote for the doorbell with the given address, which belongs with the
// file at the given path. Listen knows the remote by id.
func (b *Doorbell) Open(_ context.Context, beside, address string, id int) (*Remote, error) {
	if address != pipeAddress {
		return nil, errOtherKind
	}
	fd, err := open(beside+suffix, unix.O_WRONLY)
	if err != nil {
		return nil, err
	}
	// A pipe with no reader is in error, which is reported without being asked for.
	if err := b.events.Add(fd, unix.EPOLLONESHOT, id); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return &Remote{fd}, nil
}

// Listen starts calling rung whenever the doorbell rings, and peerClosed once for
// each remote whose doorbell has closed. No more remotes may be opened.
func (b *Doorbell) Listen(rung func(), peerClosed func(id int)) {
	b.running.Go(func() {
		var rings [256]byte
		b.events.Serve(func(id int) {
			if id != ownPipe {
				peerClosed(id)
				return
			}
			_, _ = unix.Read(b.fd, rings[:]) // any that remain come round again
			rung()
		})
	})
}

// Unlink removes the doorbell's name, once every peer has opened it.
func (b *Doorbell) Unlink() { _ = os.Remove(b.path) }

// Close closes the doorbell and waits for its callbacks to return.
func (b *Doorbell) Close() {
	b.Unlink()
	if b.events != nil {
		b.events.Close()
	}
	b.running.Wait()
	if b.fd >= 0 {
		unix.Close(b.fd)
	}
}

var oneRing = []byte{1}

// Ring rings the doorbell. It cannot usefully fail: a full pipe is ringing already,
// and a broken one is reported as the peer's closing.
func (r *Remote) Ring() { _, _ = unix.Write(r.fd, oneRing) }

// Close drops the remote.
func (r *Remote) Close() { unix.Close(r.fd) }
