package bell

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/windows"

	"github.com/weft/weft/internal/bootstrap/network"
)

const (
	// Events are named after their segment, so an address is this and its owner's process id.
	addressPrefix = "event:"
	closedSuffix  = ".closed"

	// One wait takes 64 handles: two for each remote, and the doorbell's own closing.
	remotesPerWait = 31
)

// Doorbell is two named events, of which one rings and the other is set as it closes.
type Doorbell struct {
	ring, closed windows.Handle
	remotes      []*Remote
	running      sync.WaitGroup
}

// Remote is a peer's events, and its process, whose end sets neither.
type Remote struct {
	ring, closed, process windows.Handle
	id                    int
	watched               bool // the doorbell closes the last two, since it may be waiting for them
}

func eventName(beside, suffix string) *uint16 {
	name, _ := windows.UTF16PtrFromString(`Local\` + filepath.Base(beside) + suffix) // a segment's name has no NUL
	return name
}

// New makes the doorbell that belongs with the file at the given path.
func New(beside string, _ network.Starved) (*Doorbell, error) {
	const automatic, manual = 0, 1
	var b Doorbell
	var ringErr, closedErr error
	b.ring, ringErr = windows.CreateEvent(nil, automatic, 0, eventName(beside, suffix))
	b.closed, closedErr = windows.CreateEvent(nil, manual, 0, eventName(beside, closedSuffix))
	if err := errors.Join(ringErr, closedErr); err != nil {
		closeHandles(b.ring, b.closed)
		return nil, os.NewSyscallError("CreateEvent", err)
	}
	return &b, nil
}

func closeHandles(handles ...windows.Handle) {
	for _, h := range handles {
		if h != 0 {
			_ = windows.CloseHandle(h)
		}
	}
}

// Address returns what a peer passes to Open.
func (b *Doorbell) Address() string { return addressPrefix + strconv.Itoa(os.Getpid()) }

// Open returns a remote for the doorbell with the given address, which belongs with the
// file at the given path. Listen knows the remote by id.
func (b *Doorbell) Open(_ context.Context, beside, address string, id int) (*Remote, error) {
	number, prefixed := strings.CutPrefix(address, addressPrefix)
	pid, err := strconv.ParseUint(number, 10, 32)
	if !prefixed || err != nil {
		return nil, errOtherKind
	}
	r := &Remote{id: id}
	if r.process, err = windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(pid)); err != nil {
		return nil, os.NewSyscallError("OpenProcess", err)
	}
	if r.ring, err = windows.OpenEvent(windows.EVENT_MODIFY_STATE, false, eventName(beside, suffix)); err == nil {
		r.closed, err = windows.OpenEvent(windows.SYNCHRONIZE, false, eventName(beside, closedSuffix))
	}
	if err != nil {
		r.Close()
		return nil, os.NewSyscallError("OpenEvent", err)
	}
	b.remotes = append(b.remotes, r)
	return r, nil
}

// Listen starts calling rung whenever the doorbell rings, and peerClosed once for
// each remote whose doorbell has closed. No more remotes may be opened.
func (b *Doorbell) Listen(rung func(), peerClosed func(id int)) {
	b.running.Go(func() {
		for handles := []windows.Handle{b.closed, b.ring}; await(handles) > 0; {
			rung()
			runtime.Gosched() // those that it has woken would otherwise be queued behind a system call
		}
	})
	b.remotes = slices.DeleteFunc(b.remotes, func(r *Remote) bool { return r.process == 0 })
	for group := range slices.Chunk(b.remotes, remotesPerWait) {
		handles, ids := []windows.Handle{b.closed}, []int{}
		for _, r := range group {
			handles, ids, r.watched = append(handles, r.closed, r.process), append(ids, r.id), true
		}
		b.running.Go(func() { watch(handles, ids, peerClosed) })
	}
}

// watch waits for pairs of handles, which follow that of the doorbell's own closing.
func watch(handles []windows.Handle, ids []int, peerClosed func(id int)) {
	for i := await(handles); i > 0; i = await(handles) {
		pair := (i - 1) / 2
		peerClosed(ids[pair])
		closeHandles(handles[1+2*pair:][:2]...)
		handles, ids = slices.Delete(handles, 1+2*pair, 3+2*pair), slices.Delete(ids, pair, pair+1)
	}
	closeHandles(handles[1:]...)
}

// await returns the first of the handles that is signalled. It can fail only for a bad one.
func await(handles []windows.Handle) int {
	i, err := windows.WaitForMultipleObjects(handles, false, windows.INFINITE)
	if err != nil {
		return 0
	}
	return int(i - windows.WAIT_OBJECT_0)
}

// Unlink has no name to remove.
func (b *Doorbell) Unlink() {}

// Close closes the doorbell and waits for its callbacks to return.
func (b *Doorbell) Close() {
	_ = windows.SetEvent(b.closed)
	b.running.Wait()
	closeHandles(b.ring, b.closed)
	b.ring, b.closed = 0, 0
}

// Ring rings the doorbell. That cannot fail, even if its owner has gone.
func (r *Remote) Ring() { _ = windows.SetEvent(r.ring) }

// Close drops the remote.
func (r *Remote) Close() {
	closeHandles(r.ring)
	if !r.watched {
		closeHandles(r.closed, r.process)
	}
	r.ring, r.closed, r.process = 0, 0, 0
}
