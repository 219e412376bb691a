package tcplink

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// relayBytes is how much a relay buffers in each direction.
const relayBytes = 256 << 10

// relays is the poller for connections that can only be used through blocking
// calls. Two goroutines stand between each and the engine.
type relays struct {
	mesh  *Mesh
	armed atomic.Bool
}

func (p *relays) start()                   {}
func (p *relays) close()                   {}
func (p *relays) ready(up []*link) []*link { return up }
func (p *relays) watch(on bool)            { p.armed.Store(on) }

func (p *relays) traffic() {
	if p.armed.Swap(false) {
		p.mesh.host.Wake()
	}
}

func (p *relays) adopt(c net.Conn, _ *link) (socket, error) {
	r := &relay{conn: c, poller: p}
	r.inTaken.L, r.outGiven.L = &r.mu, &r.mu
	p.mesh.running.Go(r.fill)
	p.mesh.running.Go(r.drain)
	return r, nil
}

// relay is a socket made of a net.Conn and two buffers.
type relay struct {
	conn     net.Conn
	poller   *relays
	readable atomic.Bool // lets an idle poll skip the mutex

	mu                sync.Mutex
	inTaken, outGiven sync.Cond
	in, out           []byte
	readErr, writeErr error
	closed            bool
}

// fill reads into one buffer while the engine empties the other.
func (r *relay) fill() {
	next, spare := make([]byte, minAheadBytes), make([]byte, minAheadBytes)
	for {
		n, err := r.conn.Read(next)
		r.mu.Lock()
		for len(r.in) > 0 && !r.closed {
			r.inTaken.Wait()
		}
		r.in, r.readErr = next[:n], err
		r.readable.Store(true)
		r.mu.Unlock()
		r.poller.traffic()
		if err != nil {
			return
		}
		if n == len(next) && len(spare) < relayBytes {
			spare = make([]byte, min(2*n, relayBytes))
		}
		next, spare = spare, next
	}
}

func (r *relay) read(p []byte) (int, error) {
	if !r.readable.Load() {
		return 0, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.in) == 0 && r.readErr != nil {
		return 0, r.readErr
	}
	n := copy(p, r.in)
	r.in = r.in[n:]
	if len(r.in) == 0 {
		r.readable.Store(r.readErr != nil)
		r.inTaken.Signal()
	}
	return n, nil
}

// drain writes one buffer while the engine fills the other.
func (r *relay) drain() {
	var batch []byte
	for {
		r.mu.Lock()
		for len(r.out) == 0 && !r.closed {
			r.outGiven.Wait()
		}
		batch, r.out = r.out, batch[:0]
		r.mu.Unlock()
		if len(batch) == 0 {
			r.conn.Close()
			return
		}
		if len(batch) == relayBytes {
			r.poller.traffic()
		}
		if _, err := r.conn.Write(batch); err != nil {
			r.mu.Lock()
			r.writeErr = err
			r.mu.Unlock()
		}
	}
}

func (r *relay) write(a, b []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.writeErr != nil {
		return 0, r.writeErr
	}
	before := len(r.out)
	r.out = append(r.out, a[:min(len(a), relayBytes-len(r.out))]...)
	r.out = append(r.out, b[:min(len(b), relayBytes-len(r.out))]...)
	r.outGiven.Signal()
	return len(r.out) - before, nil
}

// watchRoom has nothing to set: room in a full buffer always counts as traffic.
func (r *relay) watchRoom(bool) {}

// close gives what is buffered a moment to go out, as a kernel would.
func (r *relay) close() {
	_ = r.conn.SetWriteDeadline(time.Now().Add(lastDataTime))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	r.inTaken.Signal()
	r.outGiven.Signal()
}
