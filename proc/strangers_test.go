package proc_test

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"regexp"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/weft/weft/internal/bootstrap"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/tcp"
)

// What docs/internals/formats.md says of the handshake.
const (
	helloBytes, proofBytes = 40, 32
	maxUnproved            = 512
	handshakeTime          = 10 * time.Second
)

// journal is a buffer that several goroutines may use.
type journal struct {
	mu   sync.Mutex
	text []byte
}

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.text = append(j.text, p...)
	return len(p), nil
}

func (j *journal) bytes() []byte {
	j.mu.Lock()
	defer j.mu.Unlock()
	return bytes.Clone(j.text)
}

func (j *journal) find(t *testing.T, pattern string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindSubmatch(j.bytes())
	if match == nil {
		t.Fatalf("nothing matches %s in %q", pattern, j.bytes())
	}
	return string(match[1])
}

// A wiretap relays one connection, and records it.
type wiretap struct {
	address     string
	said, heard journal
}

func tap(t *testing.T, to string) *wiretap {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	w, far := &wiretap{address: l.Addr().String()}, dialStranger(t, to, nil)
	var relays sync.WaitGroup
	t.Cleanup(func() { l.Close(); far.Close(); relays.Wait() })
	relays.Go(func() {
		if near, err := l.Accept(); err == nil {
			relays.Go(func() { _, _ = io.Copy(io.MultiWriter(&w.said, far), near); far.Close() })
			_, _ = io.Copy(io.MultiWriter(&w.heard, near), far)
			near.Close()
		}
	})
	return w
}

// handshake waits until the listener has given its proof, and returns the caller's part.
func (w *wiretap) handshake(t *testing.T) []byte {
	eventually(t, "the handshake to pass", func() bool { return len(w.heard.bytes()) >= helloBytes+proofBytes })
	return w.said.bytes()[:helloBytes+proofBytes]
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for ctx := deadline(t); !holds(); time.Sleep(time.Millisecond) {
		if ctx.Err() != nil {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func dialStranger(t *testing.T, address string, says []byte) net.Conn {
	t.Helper()
	c, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { c.Close() })
	_, err = c.Write(says)
	must(t, err)
	return c
}

// lastWords waits for the listener to hang up, and returns what it said.
func lastWords(t *testing.T, c net.Conn) []byte {
	t.Helper()
	must(t, c.SetDeadline(time.Now().Add(6*handshakeTime)))
	said, err := io.ReadAll(c)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("a stranger is never dropped")
	}
	return said
}

func footprint() (goroutines int, memory int64) {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return runtime.NumGoroutine(), int64(m.HeapAlloc + m.StackInuse)
}

// pester is every sort of stranger at one port, given a handshake that has passed
// there. It returns those that are still connected.
func pester(t *testing.T, address string, recorded []byte) []net.Conn {
	dialStranger(t, address, nil).Close()
	if said := lastWords(t, dialStranger(t, address, []byte("GET / HTTP/1.1\r\nHost: weft\r\n\r\n"))); len(said) > 0 {
		t.Errorf("an HTTP client is told %q", said)
	}
	if said := lastWords(t, dialStranger(t, address, recorded)); len(said) < helloBytes || !bytes.Equal(said[helloBytes:], make([]byte, proofBytes)) {
		t.Errorf("a replayed handshake is answered with % x", said)
	}
	otherJob := meeting{t: t, size: 2, root: address}
	otherJob.join(t.Context(), 1, proc.WithSecret("another job's")).fails("wrong WEFT_SECRET")

	// A third keep silent, a third stop before their proof, and a third inside a long TLS record.
	inTLS := append(bytes.Clone(recorded[:helloBytes]), "\x16\x03\x01\x40\x00"...)
	inTLS[8] = 1
	goroutines, memory := footprint()
	strangers := make([]net.Conn, 1000)
	for i := range strangers {
		strangers[i] = dialStranger(t, address, [][]byte{nil, recorded[:helloBytes], inTLS}[i%3])
	}
	displaced := len(strangers) - maxUnproved
	for _, c := range strangers[:displaced] {
		lastWords(t, c)
	}
	eventually(t, "the displaced to cost no goroutine", func() bool { return runtime.NumGoroutine() <= goroutines+maxUnproved+16 })
	goroutinesNow, memoryNow := footprint()
	t.Logf("%d strangers cost %d goroutines and %d KiB", len(strangers), goroutinesNow-goroutines, (memoryNow-memory)>>10)
	if memoryNow-memory > 32<<20 {
		t.Errorf("strangers cost %d bytes", memoryNow-memory)
	}
	return strangers[displaced:]
}

func TestStrangersCostLittleAndKeepNoRankOut(t *testing.T) {
	ctx, m := deadline(t), newMeeting(t, 4, proc.WithTransport("tcp"))
	var log journal
	ranks := []*attempt{m.join(ctx, 0, proc.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))}
	eventually(t, "rank 0 to listen", func() bool {
		c, err := tcp.Dial(ctx, m.root, tcp.Config{Secret: []byte(secret)})
		return err == nil && c.Close() == nil
	})
	root := tap(t, m.root)
	ranks = append(ranks, m.join(ctx, 1, proc.WithRoot(root.address)))
	strangers := pester(t, m.root, root.handshake(t))
	ranks = append(ranks, m.join(ctx, 2), m.join(ctx, 3))
	for _, a := range ranks {
		<-a.done
		must(t, a.err)
	}
	for _, c := range strangers {
		lastWords(t, c) // the meeting point has closed
		c.Close()
	}

	// Ranks 0 and 2 have no link yet, so rank 0 dials through the strangers.
	address := log.find(t, `peer=2 .*addresses=\[(127\.0\.0\.1:\d+)`)
	if _, err := tcp.Dial(ctx, address, tcp.Config{Secret: []byte(secret)}); !errors.Is(err, tcp.ErrSecret) {
		t.Errorf("with the secret but not the job's name, a caller gets %v", err)
	}
	name, err := base64.StdEncoding.DecodeString(root.heard.find(t, `"Job":"(.*?)"`))
	must(t, err)
	key := hmac.New(sha256.New, []byte(secret))
	key.Write(append(name, 2, 0, 0, 0))
	member := tap(t, address)
	c, err := tcp.Dial(ctx, member.address, tcp.Config{Secret: key.Sum(nil)})
	must(t, err)
	c.Close()
	strangers = pester(t, address, member.handshake(t))
	must(t, proc.WaitAll(ctx, proc.Issend[byte](ranks[0].job.World(), 2, 1, nil), proc.Irecv[byte](ranks[2].job.World(), 0, 1, nil)))
	if testjob.Long() {
		for _, c := range strangers {
			lastWords(t, c) // their time runs out
		}
	}
	formJob(t, ranks...)
}

func TestImpossibleRankInfoIsNamed(t *testing.T) {
	for _, info := range []map[string]any{
		{"PeerTimeout": -1}, {"PeerTimeout": 8}, {"Terms": map[string]int{"Credit": -1}},
	} {
		m := newMeeting(t, 2)
		first := m.join(t.Context(), 0)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		s, err := bootstrap.Join(ctx, bootstrap.Config{Root: m.root, Rank: 1, Size: 2, Secret: []byte(secret)})
		must(t, err)
		_, err = bootstrap.Exchange(ctx, s, info, false)
		s.Close()
		must(t, err)
		first.fails("rank 1", "no rank can have")
	}
}
