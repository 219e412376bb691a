package faultnet_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"runtime/debug"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weft/weft/internal/bootstrap/network"
	"github.com/weft/weft/internal/transport/faultnet"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	patience = 30 * time.Second
	moment   = 30 * time.Millisecond // for what must not happen
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newNetwork(t *testing.T) *faultnet.Network {
	n := faultnet.New()
	t.Cleanup(n.Close)
	return n
}

func listen(t *testing.T) *net.TCPListener {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	t.Cleanup(func() { l.Close() })
	must(t, l.SetDeadline(time.Now().Add(patience)))
	return l
}

// connect returns the two ends of a connection that has carried a greeting.
func connect(t *testing.T, n *faultnet.Network, rank, peer int) (caller, callee *net.TCPConn) {
	t.Helper()
	l := listen(t)
	defer l.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	via, err := n.Detour(rank)(ctx, peer, l.Addr().String())
	must(t, err)
	c, err := net.Dial("tcp", via)
	must(t, err)
	caller = c.(*net.TCPConn)
	callee, err = l.AcceptTCP()
	must(t, err)
	t.Cleanup(func() {
		caller.Close()
		callee.Close()
	})
	passes(t, caller, callee, "hello")
	return caller, callee
}

// eachDialler gives fn the ends of ranks 0 and 1, with either as the one that dialled.
func eachDialler(t *testing.T, fn func(t *testing.T, n *faultnet.Network, zero, one *net.TCPConn)) {
	t.Run("0 dials", func(t *testing.T) {
		n := newNetwork(t)
		zero, one := connect(t, n, 0, 1)
		fn(t, n, zero, one)
	})
	t.Run("1 dials", func(t *testing.T) {
		n := newNetwork(t)
		one, zero := connect(t, n, 1, 0)
		fn(t, n, zero, one)
	})
}

func send(t *testing.T, c net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(c, text)
	must(t, err)
}

func expect(t *testing.T, c net.Conn, text string) {
	t.Helper()
	must(t, c.SetReadDeadline(time.Now().Add(patience)))
	got := make([]byte, len(text))
	if size, err := io.ReadFull(c, got); err != nil || string(got) != text {
		t.Fatalf("got %d bytes, %.20q (%v), want %d, %.20q", size, got, err, len(text), text)
	}
}

func passes(t *testing.T, from, to net.Conn, text string) {
	t.Helper()
	send(t, from, text)
	expect(t, to, text)
}

// next says what a read finds within d.
func next(c net.Conn, d time.Duration) string {
	_ = c.SetReadDeadline(time.Now().Add(d)) // the read fails if this does
	switch _, err := c.Read(make([]byte, 1)); {
	case err == nil:
		return "bytes"
	case errors.Is(err, io.EOF):
		return "a close"
	case errors.Is(err, os.ErrDeadlineExceeded):
		return "nothing"
	}
	return "a reset"
}

func finds(t *testing.T, c net.Conn, want string) {
	t.Helper()
	d := patience
	if want == "nothing" {
		d = moment
	}
	if got := next(c, d); got != want {
		t.Fatalf("a read found %s, want %s", got, want)
	}
}

func random(size int) []byte {
	b := make([]byte, size)
	rand.Read(b)
	return b
}

func TestHalfCloseFollowsTheBytesAndLeavesTheOtherDirectionOpen(t *testing.T) {
	eachDialler(t, func(t *testing.T, _ *faultnet.Network, zero, one *net.TCPConn) {
		send(t, zero, "last")
		must(t, zero.CloseWrite())
		expect(t, one, "last")
		finds(t, one, "a close")
		passes(t, one, zero, "reply")
		must(t, one.Close())
		finds(t, zero, "a close")
	})
}

func TestWritingToAClosedEndLosesNoneOfItsBytesAndThenFails(t *testing.T) {
	eachDialler(t, func(t *testing.T, n *faultnet.Network, zero, one *net.TCPConn) {
		n.Freeze(0, 1)
		send(t, zero, "last")
		must(t, zero.Close())
		for range 3 {
			send(t, one, "beat")
			finds(t, one, "nothing")
		}
		n.Heal(0, 1)
		expect(t, one, "last")
		for began := time.Now(); time.Since(began) < patience; time.Sleep(time.Millisecond) {
			if _, err := io.WriteString(one, "beat"); err != nil {
				return
			}
		}
		t.Error("writes still succeed")
	})
}

func TestResetByAnEndReachesTheOther(t *testing.T) {
	eachDialler(t, func(t *testing.T, _ *faultnet.Network, zero, one *net.TCPConn) {
		must(t, zero.SetLinger(0))
		must(t, zero.Close())
		finds(t, one, "a reset")
	})
}

func TestResetLosesHeldBytesAndSparesOtherPairsAndNewDials(t *testing.T) {
	eachDialler(t, func(t *testing.T, n *faultnet.Network, zero, one *net.TCPConn) {
		other, two := connect(t, n, 0, 2)
		n.Freeze(0, 1)
		send(t, zero, "lost")
		n.Reset(0, 1)
		n.Heal(0, 1)
		finds(t, zero, "a reset")
		finds(t, one, "a reset")
		passes(t, other, two, "spared")
		connect(t, n, 0, 1)
	})
}

