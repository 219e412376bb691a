package faultnet

import (
	"bytes"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

const (
	chunkBytes = 32 << 10

	// A flow stops reading when it holds this much. A delayed one needs more, since it
	// carries at most that much in each delay.
	heldBytes    = 128 << 10
	delayedBytes = 8 << 20

	// overheadBytes is charged for each chunk, so that short ones are bounded too.
	overheadBytes = 64

	// lingerTime is how long an end may go on writing to one that has closed. Refusing
	// its bytes at once would discard those that it has yet to take from the relay's socket.
	lingerTime = 200 * time.Millisecond
)

// A relay joins two sockets into one connection between ranks.
type relay struct {
	net   *Network
	flows [2]flow
	ended bool
}

// A flow is one direction of a relay: a goroutine reads chunks into a queue, and another
// writes them as the faults allow.
type flow struct {
	direction
	src, dst *net.TCPConn

	queue       []chunk
	queuedBytes int
	finished    bool // the source's close has been passed on
	refused     bool // the destination takes no more
	changed     sync.Cond
}

// A chunk is the result of one read: bytes, or the end of the stream.
type chunk struct {
	data []byte
	end  error
	read time.Time
}

func (n *Network) startRelay(d direction, caller, callee *net.TCPConn) {
	r := &relay{net: n, flows: [2]flow{
		{direction: d, src: caller, dst: callee, changed: sync.Cond{L: &n.mu}},
		{direction: d.reverse(), src: callee, dst: caller, changed: sync.Cond{L: &n.mu}},
	}}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ctx.Err() != nil {
		r.reset()
		return
	}
	n.relays[r] = struct{}{}
	for i := range r.flows {
		n.running.Go(func() { r.read(&r.flows[i]) })
		n.running.Go(func() { r.write(&r.flows[i]) })
	}
}

func (r *relay) carries(d direction) bool {
	return d == r.flows[0].direction || d == r.flows[1].direction
}

func (r *relay) read(f *flow) {
	buf := make([]byte, chunkBytes)
	for {
		size, err := f.src.Read(buf) // a socket gives bytes or an error, never both
		if !r.push(f, chunk{bytes.Clone(buf[:size]), err, time.Now()}) || err != nil {
			return
		}
	}
}

// push queues a chunk, and waits for room for the next. It reports whether the relay goes on.
func (r *relay) push(f *flow, c chunk) bool {
	r.net.mu.Lock()
	defer r.net.mu.Unlock()
	f.queue = append(f.queue, c)
	f.queuedBytes += len(c.data) + overheadBytes
	f.changed.Broadcast()
	for !r.ended && r.full(f) {
		f.changed.Wait()
	}
	return !r.ended
}

func (r *relay) full(f *flow) bool {
	if r.net.faults[f.direction].delay > 0 {
		return f.queuedBytes >= delayedBytes
	}
	return f.queuedBytes >= heldBytes
}

func (r *relay) write(f *flow) {
	for {
		c, ok := r.pop(f)
		if !ok {
			return
		}
		if c.end != nil {
			r.passEnd(f, c.end)
			return
		}
		if _, err := f.dst.Write(c.data); err != nil {
			r.noteRefusal(f)
		}
	}
}

// pop waits until the oldest chunk may pass, unless the relay ends first.
func (r *relay) pop(f *flow) (chunk, bool) {
	r.net.mu.Lock()
	defer r.net.mu.Unlock()
	for !r.ended {
		fault := r.net.faults[f.direction]
		if len(f.queue) == 0 || fault.holds(len(f.queue[0].data)) {
			f.changed.Wait()
			continue
		}
		c := f.queue[0]
		if left := fault.delay - time.Since(c.read); left > 0 {
			waitAtMost(&f.changed, left)
			continue
		}
		f.queue[0] = chunk{}
		f.queue = f.queue[1:]
		f.queuedBytes -= len(c.data) + overheadBytes
		f.changed.Broadcast()
		return c, true
	}
	return chunk{}, false
}

// passEnd passes on a close as a half-close, and any other end as a reset.
func (r *relay) passEnd(f *flow, end error) {
	r.net.mu.Lock()
	defer r.net.mu.Unlock()
	if !errors.Is(end, io.EOF) {
		r.reset()
		return
	}
	_ = f.dst.CloseWrite() // if that end has gone, the other flow finds out
	f.finished = true
	r.endIfDone()
}

// noteRefusal does not end the relay by itself, since what the closed end sent may still
// be on its way.
func (r *relay) noteRefusal(f *flow) {
	r.net.mu.Lock()
	defer r.net.mu.Unlock()
	if !f.refused {
		f.refused = true
		r.endIfDone()
	}
}

// The remaining methods are called with the network's mutex held.

func (r *relay) endIfDone() {
	for i := range r.flows {
		switch f, back := &r.flows[i], &r.flows[1-i]; {
		case f.finished && back.finished:
			r.end()
		case f.finished && back.refused:
			_ = back.src.SetReadDeadline(time.Now().Add(lingerTime)) // which then passes for a reset
		}
	}
}

func (r *relay) reset() {
	for i := range r.flows {
		abort(r.flows[i].src)
	}
	r.end()
}

func (r *relay) end() {
	for i := range r.flows {
		r.flows[i].src.Close()
	}
	r.ended = true
	delete(r.net.relays, r)
	r.wake()
}

func (r *relay) wake() {
	for i := range r.flows {
		r.flows[i].changed.Broadcast()
	}
}

// abort closes c with a reset.
func abort(c *net.TCPConn) {
	_ = c.SetLinger(0) // fails only if c is closed already
	c.Close()
}
