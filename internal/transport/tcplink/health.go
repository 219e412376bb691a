package tcplink

import (
	"cmp"
	"fmt"
	"time"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/transport"
)

// At each beat a rank sends a heartbeat on every control connection, and an acknowledgement on
// every data connection. A link is well while both come, and its own bytes are acknowledged.
//
// Time is counted in this rank's own beats, not read off a clock, so a rank that was suspended
// suspects nobody when it resumes. A rank whose goroutines must queue for a processor says
// how late it may be, and at both ends time passes so much slower that a time-out takes that much longer.

const (
	beatsPerTimeout = 8
	// After so many beats of trouble, a link is redialled and reported.
	troubledBeats = 3
	// After so many, it is sent no more, which could only fill its sockets.
	mutedBeats = 256

	// defaultTimeout sets the pace of a rank that has none.
	defaultTimeout = 30 * time.Second

	// Go runs a goroutine that a timer wakes ahead of those that are queued, but one that is then
	// preempted goes behind them all. So several take turns.
	beaters = 4
)

// health is what a link's checks have found. It is guarded by the engine's lock.
type health struct {
	trouble         time.Duration // for how long it has not been well
	lastIn, lastOut uint64        // received and acked, as it was last well
	reported        bool
	watched         uint32        // the session of the latest data connection
	age             time.Duration // of that
	reconnections   int
}

// hear follows a signal from the peer. It needs no lock.
func (l *link) hear() {
	l.heard.Store(true)
	l.heardAt.Store(time.Now().UnixNano())
}

func (m *Mesh) timeout() time.Duration { return cmp.Or(m.cfg.Timeout, defaultTimeout) }

// shortest returns the shorter of two time-outs, where zero is none.
func shortest(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

func (m *Mesh) startBeating() {
	timeout := m.timeout()
	for _, l := range m.links {
		timeout = shortest(timeout, l.peer.Timeout)
	}
	m.interval = timeout / beatsPerTimeout
	ticker := time.NewTicker(m.interval)
	for range beaters {
		m.running.Go(func() {
			for {
				select {
				case <-ticker.C:
					m.beat()
				case <-m.ctx.Done():
					return
				}
			}
		})
	}
}

// Lag implements transport.Lagging.
func (m *Mesh) Lag() time.Duration { return m.lagMeter.Lag() }

// beat takes no lock until its heartbeats are sent.
func (m *Mesh) beat() {
	m.lagMeter.Sample(m.running.Go)
	lag := m.Lag() + time.Duration(m.beatsDue.Load())*m.timeout() // the engine's lock may be held for long
	for _, l := range m.links {
		if c := l.control.Load(); c != nil && !l.muted.Load() && c.writing.TryLock() {
			c.write(signal{heartbeat, uint64(lag.Milliseconds())})
			c.writing.Unlock()
		}
	}
	m.beatsDue.Add(1)
	m.host.Wake()
}

// checkLinks is the part of a beat that needs the engine's lock.
func (m *Mesh) checkLinks() {
	lag := m.Lag()
	for _, l := range m.links {
		if l.opened && !l.ending {
			l.check(lag)
		}
	}
}

func (l *link) check(ownLag time.Duration) {
	timeout, before := l.mesh.timeout(), l.trouble
	lag := max(ownLag, time.Duration(l.peerLag.Load()))
	passed := time.Duration(float64(l.mesh.interval) * float64(timeout) / float64(timeout+lag))
	// Acknowledgements may be queued behind a frame that is still arriving.
	moved := l.received > l.lastIn && (l.acked > l.lastOut || l.dataLeft > 0)
	if moved && l.heard.Swap(false) {
		l.trouble, l.lastIn, l.lastOut = 0, l.received, l.acked
	} else {
		l.trouble += passed
	}
	l.muted.Store(l.trouble > mutedBeats*l.mesh.interval)
	if l.flowing && !l.muted.Load() {
		l.queueAck()
	}
	l.mu.Lock()
	l.age += passed
	if l.watched != l.arrivedFor {
		l.watched, l.age = l.arrivedFor, 0
	}
	// A new session needs time to show that it works, and its dialler sees to its data connection.
	if l.hasData && l.mesh.beats(min(l.trouble, l.age)) >= troubledBeats {
		l.redial(0)
	}
	l.mu.Unlock()
	if l.mesh.beats(l.trouble) != l.mesh.beats(before) || l.reported && l.trouble == 0 {
		l.report()
	}
}

// beats returns about how many of this rank's own time-out's beats a time holds.
func (m *Mesh) beats(d time.Duration) int64 {
	beat := m.timeout() / beatsPerTimeout
	return int64((d + beat/2) / beat)
}

// report tells the host of a link that is not well, or is again.
func (l *link) report() {
	l.mu.Lock()
	refusedFor, first, dialErr := l.refusedFor, l.session == 0, l.dialErr
	l.mu.Unlock()
	timeout := l.mesh.cfg.Timeout
	t := transport.Trouble{Overdue: timeout > 0 && l.mesh.beats(l.trouble) >= beatsPerTimeout, Refused: refusedFor >= absenceTime || refusedFor >= refusalTime && !first}
	switch {
	case refusedFor > 0 && first:
		t.Cause = fmt.Errorf("%w (%w)", transport.ErrAbsent, dialErr)
	case refusedFor > 0:
		t.Cause = transport.ErrLost
	case timeout == 0 || l.mesh.beats(l.trouble) < troubledBeats:
	case first && dialErr != nil:
		t.Cause = errs.Describe(transport.ErrSilent, fmt.Sprintf("it could not be reached within WEFT_PEER_TIMEOUT (%v): %v", timeout, dialErr))
	case first:
		t.Cause = errs.Describe(transport.ErrSilent, fmt.Sprintf("it could not be reached within WEFT_PEER_TIMEOUT (%v) at %v", timeout, l.peer.Addresses))
	default:
		t.Cause = fmt.Errorf("%w (%v)", transport.ErrSilent, timeout)
	}
	if t.Cause != nil || l.reported {
		l.reported = t.Cause != nil
		l.mesh.host.Troubled(l.rank, t)
	}
}
