package launch

import (
	"bufio"
	"encoding/gob"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// defaultBeat is how often each end of a link shows that it is alive. A
	// network that fails silently would otherwise leave ranks running for hours.
	defaultBeat = 5 * time.Second

	// silentBeats is how many beats may pass unheard before a link counts as lost.
	silentBeats = 12

	// pieceBytes is the most that one message carries of an input or a program.
	pieceBytes = 64 << 10
)

// A link is one end of the connection between the launcher and an agent. Any
// goroutine may send, and never waits to; one at a time receives.
type link struct {
	in      *bufio.Reader
	out     io.Writer
	decoder *gob.Decoder

	waits         atomic.Uint32 // odd while this end waits for the other
	peerSuspended atomic.Bool   // the other end is suspended, so its silence means nothing

	closed chan struct{}
	close  func()

	mu     sync.Mutex
	queue  []message // windows bound what is in it
	queued chan struct{}
}

func newLink(in io.Reader, out io.Writer) *link {
	l := &link{out: out, closed: make(chan struct{}), queued: make(chan struct{}, 1)}
	l.close = sync.OnceFunc(func() { close(l.closed) })
	l.in = bufio.NewReader(watchedReader{l, in})
	l.decoder = gob.NewDecoder(l.in)
	return l
}

type watchedReader struct {
	link *link
	from io.Reader
}

func (r watchedReader) Read(buf []byte) (int, error) {
	r.link.waits.Add(1)
	defer r.link.waits.Add(1)
	return r.from.Read(buf)
}

// writeRaw writes to the shell that precedes a shipped agent. It must not
// overlap with a read.
func (l *link) writeRaw(data []byte) error {
	l.waits.Add(1)
	defer l.waits.Add(1)
	_, err := l.out.Write(data)
	return err
}

// fallsSilent returns true once the other end has kept this one waiting too
// long, and false if the link is closed first. It counts beats and reads no
// clock, so that time which this process spends suspended is not held against
// the other.
func (l *link) fallsSilent(beat time.Duration) bool {
	var last uint32
	for missed := 0; missed < silentBeats; missed++ {
		select {
		case <-l.closed:
			return false
		case <-time.After(beat):
		}
		if now := l.waits.Load(); now != last || now%2 == 0 || l.peerSuspended.Load() {
			last, missed = now, -1
		}
	}
	return true
}

// receive returns the next message that is not a beat.
func (l *link) receive() (message, error) {
	for {
		var m message
		if err := l.decoder.Decode(&m); err != nil || m.Kind != kindBeat {
			return m, err
		}
	}
}

func (l *link) send(m message) {
	l.mu.Lock()
	l.queue = append(l.queue, m)
	l.mu.Unlock()
	select {
	case l.queued <- struct{}{}:
	default:
	}
}

// flushed returns a channel that is closed when all that was sent so far has
// left this process. It stays open if the link is closed first.
func (l *link) flushed() <-chan struct{} {
	sent := make(chan struct{})
	l.send(message{Kind: kindBeat, sent: sent})
	return sent
}

// transmit writes what is sent, and the beats, until the link is closed. It
// passes over errors, because the receiver learns of a broken connection too,
// and only after reading what the other end had to say about it.
func (l *link) transmit(beat time.Duration) {
	encoder := gob.NewEncoder(l.out)
	beats := time.NewTicker(beat)
	defer beats.Stop()
	for {
		select {
		case <-l.closed:
			return
		case <-beats.C:
			l.send(message{Kind: kindBeat})
		case <-l.queued:
		}
		l.mu.Lock()
		batch := l.queue
		l.queue = nil
		l.mu.Unlock()
		for _, m := range batch {
			_ = encoder.Encode(&m)
			if m.sent != nil {
				close(m.sent)
			}
		}
	}
}
