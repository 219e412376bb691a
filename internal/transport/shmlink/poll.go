package shmlink

import "github.com/weft/weft/internal/transport"

// A rank polls only the rings that have lately carried frames, so that polling costs
// the same in a job of any size. The writers of the others announce themselves, in
// one word of its control block.
type pollSet struct {
	polled    []*link // those whose bits are announced
	announced uint32  // the word that polled was chosen by
	active    uint32  // the bits of the rings that have had frames in this period
	polls     uint32
	turn      int  // the place in polled of the last to be looked at
	unserved  bool // Await has found that one, and its caller may have left it alone
}

const (
	// So few rings are cheaper polled for ever than announced again.
	alwaysPolled = 4
	// A ring that is quiet for a whole period of so many polls is dropped.
	periodPolls = 128
)

// Poll delivers what the rings hold.
func (m *Mesh) Poll(looks int) (moved bool) {
	// All that has arrived is delivered before any link ends.
	reaping := m.mustReap.Load() || m.controlBlock.cut.Load() != 0
	if m.unserved {
		m.turn, m.unserved = m.turn-1, false
	}
	for turns := 1; m.Await(looks) >= 0; turns++ {
		l := m.polled[m.turn]
		moved, looks, m.unserved = true, 1, false
		stopped := !reaping && l.receiver != nil && l.receiver.FillPosted()
		if !stopped && l.in.Ready() {
			var err error
			if stopped, err = l.receive(reaping); err != nil {
				m.cut(l, err)
				return true
			}
		}
		if stopped {
			return true
		}
		if turns >= len(m.polled) {
			break
		}
	}
	if reaping {
		m.mustReap.Store(false)
		m.controlBlock.cut.Store(0)
		m.reap()
	}
	return moved || reaping
}

// Await looks up to so many times for a ring that has a frame. It starts after the one
// that it found last, so that none can starve the others.
func (m *Mesh) Await(looks int) (rank int) {
	if len(m.polled) > alwaysPolled {
		looks = looks * alwaysPolled / len(m.polled)
		m.dropQuiet()
	}
	for ; ; looks-- {
		if announced := m.controlBlock.announced.Load(); announced != m.announced {
			m.choosePolled(announced)
		}
		polled, turn := m.polled, m.turn
		for range polled {
			turn++
			if uint(turn) >= uint(len(polled)) {
				turn = 0
			}
			if l := polled[turn]; l.in.Ready() {
				l.anticipate()
				m.turn, m.unserved, m.active = turn, true, m.active|l.ownBit
				return l.rank
			}
		}
		if looks <= 1 {
			return -1
		}
	}
}

// anticipate precedes the reading of a frame. The first since this rank wrote to the peer
// begins an exchange, and programs repeat themselves, so about as much will come as last time.
func (l *link) anticipate() {
	if l.out.Position() != l.exchange.out {
		in := l.in.Position()
		l.in.Anticipate(in - l.exchange.in)
		l.exchange.in, l.exchange.out = in, l.out.Position()
	}
}

func (m *Mesh) choosePolled(announced uint32) {
	m.announced, m.polled = announced, m.polled[:0]
	for _, l := range m.links {
		if l.ownBit&announced != 0 {
			m.polled = append(m.polled, l)
		}
	}
}

func (m *Mesh) dropQuiet() {
	m.polls++
	if m.polls%periodPolls != 0 {
		return
	}
	quiet := m.announced &^ m.active
	m.active = 0
	if quiet == 0 {
		return
	}
	m.controlBlock.announced.And(^quiet)
	// A writer that found its bit still set has announced nothing.
	for _, l := range m.polled {
		if l.ownBit&quiet != 0 && l.in.Ready() {
			m.controlBlock.announced.Or(l.ownBit)
		}
	}
}

// LastSender returns the link on which Await last found a frame, or nil.
func (m *Mesh) LastSender() transport.Inline {
	if uint(m.turn) >= uint(len(m.polled)) {
		return nil
	}
	return m.polled[m.turn]
}
