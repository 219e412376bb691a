package shmlink

// A rank polls only the rings that have lately carried frames, so that polling costs
// the same in a job of any size. The writers of the others announce themselves, in
// one word of its control block.
type pollSet struct {
	polled    []*link // those whose bits are announced
	announced uint32  // the word that polled was chosen by
	active    uint32  // the bits of the rings that have had frames in this period
	polls     uint32
	waited    bool // the last poll found nothing
}

const (
	// So few rings are cheaper polled for ever than announced again.
	alwaysPolled = 4
	// A ring that is quiet for a whole period of so many polls is dropped.
	periodPolls = 512
)

// Poll delivers what the rings hold.
func (m *Mesh) Poll() (moved bool) {
	if len(m.polled) > alwaysPolled {
		m.polls++
		if m.polls%periodPolls == 0 {
			m.dropQuiet()
		}
	}
	// All that has arrived is delivered before any link ends.
	reaping := m.mustReap.Load() || m.controlBlock.cut.Load() != 0
	if announced := m.controlBlock.announced.Load(); announced != m.announced {
		m.choosePolled(announced)
	}
	for i, l := range m.polled {
		if !l.in.Ready() {
			continue
		}
		if m.waited {
			l.out.Anticipate() // a frame that was waited for is often answered at once
		}
		moved, m.waited, m.active = true, false, m.active|l.ownBit
		stopped, err := l.receive(reaping)
		if err != nil {
			m.cut(l, err)
			return true
		}
		if stopped {
			m.putLast(i)
			return true
		}
	}
	if reaping {
		m.mustReap.Store(false)
		m.controlBlock.cut.Store(0)
		m.reap()
		return true
	}
	m.waited = !moved
	return moved
}

func (m *Mesh) choosePolled(announced uint32) {
	m.announced, m.polled = announced, m.polled[:0]
	for _, l := range m.links {
		if l.ownBit&announced != 0 {
			m.polled = append(m.polled, l)
		}
	}
}

// putLast keeps a ring that always satisfies its reader from starving those after it.
func (s *pollSet) putLast(i int) {
	for ; i+1 < len(s.polled); i++ {
		s.polled[i], s.polled[i+1] = s.polled[i+1], s.polled[i]
	}
}

func (m *Mesh) dropQuiet() {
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
