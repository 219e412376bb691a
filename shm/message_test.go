package shm_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/shm"
)

// A failer is a test of package testing, or of rapid.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// noWait has ended, so a call with it succeeds only if it need not wait.
var noWait = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// patient ends long after any wait that is not a lost wake-up.
func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func wantErr(t failer, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got the error %v, want %v", got, want)
	}
}

func wantErrWith(t failer, got error, text string) {
	t.Helper()
	if got == nil || !strings.Contains(got.Error(), text) {
		t.Fatalf("got the error %v, want one with %q", got, text)
	}
}

func listenForMessages(t *testing.T, capacity int) (l *shm.MessageListener, path string) {
	t.Helper()
	path = filepath.Join(testenv.TempDir(t), "s")
	l, err := (&shm.ListenConfig{Capacity: capacity}).ListenMessages(path)
	wantErr(t, err, nil)
	t.Cleanup(func() { l.Close() })
	return l, path
}

func connectMessages(t failer, l *shm.MessageListener, path string) (caller, called *shm.MessageConn) {
	t.Helper()
	caller, err := shm.DialMessages(context.Background(), path)
	wantErr(t, err, nil)
	called, err = l.Accept(context.Background())
	wantErr(t, err, nil)
	return caller, called
}

func messagePair(t *testing.T, capacity int) (caller, called *shm.MessageConn) {
	t.Helper()
	l, path := listenForMessages(t, capacity)
	caller, called = connectMessages(t, l, path)
	t.Cleanup(func() { caller.Close(); called.Close() })
	return caller, called
}

func borrow(t *testing.T, c *shm.MessageConn, n int) shm.Slot {
	t.Helper()
	slot, err := c.Borrow(noWait, n)
	wantErr(t, err, nil)
	t.Cleanup(func() { _ = slot.Release() })
	return slot
}

func receive(t *testing.T, c *shm.MessageConn, want string) shm.Message {
	t.Helper()
	m, err := c.Receive(patient(t))
	wantErr(t, err, nil)
	t.Cleanup(func() { _ = m.Release() })
	if string(m.Bytes()) != want {
		t.Fatalf("received %.40q, want %.40q", m.Bytes(), want)
	}
	return m
}

// asleep starts a call that must wait, and gives it time to go to sleep.
func asleep(t *testing.T, call func() error) <-chan error {
	t.Helper()
	result := make(chan error, 1)
	go func() { result <- call() }()
	select {
	case err := <-result:
		t.Fatalf("a call that should wait returned %v", err)
	case <-time.After(10 * time.Millisecond):
	}
	return result
}

func borrowAsleep(ctx context.Context, t *testing.T, c *shm.MessageConn, n int) <-chan error {
	t.Helper()
	return asleep(t, func() error {
		slot, err := c.Borrow(ctx, n)
		if err != nil {
			return err
		}
		return slot.Release()
	})
}

func receiveAsleep(ctx context.Context, t *testing.T, c *shm.MessageConn) <-chan error {
	t.Helper()
	return asleep(t, func() error { return receiveOne(ctx, c, func([]byte) error { return nil }) })
}

// prompt returns a call's result, which must not have come from the end of a patient context.
func prompt(t *testing.T, result <-chan error) error {
	t.Helper()
	select {
	case err := <-result:
		return err
	case <-time.After(20 * time.Second):
		t.Fatal("a waiting call was not woken")
		return nil
	}
}

func TestMessagesOfEveryLengthCrossToAnotherProcessAndBack(t *testing.T) {
	c := startServer(t, "messages", "echo").connectMessages(t)
	for _, n := range []int{0, 1, 63, 64, 65, 8_000_000, frameBytes, c.Capacity(), 0} {
		want := bytes.Repeat(fmt.Append(nil, n, ","), n/2+1)[:n]
		slot, err := c.Borrow(patient(t), c.Capacity())
		wantErr(t, err, nil)
		wantErr(t, slot.Send(copy(slot.Bytes(), want)), nil)
		wantErr(t, receive(t, c, string(want)).Release(), nil)
	}
}

func TestAMessageIsTheSendersOwnMemory(t *testing.T) {
	a, b := messagePair(t, 1<<10)
	slot := borrow(t, a, 4)
	stale := slot.Bytes()
	wantErr(t, slot.Send(copy(stale, "lamp")), nil)
	copy(receive(t, b, "lamp").Bytes(), "damp")
	if string(stale) != "damp" {
		t.Errorf("the sender's memory holds %q", stale)
	}
}

