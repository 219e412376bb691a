package shm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/weft/weft/internal/transport/ring"
)

const greetTime = 10 * time.Second

// ListenConfig holds the settings of a listener. Its zero value is what [Listen] uses.
type ListenConfig struct {
	// Dir is the folder for the connections' segments. The default is [DefaultDir].
	Dir string

	// Capacity is the room in each of a connection's two directions: a power of two from
	// 1 KiB to 1 GiB, all reserved when the connection is made. For a stream the default is
	// 64 KiB, so that a connection takes 132 KiB. For messages it is 16 MiB, and no slot
	// can be longer than the capacity.
	Capacity int

	// Mode gives the permissions of the meeting point and of the segments, and so
	// says who may connect. The default is 0o600, this user alone. Those admitted
	// must be trusted, since they can make this process fault by shrinking a segment.
	// On Windows, the folders' own permissions apply instead.
	Mode fs.FileMode
}

// Listen listens for connections through shared memory. The path names the meeting
// point in the file system. One that a crashed process left there is replaced, but
// any other file is an error, as is a live listener's.
//
// Connections behave as TCP's do, with deadlines and back-pressure, and also have the
// method CloseWrite() error. If the other process dies, Read gives what it had written
// and then an error that is not [io.EOF]. An idle connection uses no processor.
func Listen(path string) (net.Listener, error) { return new(ListenConfig).Listen(path) }

// Listen is [Listen] with settings.
func (lc *ListenConfig) Listen(path string) (net.Listener, error) {
	l, err := lc.listen(stream, path)
	if err != nil {
		return nil, addr(path).wrap("listen", err)
	}
	return streamListener{l}, nil
}

type streamListener struct{ *listener }

func (l streamListener) Accept() (net.Conn, error) {
	e, err := l.accept(context.Background())
	if err != nil {
		return nil, err
	}
	return newConn(e)
}

func (l streamListener) Addr() net.Addr { return l.addr }

// A listener greets callers at a meeting point, for connections of one kind.
type listener struct {
	kind    *connKind
	cfg     ListenConfig
	path    string // absolute
	addr    addr
	sockets net.Listener
	placed  fs.FileInfo
	ready   chan *endpoint
	ctx     context.Context // ends at Close
	stop    context.CancelFunc
	running sync.WaitGroup
}

func (lc *ListenConfig) listen(kind *connKind, path string) (l *listener, err error) {
	l = &listener{kind: kind, cfg: *lc, addr: addr(path), ready: make(chan *endpoint)}
	l.cfg.Capacity, l.cfg.Mode = cmp.Or(lc.Capacity, kind.defaultCapacity), cmp.Or(lc.Mode.Perm(), 0o600)
	if !ring.ValidCapacity(l.cfg.Capacity) {
		return nil, fmt.Errorf("the capacity is %d, and must be a power of two from %d to %d", lc.Capacity, ring.MinCapacity, ring.MaxCapacity)
	}
	if l.cfg.Dir, err = filepath.Abs(orDefault(lc.Dir)); err != nil {
		return nil, err
	}
	if l.path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	if err := checkVacant(l.path); err != nil {
		return nil, err
	}
	_ = Sweep(l.cfg.Dir) // a folder that cannot be read fails each connection, with the reason
	if l.sockets, err = placeMeetingPoint(l.path, l.cfg.Mode); err != nil {
		return nil, err
	}
	l.placed, _ = os.Lstat(l.path) // without it, Close leaves the path for the next Listen
	l.ctx, l.stop = context.WithCancel(context.Background())
	l.running.Go(l.admit)
	return l, nil
}

// checkVacant returns an error unless path is free, or a meeting point at which
// nobody listens.
func checkVacant(path string) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if !isMeetingPoint(path, info) {
		return fmt.Errorf("%w, and is not a meeting point", fs.ErrExist)
	}
	ctx, cancel := context.WithTimeout(context.Background(), greetTime)
	defer cancel()
	socket, err := reachMeetingPoint(ctx, path)
	if err == nil {
		socket.Close()
	}
	if err == nil || isFull(err) {
		return errors.New("another listener is using the path")
	}
	if isStale(err) {
		return nil
	}
	return err
}

func (l *listener) admit() {
	places := make(chan struct{}, l.kind.backlog)
	for {
		select {
		case places <- struct{}{}:
		case <-l.ctx.Done():
			return
		}
		socket, err := l.sockets.Accept()
		l.running.Go(func() {
			defer func() { <-places }()
			if err == nil {
				l.serve(socket)
				return
			}
			select { // for want of a descriptor, which may pass
			case <-time.After(time.Second):
			case <-l.ctx.Done():
			}
		})
	}
}

func (l *listener) serve(socket net.Conn) {
	ctx, cancel := context.WithTimeout(l.ctx, greetTime)
	defer cancel()
	e, err := within(ctx, socket, func() (*endpoint, error) { return l.sendGreeting(socket) })
	if err != nil {
		return // the caller has been told, or has gone
	}
	select {
	case l.ready <- e:
	case <-l.ctx.Done():
		_ = e.close()
	}
}

func (l *listener) accept(ctx context.Context) (*endpoint, error) {
	select {
	case e := <-l.ready: // even if the context has ended
		return e, nil
	default:
	}
	select {
	case e := <-l.ready:
		return e, nil
	case <-l.ctx.Done():
		return nil, l.addr.wrap("accept", net.ErrClosed)
	case <-ctx.Done():
		return nil, l.addr.wrap("accept", ctx.Err())
	}
}

func (l *listener) Close() error {
	if now, err := os.Lstat(l.path); err == nil && l.ctx.Err() == nil && l.placed != nil && os.SameFile(now, l.placed) {
		_ = os.Remove(l.path) // one that stays is replaced by the next Listen
	}
	l.stop()
	err := l.sockets.Close()
	l.running.Wait()
	return l.addr.wrap("close", err)
}
