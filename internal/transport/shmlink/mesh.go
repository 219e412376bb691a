// Package shmlink links the ranks of one host through shared memory: a ring in
// each direction for every pair, and a doorbell for every rank.
//
// A long transfer passes through the ring in pieces, so that the sender copies
// one in while the receiver copies another out.
package shmlink

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/internal/transport/bell"
	"github.com/weft/weft/shm"
)

// Mesh is one rank's shared-memory links. It implements transport.Mesh.
type Mesh struct {
	links     []*link // those that have not ended
	host      transport.Host
	header    transport.Header // of the frame being delivered
	ringBytes uint32
	armings   uint32
	bulk      bulkArea
	pollSet
	mustReap atomic.Bool // a link may have to end

	cfg          Config
	contact      Contact
	segment      *shm.Segment
	controlBlock *controlBlock
	bell         *bell.Doorbell

	mu     sync.Mutex
	closed []int // ranks whose doorbells have closed
}

// Name returns "shm".
func (m *Mesh) Name() string { return "shm" }

// Link returns the link to a rank, if it has one.
func (m *Mesh) Link(rank int) transport.Link {
	if i, ok := m.find(rank); ok {
		return m.links[i]
	}
	return nil
}

func (m *Mesh) find(rank int) (int, bool) {
	return slices.BinarySearchFunc(m.links, rank, func(l *link, rank int) int { return l.rank - rank })
}

// Start removes this rank's files, which every peer has opened by now, and
// begins to listen for the doorbell.
func (m *Mesh) Start(host transport.Host) {
	m.host = host
	m.bell.Unlink()
	_ = m.segment.Unlink() // a file that stays is swept later
	for _, l := range m.links {
		host.Up(l.rank)
	}
	m.bell.Listen(host.Wake, func(rank int) {
		m.mu.Lock()
		m.closed = append(m.closed, rank)
		m.mu.Unlock()
		m.mustReap.Store(true)
		host.Wake()
	})
}

// Watch publishes what this rank wants to be woken for.
func (m *Mesh) Watch(interest transport.Interest, filter *transport.Filter) {
	c := m.controlBlock
	if interest&transport.OnTopic != 0 {
		for i, word := range filter {
			if c.filter[i].Load() != word {
				c.filter[i].Store(word)
			}
		}
	}
	if interest != 0 {
		m.armings++
		c.interest.Store(m.armings<<armingShift | uint32(interest))
	} else if c.interest.Load() != 0 {
		c.interest.Store(0)
	}
}

// ShowRunning tells the neighbours whether this rank has its processor.
func (m *Mesh) ShowRunning(runs bool) {
	if runs {
		m.controlBlock.yielded = 0
	} else {
		m.controlBlock.yielded = 1
	}
}

// Sleeping counts the neighbours that are asleep, and that nobody has begun to wake.
func (m *Mesh) Sleeping() (n int) {
	for _, l := range m.links {
		if transport.Interest(l.controlBlock.interest.Load())&transport.Asleep != 0 {
			n++
		}
	}
	return n
}

// reap ends the links that must end, each after its last frame.
func (m *Mesh) reap() {
	m.mu.Lock()
	closed := m.closed
	m.closed = nil
	m.mu.Unlock()
	for _, rank := range closed {
		if i, ok := m.find(rank); ok && m.links[i].controlBlock.left.Load() != 0 {
			m.links[i].cause = errs.ErrLeft
		} else if ok {
			m.links[i].cause = transport.ErrLost
		}
	}
	for _, l := range slices.Clone(m.links) {
		if cutFlag(m.segment, l.ownSlot).Load() != 0 {
			l.cause = transport.ErrEvicted
		}
		if l.cause != nil {
			_, malformed := l.receive(true)
			m.cut(l, cmp.Or(malformed, l.cause))
		}
	}
}

// cut removes a link. A peer that may still be running is told, so that it does
// not wait for this rank for ever.
func (m *Mesh) cut(l *link, cause error) {
	if !errors.Is(cause, errs.ErrLeft) && !errors.Is(cause, transport.ErrLost) {
		cutFlag(l.segment, l.slot).Store(1)
		l.controlBlock.cut.Store(1)
		l.doorbell.Ring()
	} else {
		l.endLoans(true) // only a peer that has ended cannot read them any more
	}
	i, _ := m.find(l.rank)
	m.links = slices.Delete(m.links, i, i+1)
	m.choosePolled(m.announced)
	m.host.Down(l.rank, cause)
	l.close()
}

// Close closes the doorbell, by which peers learn that this rank has gone.
func (m *Mesh) Close() {
	if m.bell != nil {
		m.bell.Close()
	}
	for _, l := range m.links {
		l.close()
	}
	m.links, m.polled = nil, nil
	m.segment.Close()
}