func TestAKilledProcessLeavesItsMessagesAndThenAnError(t *testing.T) {
	const died = "ended without closing"
	s := startServer(t, "messages", "hoard")
	unread, drained := s.connectMessages(t), s.connectMessages(t)
	first := receive(t, unread, "first")
	// The server releases its first message only after it has sent both of its own.
	for _, c := range []*shm.MessageConn{unread, drained} {
		wantErr(t, send(noWait, c, []byte{1}), nil)
		all, err := c.Borrow(patient(t), c.Capacity())
		wantErr(t, err, nil)
		wantErr(t, all.Send(c.Capacity()-64), nil)
	}
	receive(t, drained, "first")
	receive(t, drained, "second")
	unsent := borrow(t, drained, 64)
	ctx := patient(t)
	waiting := []<-chan error{borrowAsleep(ctx, t, unread, 65), borrowAsleep(ctx, t, drained, 1), receiveAsleep(ctx, t, drained)}

	wantErr(t, s.Process.Kill(), nil)
	_ = s.Wait()
	for _, result := range waiting {
		wantErrWith(t, prompt(t, result), died)
	}
	paint(unsent.Bytes(), 1)
	wantErrWith(t, unsent.Send(1), died)
	if string(first.Bytes()) != "first" {
		t.Errorf("a held message has become %q", first.Bytes())
	}
	wantErr(t, first.Release(), nil)
	receive(t, unread, "second")
	_, err := unread.Receive(ctx)
	wantErrWith(t, err, died)
}

func TestWhatWasSentBeforeCloseArrivesAndThenEOF(t *testing.T) {
	a, b := messagePair(t, 1<<10)
	late := borrow(t, b, 1)
	wantErr(t, errors.Join(send(noWait, a, []byte("one")), send(noWait, a, nil), a.Close()), nil)
	wantErrWith(t, late.Send(1), "other end has closed")
	wantErrWith(t, send(noWait, b, nil), "other end has closed")
	wantErr(t, receive(t, b, "one").Release(), nil)
	receive(t, b, "")
	for range 2 {
		if _, err := b.Receive(patient(t)); err != io.EOF { //nolint:errorlint // callers may compare it
			t.Fatalf("got %v, want io.EOF itself", err)
		}
	}
}

func TestCloseWakesTheCallsOfBothEnds(t *testing.T) {
	a, b := messagePair(t, 1<<10)
	ctx := patient(t)
	borrow(t, a, 1<<10)
	borrow(t, b, 1<<10)
	own := []<-chan error{borrowAsleep(ctx, t, a, 1), borrowAsleep(ctx, t, a, 1), receiveAsleep(ctx, t, a), receiveAsleep(ctx, t, a)}
	borrowing, receiving := borrowAsleep(ctx, t, b, 1), receiveAsleep(ctx, t, b)
	wantErr(t, a.Close(), nil)
	for _, result := range own {
		wantErr(t, prompt(t, result), net.ErrClosed)
	}
	wantErrWith(t, prompt(t, borrowing), "other end has closed")
	wantErr(t, prompt(t, receiving), io.EOF)
}

func TestHeldBytesOutlastClose(t *testing.T) {
	a, b := messagePair(t, 1<<10)
	wantErr(t, send(noWait, b, []byte("kept")), nil)
	m, sent, released := receive(t, a, "kept"), borrow(t, a, 100), borrow(t, a, 100)
	wantErr(t, errors.Join(a.Close(), b.Close()), nil)

	paint(sent.Bytes(), 1)
	wantErr(t, sent.Send(100), net.ErrClosed)
	paint(released.Bytes(), 2)
	wantErr(t, released.Release(), nil)
	if string(m.Bytes()) != "kept" {
		t.Errorf("the message has become %q", m.Bytes())
	}
	wantErr(t, m.Release(), nil)

	// The memory has gone by now.
	wantErrWith(t, m.Release(), "not held")
	wantErrWith(t, sent.Send(0), "not held")
	wantErr(t, send(noWait, a, nil), net.ErrClosed)
	wantErr(t, receiveAll(noWait, a, glance), net.ErrClosed)
	wantErr(t, a.Close(), net.ErrClosed)
}

