package benchcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"
)

// A handOff is a way for two threads, side 0 and side 1, to pass a turn without
// ever sleeping.
type handOff interface {
	pass(side int) error
	poll(side int) (arrived bool, err error)
}

// measureHandOffs gives no figures unless it has two processors.
func measureHandOffs(ctx context.Context, budget time.Duration) ([]limit, error) {
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil || allowed.Count() < 2 || runtime.GOMAXPROCS(0) < 2 {
		return nil, nil
	}
	line, err := timeHandOff(ctx, new(cacheLine), &allowed, budget)
	if err != nil {
		return nil, fmt.Errorf("time a cache line: %w", err)
	}
	sockets, err := connectPolledSockets()
	if err != nil {
		return nil, fmt.Errorf("connect over loopback: %w", err)
	}
	defer sockets.close()
	socket, err := timeHandOff(ctx, sockets, &allowed, budget)
	if err != nil {
		return nil, fmt.Errorf("time a polled socket: %w", err)
	}
	return []limit{
		{"cache line between two processors, one way", line / 1e3, "µs"},
		{"8 bytes over a polled loopback socket, one way", socket / 1e3, "µs"},
	}, nil
}

// timeHandOff returns the nanoseconds of one pass between two processors.
func timeHandOff(ctx context.Context, h handOff, allowed *unix.CPUSet, budget time.Duration) (float64, error) {
	const trips = 64 // between two readings of the clock
	ctx, stop := context.WithCancelCause(ctx)
	await := func(side int) error {
		for {
			if arrived, err := h.poll(side); arrived || err != nil {
				return err
			}
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
		}
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		stop(onProcessor(allowed, 1, func() (err error) {
			for err == nil {
				if err = await(1); err == nil {
					err = h.pass(1)
				}
			}
			return err
		}))
	}()
	var took float64
	err := onProcessor(allowed, 0, func() (err error) {
		took, err = medianTime(budget, func() (err error) {
			for i := 0; i < trips && err == nil; i++ {
				if err = h.pass(0); err == nil {
					err = await(0)
				}
			}
			return err
		})
		return err
	})
	stop(nil)
	<-ended
	return took / (2 * trips), err
}

// onProcessor runs work on the n-th of the allowed processors, which must exist.
func onProcessor(allowed *unix.CPUSet, n int, work func() error) error {
	var one unix.CPUSet
	for id := 0; n >= 0; id++ {
		if allowed.IsSet(id) {
			one.Zero()
			one.Set(id)
			n--
		}
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.SchedSetaffinity(0, &one); err != nil {
		return os.NewSyscallError("sched_setaffinity", err)
	}
	err := work()
	// Ranks would inherit the binding if this thread kept it.
	return errors.Join(err, os.NewSyscallError("sched_setaffinity", unix.SchedSetaffinity(0, allowed)))
}

// cacheLine holds the side whose turn it is, and nothing else.
type cacheLine struct {
	_    cpu.CacheLinePad
	turn atomic.Int32
	_    cpu.CacheLinePad
}

func (c *cacheLine) pass(side int) error {
	c.turn.Store(int32(1 - side))
	return nil
}

func (c *cacheLine) poll(side int) (bool, error) { return c.turn.Load() == int32(side), nil }

// polledSockets holds the two ends of a TCP connection. Go's poller does not know
// them, or every message would also wake a thread.
type polledSockets [2]int

func connectPolledSockets() (*polledSockets, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	near, err := net.DialTCP("tcp4", nil, net.TCPAddrFromAddrPort(listener.Addr().(*net.TCPAddr).AddrPort()))
	if err != nil {
		return nil, err
	}
	defer near.Close()
	far, err := listener.AcceptTCP()
	if err != nil {
		return nil, err
	}
	defer far.Close()
	if far.RemoteAddr().String() != near.LocalAddr().String() {
		return nil, fmt.Errorf("a stranger connected from %v", far.RemoteAddr())
	}
	s := &polledSockets{-1, -1}
	for side, conn := range []*net.TCPConn{near, far} {
		if s[side], err = duplicate(conn); err != nil {
			s.close()
			return nil, err
		}
	}
	return s, nil
}

func duplicate(conn *net.TCPConn) (int, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return -1, err
	}
	copied := -1
	controlErr := raw.Control(func(fd uintptr) { copied, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	return copied, errors.Join(controlErr, os.NewSyscallError("dup", err))
}

func (s *polledSockets) pass(side int) error {
	var message [8]byte
	_, err := unix.Write(s[side], message[:])
	return os.NewSyscallError("write", err)
}

func (s *polledSockets) poll(side int) (bool, error) {
	var message [8]byte
	switch n, err := unix.Read(s[side], message[:]); {
	case errors.Is(err, unix.EAGAIN):
		return false, nil
	case err != nil:
		return false, os.NewSyscallError("read", err)
	case n < len(message):
		return false, io.ErrUnexpectedEOF
	}
	return true, nil
}

func (s *polledSockets) close() {
	for _, fd := range s {
		if fd >= 0 {
			unix.Close(fd)
		}
	}
}
