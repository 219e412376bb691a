package bench

import (
	"context"
	"errors"
	"io"
	"math/bits"
	"net"
	"os"
	"path/filepath"
	"runtime"

	"github.com/weft/weft/shm"
)

// These benchmarks stream frames through a connection that needs no job. The sender writes
// every byte of each, and the receiver looks at its first. Two goroutines of rank 0 are the
// two ends, since no other rank need be on its host.

func frameBenchmarks() []Benchmark {
	return []Benchmark{
		{Name: "frames-borrowed", Summary: "time to fill a frame and pass it through a shm.MessageConn", Sizes: []int{8 << 20}, GoOnly: true, run: frames(openBorrowed)},
		{Name: "frames-socket", Summary: "time to fill a frame and pass it through a Unix socket", Sizes: []int{8 << 20}, GoOnly: true, run: frames(openSocket)},
	}
}

// A framePipe is both ends of a connection. Each call lends one frame to its function.
type framePipe struct {
	send, receive func(ctx context.Context, use func(frame []byte)) error
	ends          [2]io.Closer
}

func (p framePipe) close() {
	for _, end := range p.ends {
		end.Close()
	}
}

func frames(open func(ctx context.Context, path string, size int) (framePipe, error)) func(context.Context, trial) (Result, error) {
	return func(ctx context.Context, t trial) (Result, error) {
		if t.comm.Rank() != 0 {
			return t.measure(ctx, workload{operations: 1, run: func(context.Context, int) error { return nil }, spoil: func() {}, check: func() error { return nil }})
		}
		dir, err := os.MkdirTemp("", "weft")
		if err != nil {
			return Result{}, err
		}
		pipe, err := open(ctx, filepath.Join(dir, "s"), max(t.size, 1))
		_ = os.Remove(dir) // the listener has gone, and its path with it
		if err != nil {
			return Result{}, err
		}
		defer pipe.close()
		return t.measureFrames(ctx, pipe)
	}
}

// measureFrames times the sender, which cannot get far ahead of the receiver.
func (t trial) measureFrames(ctx context.Context, pipe framePipe) (Result, error) {
	// A row stays in the nearest cache, so that filling a frame costs only the writes.
	row := newOutbox(16<<10, 0)
	verified := make(chan error, 1)
	paint := func(frame []byte) {
		for at := 0; at < len(frame); {
			at += copy(frame[at:], row)
		}
	}
	// A frame that is to be verified is the only one with another rank's pattern.
	const marked = 1
	look := func(frame []byte) {
		if frame[0] != pattern(0, marked) {
			return
		}
		select {
		case verified <- verify(frame, 0, marked):
		default: // an earlier frame was damaged, and check reports that
		}
	}
	ctx, fail := context.WithCancelCause(ctx)
	context.AfterFunc(ctx, pipe.close) // a socket knows no context
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		var err error
		for err == nil {
			err = pipe.receive(ctx, look)
		}
		fail(err)
	}()
	defer func() { fail(nil); <-ended }()
	return t.measure(ctx, workload{
		operations: 1,
		run:        repeat(func(ctx context.Context) error { return pipe.send(ctx, paint) }),
		spoil:      func() {},
		check: func() error {
			if err := pipe.send(ctx, func(frame []byte) { fill(frame, 0, marked) }); err != nil {
				return err
			}
			select {
			case err := <-verified:
				return err
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		},
	})
}

// openBorrowed makes room for two frames, where the greatest capacity allows.
func openBorrowed(ctx context.Context, path string, size int) (framePipe, error) {
	l, err := (&shm.ListenConfig{Capacity: 1 << min(max(bits.Len(uint(size-1))+1, 10), 30)}).ListenMessages(path)
	if err != nil {
		return framePipe{}, err
	}
	defer l.Close()
	from, err := shm.DialMessages(ctx, path)
	if err != nil {
		return framePipe{}, err
	}
	to, err := l.Accept(ctx)
	if err != nil {
		return framePipe{}, errors.Join(err, from.Close())
	}
	return framePipe{
		send: func(ctx context.Context, use func([]byte)) error {
			slot, err := from.Borrow(ctx, size)
			if err != nil {
				return err
			}
			use(slot.Bytes())
			return slot.Send(size)
		},
		receive: func(ctx context.Context, use func([]byte)) error {
			message, err := to.Receive(ctx)
			if err != nil {
				return err
			}
			use(message.Bytes())
			return message.Release()
		},
		ends: [2]io.Closer{from, to},
	}, nil
}

func openSocket(ctx context.Context, path string, size int) (framePipe, error) {
	network := "unix"
	if runtime.GOOS == "windows" { // not every version has Unix sockets
		network, path = "tcp", "127.0.0.1:0"
	}
	l, err := net.Listen(network, path)
	if err != nil {
		return framePipe{}, err
	}
	defer l.Close()
	from, err := new(net.Dialer).DialContext(ctx, network, l.Addr().String())
	if err != nil {
		return framePipe{}, err
	}
	to, err := l.Accept()
	if err != nil {
		return framePipe{}, errors.Join(err, from.Close())
	}
	outbox, inbox := newBuffer(size), newBuffer(size)
	return framePipe{
		send: func(_ context.Context, use func([]byte)) error {
			use(outbox)
			_, err := from.Write(outbox)
			return err
		},
		receive: func(_ context.Context, use func([]byte)) error {
			_, err := io.ReadFull(to, inbox)
			if err == nil {
				use(inbox)
			}
			return err
		},
		ends: [2]io.Closer{from, to},
	}, nil
}