func TestABorrowIsWokenByEveryWayOfFreeingRoom(t *testing.T) {
	for name, free := range map[string]func(*testing.T, shm.Slot, *shm.MessageConn){
		"released unsent": func(t *testing.T, s shm.Slot, _ *shm.MessageConn) { wantErr(t, s.Release(), nil) },
		"shortened":       func(t *testing.T, s shm.Slot, _ *shm.MessageConn) { wantErr(t, s.Send(1), nil) },
		"sent wrongly":    func(t *testing.T, s shm.Slot, _ *shm.MessageConn) { wantErrWith(t, s.Send(-1), "-1 bytes") },
		"received": func(t *testing.T, s shm.Slot, peer *shm.MessageConn) {
			wantErr(t, errors.Join(s.Send(1<<10), receiveOne(noWait, peer, scan)), nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := messagePair(t, 1<<10)
			all := borrow(t, a, 1<<10)
			waiting := borrowAsleep(patient(t), t, a, 900)
			free(t, all, b)
			wantErr(t, prompt(t, waiting), nil)
		})
	}
}

func TestACallThatGivesUpLosesNothingAndHoldsUpNoOther(t *testing.T) {
	a, b := messagePair(t, 1<<10)
	borrow(t, a, 512)
	first, cancelFirst := context.WithCancel(t.Context())
	second, cancelSecond := context.WithCancel(t.Context())
	borrows := []<-chan error{borrowAsleep(first, t, a, 513), borrowAsleep(second, t, a, 513)}
	// A short slot would fit, but once a long one waits it does not overtake that.
	for ctx := patient(t); ; time.Sleep(time.Millisecond) {
		slot, err := a.Borrow(noWait, 1)
		if err != nil {
			break
		}
		wantErr(t, errors.Join(slot.Release(), ctx.Err()), nil)
	}
	borrows = append(borrows, borrowAsleep(patient(t), t, a, 1))
	receives := []<-chan error{receiveAsleep(first, t, b), receiveAsleep(second, t, b), receiveAsleep(patient(t), t, b)}
	cancelSecond()
	wantErr(t, prompt(t, borrows[1]), context.Canceled)
	wantErr(t, prompt(t, receives[1]), context.Canceled)
	cancelFirst()
	wantErr(t, prompt(t, borrows[0]), context.Canceled)
	wantErr(t, prompt(t, receives[0]), context.Canceled)
	wantErr(t, prompt(t, borrows[2]), nil)
	wantErr(t, send(noWait, a, nil), nil)
	wantErr(t, prompt(t, receives[2]), nil)
}

func TestLengthsOutOfRangeAreErrors(t *testing.T) {
	a, _ := messagePair(t, 1<<10)
	for _, n := range []int{-1, 1<<10 + 1, int(^uint(0) >> 1)} {
		_, err := a.Borrow(patient(t), n)
		wantErrWith(t, err, "the capacity is 1024")
	}
	wantErrWith(t, borrow(t, a, 1000).Send(1001), "from a slot of 1000")
	borrow(t, a, 1<<10)
	_, err := (&shm.ListenConfig{Capacity: 8_000_000}).ListenMessages(filepath.Join(testenv.TempDir(t), "s"))
	wantErrWith(t, err, "power of two")
}

func TestNilAndZeroConnectionsAndListenersAreClosed(t *testing.T) {
	var failures []error
	for _, c := range []*shm.MessageConn{nil, {}} {
		_, borrowing := c.Borrow(t.Context(), c.Capacity())
		_, receiving := c.Receive(t.Context())
		failures = append(failures, borrowing, receiving, c.Close())
	}
	for _, l := range []*shm.MessageListener{nil, {}} {
		_, accepting := l.Accept(t.Context())
		failures = append(failures, accepting, l.Close())
	}
	for i, err := range failures {
		if !errors.Is(err, net.ErrClosed) {
			t.Errorf("call %d gave %v", i, err)
		}
	}
}

func TestZeroSlotsAndMessagesHoldNothing(t *testing.T) {
	var slot shm.Slot
	var m shm.Message
	for _, err := range []error{slot.Send(0), slot.Release(), m.Release()} {
		wantErrWith(t, err, "not held")
	}
	if slot.Bytes() != nil || m.Bytes() != nil {
		t.Error("they have bytes")
	}
}

