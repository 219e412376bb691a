package engine_test

import (
	"sync"

	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/transport"
)

type frame struct {
	from   int
	header transport.Header
	body   []byte
}

// mockMesh links a rank to all others through memory. Frames for a rank with no
// mesh are dropped, and a test can put any frame in the inbox.
type mockMesh struct {
	rank  int
	links []*mockLink
	host  transport.Host

	mu    sync.Mutex
	inbox []frame
}

type mockLink struct {
	mesh, to *mockMesh
	scopes   []uint64 // of the frames sent
	last     transport.Header
	cause    error
	down     bool
}

func newMockMesh(rank, size int) *mockMesh {
	m := &mockMesh{rank: rank}
	for range size {
		m.links = append(m.links, &mockLink{mesh: m})
	}
	return m
}

func (m *mockMesh) put(f frame) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inbox = append(m.inbox, f)
}

func (m *mockMesh) Link(rank int) transport.Link {
	if rank == m.rank {
		return nil
	}
	return m.links[rank]
}

func (m *mockMesh) Start(host transport.Host) {
	m.host = host
	for rank := range m.links {
		if rank != m.rank {
			host.Up(rank)
		}
	}
}

func (m *mockMesh) Poll(int) bool {
	m.mu.Lock()
	inbox := m.inbox
	m.inbox = nil
	m.mu.Unlock()
	moved := len(inbox) > 0
	for _, f := range inbox {
		if l := m.links[f.from]; l.cause == nil {
			_, l.cause = m.host.Deliver(f.from, &f.header, f.body)
		}
	}
	for rank, l := range m.links {
		if l.cause != nil && !l.down {
			l.down, moved = true, true
			m.host.Down(rank, l.cause)
		}
	}
	return moved
}

func (m *mockMesh) Name() string                                { return "mock" }
func (m *mockMesh) Watch(transport.Interest, *transport.Filter) {}
func (m *mockMesh) Sleeping() int                               { return 0 }
func (m *mockMesh) Close()                                      {}

func (l *mockLink) Send(h *transport.Header, body elem.Buffer, _ transport.SendFlags) transport.State {
	l.scopes, l.last = append(l.scopes, h.Scope), *h
	if to := l.to; to != nil {
		to.put(frame{l.mesh.rank, *h, body.CopyTo(make([]byte, body.Len())).Mem})
		go to.host.Wake()
	}
	return 0
}

func (l *mockLink) End(cause error) {
	if l.cause == nil {
		l.cause = cause
	}
}

func (l *mockLink) Limits() transport.Limits {
	return transport.Limits{Frame: 256, Data: 256, Eager: eagerBytes}
}

func (l *mockLink) Flush() transport.State      { return 0 }
func (l *mockLink) State() transport.State      { return 0 }
func (l *mockLink) Knock(clock.Time, bool) bool { return false }
func (l *mockLink) Open()                       {}
func (l *mockLink) Engaged() bool               { return true }
func (l *mockLink) Goodbye() bool               { return false }
