package shm_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"testing"

	"github.com/weft/weft/shm"
)

const frameBytes = 8 << 20

var messageServices = map[string]func(context.Context, *shm.MessageConn) error{
	"echo": func(ctx context.Context, c *shm.MessageConn) error {
		return receiveAll(ctx, c, func(message []byte) error { return send(ctx, c, message) })
	},
	"glance": func(ctx context.Context, c *shm.MessageConn) error { return receiveAll(ctx, c, glance) },
	"scan":   func(ctx context.Context, c *shm.MessageConn) error { return receiveAll(ctx, c, scan) },
	// hoard sends two messages and borrows a third slot. It releases only the first that it gets.
	"hoard": func(ctx context.Context, c *shm.MessageConn) error {
		err := errors.Join(send(ctx, c, []byte("first")), send(ctx, c, []byte("second")))
		_, errBorrow := c.Borrow(ctx, 100)
		for err = errors.Join(err, errBorrow, receiveOne(ctx, c, glance)); err == nil; {
			_, err = c.Receive(ctx)
		}
		return err
	},
}

func serveMessages(path, service string) {
	var lc shm.ListenConfig
	if service == "hoard" {
		lc.Capacity = 1 << 10 // since two default connections do not fit a container's /dev/shm
	}
	l, err := lc.ListenMessages(path)
	if err != nil {
		panic(err)
	}
	announce()
	for {
		c, err := l.Accept(context.Background())
		if err != nil {
			panic(err)
		}
		go func() {
			defer c.Close()
			_ = messageServices[service](context.Background(), c) // the client sees the connection close
		}()
	}
}

func (s *server) connectMessages(tb testing.TB) *shm.MessageConn {
	tb.Helper()
	c, err := shm.DialMessages(tb.Context(), s.path)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { c.Close() })
	return c
}

func send(ctx context.Context, c *shm.MessageConn, message []byte) error {
	slot, err := c.Borrow(ctx, len(message))
	if err != nil {
		return err
	}
	return slot.Send(copy(slot.Bytes(), message))
}

// receiveOne lends the next message to use.
func receiveOne(ctx context.Context, c *shm.MessageConn, use func([]byte) error) error {
	m, err := c.Receive(ctx)
	if err != nil {
		return err
	}
	return errors.Join(use(m.Bytes()), m.Release())
}

func receiveAll(ctx context.Context, c *shm.MessageConn, use func([]byte) error) (err error) {
	for err == nil {
		err = receiveOne(ctx, c, use)
	}
	return err
}

func readFrames(c net.Conn, use func([]byte) error) {
	for frame := make([]byte, frameBytes); ; {
		if _, err := io.ReadFull(c, frame); err != nil || use(frame) != nil {
			return
		}
	}
}

// paint writes every byte of a frame.
func paint(frame []byte, shade byte) {
	row := frame[:min(len(frame), 16<<10)]
	for n := copy(row, []byte{shade}); n < len(row); {
		n += copy(row[n:], row[:n])
	}
	for n := len(row); n < len(frame); {
		n += copy(frame[n:], row)
	}
}

var errTorn = errors.New("the frame is not of one shade")

// glance reads the ends of a frame, and scan all of it.
func glance(frame []byte) error {
	if frame[0] != frame[len(frame)-1] {
		return errTorn
	}
	return nil
}

func scan(frame []byte) error {
	if bytes.Count(frame, frame[:1]) != len(frame) {
		return errTorn
	}
	return nil
}

// BenchmarkFrames streams frames of 8 MiB to another process. The sender writes every byte,
// and the receiver glances at each frame or scans it.
func BenchmarkFrames(b *testing.B) {
	for _, service := range []string{"glance", "scan"} {
		run := func(b *testing.B, sendFrame func(shade byte) error) {
			b.SetBytes(frameBytes)
			for shade := byte(0); b.Loop(); shade++ {
				if err := sendFrame(shade); err != nil {
					b.Fatal(err)
				}
			}
		}
		b.Run(service+"/borrowed", func(b *testing.B) {
			c := startServer(b, "messages", service).connectMessages(b)
			run(b, func(shade byte) error {
				slot, err := c.Borrow(b.Context(), frameBytes)
				if err != nil {
					return err
				}
				paint(slot.Bytes(), shade)
				return slot.Send(frameBytes)
			})
		})
		b.Run(service+"/unix", func(b *testing.B) {
			c, frame := startServer(b, "unix", service).connect(b), make([]byte, frameBytes)
			run(b, func(shade byte) error {
				paint(frame, shade)
				_, err := c.Write(frame)
				return err
			})
		})
	}
}

func BenchmarkMessageRoundTrip(b *testing.B) {
	c, message := startServer(b, "messages", "echo").connectMessages(b), make([]byte, 64)
	b.ReportAllocs()
	for b.Loop() {
		if err := errors.Join(send(b.Context(), c, message), receiveOne(b.Context(), c, glance)); err != nil {
			b.Fatal(err)
		}
	}
}