func TestAThousandAndTwentyFourSlotsCanBeOutAtOnce(t *testing.T) {
	a, b := messagePair(t, 1<<20)
	for range 3 { // so that the rings of records are full at every place
		var held []shm.Message
		for range 1024 {
			wantErr(t, send(noWait, a, nil), nil)
		}
		wantErr(t, send(noWait, a, nil), context.Canceled)
		for range 1024 {
			m, err := b.Receive(noWait)
			wantErr(t, err, nil)
			held = append(held, m)
		}
		for _, m := range held {
			wantErr(t, m.Release(), nil)
		}
		wantErr(t, errors.Join(send(noWait, a, []byte{1}), receiveOne(noWait, b, scan)), nil)
	}
}

func TestManyGoroutinesShareBothEnds(t *testing.T) {
	const senders, each = 4, 2000
	a, b := messagePair(t, 1<<10)
	ctx := patient(t)
	var sending, receiving sync.WaitGroup
	var got [senders * each]int
	for sender := range senders {
		sending.Go(func() {
			for i := sender * each; i < (sender+1)*each; i++ {
				message := binary.LittleEndian.AppendUint16(nil, uint16(i))
				if err := send(ctx, a, append(message, bytes.Repeat([]byte{byte(i)}, 1+i%600)...)); err != nil {
					t.Error(err)
					return
				}
			}
		})
		receiving.Go(func() {
			err := receiveAll(ctx, b, func(message []byte) error {
				got[binary.LittleEndian.Uint16(message)]++
				return scan(message[2:])
			})
			if !errors.Is(err, io.EOF) {
				t.Error(err)
			}
		})
	}
	sending.Wait()
	a.Close()
	receiving.Wait()
	for i, times := range got {
		if times != 1 {
			t.Fatalf("message %d came %d times", i, times)
		}
	}
}

func TestCloseInTheMidstOfCallsDeliversExactlyWhatWasSent(t *testing.T) {
	l, path := listenForMessages(t, 1<<10)
	ctx := patient(t)
	for round := range 100 {
		a, b := connectMessages(t, l, path)
		var running sync.WaitGroup
		sent, received := 0, 0
		running.Go(func() {
			for send(ctx, a, []byte{1}) == nil {
				sent++
			}
		})
		running.Go(func() { _ = receiveAll(ctx, a, scan) })
		err := receiveAll(ctx, b, func(message []byte) error {
			if received == round {
				running.Go(func() { a.Close() })
			}
			received++
			_ = send(noWait, b, message) // keeps a's receiver busy
			return nil
		})
		running.Wait()
		b.Close()
		if !errors.Is(err, io.EOF) || sent != received {
			t.Fatalf("%d were sent and %d received, and then %v", sent, received, err)
		}
	}
}

func TestPassingAMessageAllocatesNothing(t *testing.T) {
	a, b := messagePair(t, 1<<10)
	message := []byte{1}
	if n := testing.AllocsPerRun(100, func() {
		wantErr(t, errors.Join(send(noWait, a, message), receiveOne(noWait, b, glance)), nil)
	}); n > 0 {
		t.Errorf("it allocates %v times", n)
	}
}

func TestACallerOfTheWrongKindIsToldTheRightOne(t *testing.T) {
	_, path := listenForMessages(t, 1<<10)
	_, err := shm.Dial(patient(t), path)
	wantErrWith(t, err, "messages, for DialMessages")
	l := listenAt(t, shm.ListenConfig{}, filepath.Join(testenv.TempDir(t), "s"))
	_, err = shm.DialMessages(patient(t), l.Addr().String())
	wantErrWith(t, err, "a stream, for Dial")
}

func TestAcceptEndsWithItsContextOrTheListenerAndConnectionsGoOn(t *testing.T) {
	l, path := listenForMessages(t, 1<<10)
	_, err := l.Accept(noWait)
	wantErr(t, err, context.Canceled)
	a, b := connectMessages(t, l, path)
	defer a.Close()
	defer b.Close()
	accepting := asleep(t, func() error {
		_, err := l.Accept(patient(t))
		return err
	})
	wantErr(t, l.Close(), nil)
	wantErr(t, prompt(t, accepting), net.ErrClosed)
	_, err = os.Lstat(path)
	wantErr(t, err, os.ErrNotExist)
	wantErr(t, errors.Join(send(noWait, a, []byte{1}), receiveOne(noWait, b, scan)), nil)
}
