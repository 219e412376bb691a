package proc_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

const (
	// moment is how long a test gives something that must not happen. A slow
	// machine can make it miss a fault, but never report a false one.
	moment = 5 * time.Millisecond

	// promptly bounds what must not wait for a time-out or a peer.
	promptly = 10 * time.Second

	// markTag is the tag of the empty message that [end.mark] sends.
	markTag = 9999

	// untouched fills memory that nothing may write.
	untouched = 0xEE
)

// noise has a prime length, so that a payload has no period that a fragment or
// a ring could share.
var noise = func() []byte {
	b := make([]byte, 65537)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

// payload returns bytes that any rank can make again from id and size.
func payload(id, size int) []byte {
	b := make([]byte, size)
	for n := copy(b, noise[id%len(noise)*251%len(noise):]); n < size; {
		n += copy(b[n:], noise)
	}
	return b
}

func blank(size int) []byte { return bytes.Repeat([]byte{untouched}, size) }

// short is the largest size that every transport sends eagerly.
func short(c testjob.Config) int { return min(c.Limits().EagerBytes, 16<<10) }

// long is a size that needs a rendezvous and several fragments.
func long(c testjob.Config) int { return 3*c.Limits().EagerBytes + 905 }

// huge is a size that no ring holds.
func huge(c testjob.Config) int {
	if c.Shrunk {
		return 16*c.Limits().RingBytes + 3
	}
	return 5<<20 + 3
}

// sizes returns one size for each protocol.
func sizes(c testjob.Config) []int { return []int{0, 8, short(c), long(c)} }

// An end is a rank as it deals with one peer, which may be itself.
type end struct {
	*testjob.Rank
	peer int
}

func with(r *testjob.Rank, peer int) end { return end{r, peer} }

// twoRanks runs first as rank 0 and second as rank 1, in every kind of job.
func twoRanks(t *testing.T, first, second func(end), opts ...proc.Option) {
	t.Helper()
	testjob.Run(t, 2, roles(first, second), opts...)
}

func roles(first, second func(end)) func(*testjob.Rank) {
	return func(r *testjob.Rank) { []func(end){first, second}[r.ID](with(r, 1-r.ID)) }
}

// oneWay is twoRanks for messages that all go from sender to receiver. It also
// runs the two as goroutines of one rank that sends to itself.
func oneWay(t *testing.T, sender, receiver func(end), opts ...proc.Option) {
	t.Helper()
	alone(t, func(e end) {
		e.Together(2, func(i int) { []func(end){sender, receiver}[i](e) })
	}, opts...)
	twoRanks(t, sender, receiver, opts...)
}

// alone runs fn as a job of one rank.
func alone(t *testing.T, fn func(end), opts ...proc.Option) {
	t.Helper()
	for name, shrunk := range map[string]bool{"self": false, "self-shrunk": true} {
		t.Run(name, func(t *testing.T) {
			c := testjob.Config{Path: testjob.Shm, Shrunk: shrunk}
			c.Run(t, 1, func(r *testjob.Rank) { fn(with(r, 0)) }, opts...)
		})
	}
}

// together runs subtests at the same time, whatever -parallel says. It is for
// tests that mostly sleep.
func together(t *testing.T, subtests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, fn := range subtests {
		running.Go(func() { t.Run(name, fn) })
	}
	running.Wait()
}

// bothTransports runs fn over shared memory and over TCP, [together].
func bothTransports(t *testing.T, fn func(*testing.T, testjob.Config)) {
	together(t, map[string]func(*testing.T){
		"shm": func(t *testing.T) { fn(t, testjob.Config{Path: testjob.Shm}) },
		"tcp": func(t *testing.T) { fn(t, testjob.Config{Path: testjob.TCP}) },
	})
}

func (e end) send(tag int, data []byte) { e.Must(proc.Send(e.Ctx, e.World, e.peer, tag, data)) }

func (e end) isend(tag int, data []byte) *proc.Request {
	return proc.Isend(e.World, e.peer, tag, data)
}

func (e end) irecv(tag int, buf []byte) *proc.Request {
	return proc.Irecv(e.World, e.peer, tag, buf)
}

func (e end) wait(reqs ...*proc.Request) { e.Must(proc.WaitAll(e.Ctx, reqs...)) }

// expect receives a message from the peer and checks all of it.
func (e end) expect(tag int, want []byte) { e.expectBy(e.peer, tag, tag, want) }

// expectBy is expect for a receive that asks for src and askTag.
func (e end) expectBy(src, askTag, tag int, want []byte) {
	buf := make([]byte, len(want))
	status, err := proc.Recv(e.Ctx, e.World, src, askTag, buf)
	e.Must(err)
	e.got(status, buf, tag, want)
}

// finish waits for a receive into buf and checks all of it.
func (e end) finish(req *proc.Request, buf []byte, tag int, want []byte) {
	status, err := req.Wait(e.Ctx)
	e.Must(err)
	e.got(status, buf, tag, want)
}

func (e end) got(status proc.Status, buf []byte, tag int, want []byte) {
	equal(e.Rank, status, proc.Status{Source: e.peer, Tag: tag, Count: len(want), Bytes: int64(len(want))})
	e.same(buf[:len(want)], want)
}

// mark sends the message that [end.awaitMark] waits for. A pair of ranks has
// one stream, so by then everything sent before it has arrived.
func (e end) mark()      { e.send(markTag, nil) }
func (e end) awaitMark() { e.expect(markTag, nil) }

func (e end) same(got, want []byte) {
	if bytes.Equal(got, want) {
		return
	}
	i := 0
	for i < min(len(got), len(want)) && got[i] == want[i] {
		i++
	}
	e.Fatalf("got %d bytes, want %d; they differ from byte %d", len(got), len(want), i)
}

func (e end) pending(reqs ...*proc.Request) {
	for i, req := range reqs {
		if status, done, err := req.Test(); done || err != nil {
			e.Fatalf("request %d is not pending: %+v, %v", i, status, err)
		}
	}
}

// nothingWaits checks that no message could be received from the peer.
func (e end) nothingWaits() {
	status, found, err := e.World.Iprobe(e.peer, proc.AnyTag)
	e.Must(err)
	if found {
		e.Fatalf("a stray message waits: %+v", status)
	}
}

// within returns a context that ends after d.
func (e end) within(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(e.Ctx, d)
	context.AfterFunc(ctx, cancel)
	return ctx
}

func (e end) leave() { e.Must(e.Job.Close(e.Ctx)) }
func (e end) die()   { _ = e.Job.Close(testjob.Ended()) } // its error says only that ctx has ended

// died checks that err reports the death of the peer.
func (e end) died(err error) { e.lost(err, false) }

// left checks that err reports that the peer has left.
func (e end) left(err error) { e.lost(err, true) }

func (e end) lost(err error, left bool) {
	peer, ok := errors.AsType[*proc.PeerError](err)
	if !ok || peer.Rank != e.peer || errors.Is(err, proc.ErrLeft) != left {
		e.Fatalf("got error %q, want a PeerError for rank %d with ErrLeft %t", fmt.Sprint(err), e.peer, left)
	}
	e.Must(mentions(err, fmt.Sprint("rank ", e.peer)))
}

func equal[T comparable](r *testjob.Rank, got, want T) {
	if got != want {
		r.Fatalf("got %+v, want %+v", got, want)
	}
}

// mentions returns nil if the text of err holds all the words.
func mentions(err error, words ...string) error {
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			return fmt.Errorf("got error %q, want one that mentions %q", fmt.Sprint(err), word)
		}
	}
	return nil
}