func TestFreezeHoldsOneDirectionAndItsCloseUntilHealed(t *testing.T) {
	eachDialler(t, func(t *testing.T, n *faultnet.Network, zero, one *net.TCPConn) {
		n.Freeze(0, 1)
		send(t, zero, "held")
		must(t, zero.CloseWrite())
		passes(t, one, zero, "free")
		finds(t, one, "nothing")
		n.HealAll()
		expect(t, one, "held")
		finds(t, one, "a close")
	})
}

func TestHeldBytesPushBackOnTheSenderAndNoneIsLost(t *testing.T) {
	for name, hold := range map[string]func(*faultnet.Network){
		"frozen":  func(n *faultnet.Network) { n.Freeze(0, 1) },
		"delayed": func(n *faultnet.Network) { n.Delay(0, 1, time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			n := newNetwork(t)
			zero, one := connect(t, n, 0, 1)
			hold(n)
			block, sent := random(1<<20), 0
			for stalled := false; !stalled; {
				must(t, zero.SetWriteDeadline(time.Now().Add(3*moment)))
				size, err := zero.Write(block)
				sent, stalled = sent+size, err != nil
				if sent > 128<<20 {
					t.Fatalf("the relay has taken %d bytes", sent)
				}
			}
			n.Heal(0, 1)
			expect(t, one, string(bytes.Repeat(block, sent/len(block)+1)[:sent]))
		})
	}
}

func TestFreezeLongHoldsOnlyTheConnectionThatSentALongChunk(t *testing.T) {
	eachDialler(t, func(t *testing.T, n *faultnet.Network, zero, one *net.TCPConn) {
		n.FreezeLong(0, 1, 100)
		long := string(random(101))
		passes(t, zero, one, long[:100])
		passes(t, one, zero, long)
		send(t, zero, long)
		finds(t, one, "nothing")
		send(t, zero, "behind")
		connect(t, n, 0, 1)
		finds(t, one, "nothing")
		n.Heal(0, 1)
		expect(t, one, long+"behind")
	})
}

func TestDelayedBytesComeNoSoonerAndInOneDirectionOnly(t *testing.T) {
	eachDialler(t, func(t *testing.T, n *faultnet.Network, zero, one *net.TCPConn) {
		n.Delay(0, 1, time.Hour)
		passes(t, one, zero, "prompt")
		n.Delay(0, 1, moment)
		began := time.Now()
		passes(t, zero, one, "late")
		if took := time.Since(began); took < moment {
			t.Errorf("they came after %v", took)
		}
	})
}

func TestRefusalIsPassedOnButNotAcrossAFreeze(t *testing.T) {
	n, l := newNetwork(t), listen(t)
	l.Close()
	for _, from := range []int{0, 1} {
		n.Freeze(from, 1-from)
		ctx, cancel := context.WithTimeout(t.Context(), moment)
		_, err := n.Detour(0)(ctx, 1, l.Addr().String())
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("frozen from rank %d, a dial gave %v", from, err)
		}
		time.AfterFunc(moment, n.HealAll)
		if _, err := n.Detour(0)(t.Context(), 1, l.Addr().String()); !(network.DialErrors{err}).MeanAbsence() {
			t.Errorf("healed, a dial gave %v, want a refusal", err)
		}
	}
}

func TestAbandonedDialReleasesThePeer(t *testing.T) {
	n, l := newNetwork(t), listen(t)
	ctx, cancel := context.WithCancel(t.Context())
	_, err := n.Detour(0)(ctx, 1, l.Addr().String())
	cancel()
	must(t, err)
	if callee, err := l.Accept(); err == nil { // some systems forget a connection that is reset first
		defer callee.Close()
		finds(t, callee, "a reset")
	}
}

func TestCloseLeavesNoGoroutineOrDescriptor(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a finalizer would hide a leak
	l := listen(t)
	before, _ := os.ReadDir("/proc/self/fd") // empty on other systems
	n := faultnet.New()
	zero, one := connect(t, n, 0, 1)
	_, err := n.Detour(0)(context.Background(), 2, l.Addr().String())
	must(t, err)
	n.Freeze(0, 1)
	send(t, zero, "held")
	dialled := make(chan error)
	go func() {
		_, err := n.Detour(0)(context.Background(), 1, l.Addr().String())
		dialled <- err
	}()
	finds(t, one, "nothing")

	n.Close()
	if <-dialled == nil {
		t.Error("a dial outlived the network")
	}
	finds(t, one, "a reset")
	zero.Close()
	one.Close()
	goleak.VerifyNone(t)
	if after, _ := os.ReadDir("/proc/self/fd"); len(after) > len(before) {
		t.Errorf("%d descriptors are open, and %d were before", len(after), len(before))
	}
}