// errOf returns the error of a call that also gives a status.
func errOf[T any](_ T, err error) error { return err }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A call is one way to start a transfer and wait for it.
type call struct {
	name string
	do   func(ctx context.Context, w *proc.Comm, rank, tag int) error
}

// sendCalls returns every way to send buf.
func sendCalls[T any](buf []T) []call {
	return []call{
		{"Send", func(ctx context.Context, w *proc.Comm, dst, tag int) error {
			return proc.Send(ctx, w, dst, tag, buf)
		}},
		{"Ssend", func(ctx context.Context, w *proc.Comm, dst, tag int) error {
			return proc.Ssend(ctx, w, dst, tag, buf)
		}},
		{"Isend", func(ctx context.Context, w *proc.Comm, dst, tag int) error {
			return errOf(proc.Isend(w, dst, tag, buf).Wait(ctx))
		}},
		{"Issend", func(ctx context.Context, w *proc.Comm, dst, tag int) error {
			return errOf(proc.Issend(w, dst, tag, buf).Wait(ctx))
		}},
		{"Sendrecv", func(ctx context.Context, w *proc.Comm, dst, tag int) error {
			return errOf(proc.Sendrecv(ctx, w, dst, tag, buf, proc.Null, 0, nil))
		}},
	}
}

// recvCalls returns every way to receive elements of T.
func recvCalls[T any]() []call {
	return []call{
		{"Recv", func(ctx context.Context, w *proc.Comm, src, tag int) error {
			return errOf(proc.Recv(ctx, w, src, tag, make([]T, 8)))
		}},
		{"Irecv", func(ctx context.Context, w *proc.Comm, src, tag int) error {
			return errOf(proc.Irecv(w, src, tag, make([]T, 8)).Wait(ctx))
		}},
		{"RecvAlloc", func(ctx context.Context, w *proc.Comm, src, tag int) error {
			_, _, err := proc.RecvAlloc[T](ctx, w, src, tag)
			return err
		}},
		{"Sendrecv", func(ctx context.Context, w *proc.Comm, src, tag int) error {
			return errOf(proc.Sendrecv(ctx, w, proc.Null, 0, nil, src, tag, make([]T, 8)))
		}},
	}
}

var (
	probeCall = call{"Probe", func(ctx context.Context, w *proc.Comm, src, tag int) error {
		return errOf(w.Probe(ctx, src, tag))
	}}
	iprobeCall = call{"Iprobe", func(_ context.Context, w *proc.Comm, src, tag int) error {
		_, _, err := w.Iprobe(src, tag)
		return err
	}}
)

// waitingCalls returns every call that waits for a message.
func waitingCalls() []call { return append(recvCalls[byte](), probeCall) }

// allCalls returns every call that names a peer.
func allCalls(data []byte) []call {
	return append(append(sendCalls(data), waitingCalls()...), iprobeCall)
}

// deadline returns a context that turns a hang into a failure.
func deadline(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}
