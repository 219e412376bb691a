package shmlink

import (
	"slices"
	"testing"
	"time"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/transport"
)

// A listener is a host that notes who has sent to it, and when its doorbell rings.
type listener struct {
	transport.Host
	senders []int
	rung    chan struct{}
}

func (h *listener) Up(int) {}

func (h *listener) Wake() {
	select {
	case h.rung <- struct{}{}:
	default:
	}
}

// Deliver has had enough after every frame.
func (h *listener) Deliver(rank int, _ *transport.Header, _ []byte) (bool, error) {
	h.senders = append(h.senders, rank)
	return true, nil
}

// A star is rank 0's mesh, and the link to it from each other rank.
type star struct {
	*Mesh
	*listener
	from []*link
}

func newStar(t *testing.T, size int) *star {
	dir := testenv.TempDir(t)
	var meshes []*Mesh
	for rank := range size {
		neighbours := []int{0}
		if rank == 0 {
			neighbours = nil
			for other := 1; other < size; other++ {
				neighbours = append(neighbours, other)
			}
		}
		m, err := New(Config{Dir: dir, Rank: rank, Neighbours: neighbours, RingBytes: minRingBytes, FreeBytes: 1 << 30})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(m.Close)
		meshes = append(meshes, m)
	}
	s := &star{meshes[0], &listener{rung: make(chan struct{}, 1)}, make([]*link, size)}
	for rank, m := range meshes {
		for _, other := range m.cfg.Neighbours {
			if err := m.Attach(t.Context(), other, meshes[other].Contact()); err != nil {
				t.Fatal(err)
			}
		}
		s.from[rank] = m.links[0]
	}
	s.Start(s.listener)
	return s
}

func (s *star) send(t *testing.T, from int, tag uint32) {
	t.Helper()
	if !s.from[from].SendShort(transport.ShortHeader{Lead: 1, Scope: 2, Place: uint64(tag) << 32}, elem.Buffer{}) {
		t.Fatal("the ring is full")
	}
}

func (s *star) awaitDoorbell(t *testing.T) {
	t.Helper()
	select {
	case <-s.rung:
	case <-time.After(30 * time.Second): // only turns a hang into a failure
		t.Fatal("the doorbell did not ring")
	}
}

func TestASenderThatStopsAtTheDoorbellDoesNotSilenceTheNext(t *testing.T) {
	s := newStar(t, 3)
	s.Watch(transport.OnFrame, nil)
	func() {
		doorbell := s.from[1].doorbell
		defer func() {
			s.from[1].doorbell = doorbell
			if recover() == nil {
				t.Fatal("the first sender did not try to ring")
			}
		}()
		s.from[1].doorbell = nil // so it gets no further
		s.send(t, 1, 0)
	}()
	s.send(t, 2, 0)
	s.awaitDoorbell(t)
}

func TestOnlyAFrameOfAnAwaitedTopicRings(t *testing.T) {
	const awaited = 7
	for _, topic := range []transport.Topic{transport.TagTopic(2, awaited), transport.ScopeTopic(2)} {
		s := newStar(t, 2)
		var filter transport.Filter
		word, mask := topic.Bit()
		filter[word] = mask
		s.Watch(transport.OnTopic, &filter)
		s.from[1].SendShort(transport.ShortHeader{Lead: 1, Scope: 4, Place: awaited << 32}, elem.Buffer{})
		if topic != transport.ScopeTopic(2) {
			s.send(t, 1, awaited+1)
		}
		if s.controlBlock.interest.Load() == 0 {
			t.Fatal("a frame of another topic rang")
		}
		s.send(t, 1, awaited)
		s.awaitDoorbell(t)
	}
}

func TestQuietRingsAreNotPolledUntilTheySpeakAgain(t *testing.T) {
	const size, busy = 40, 3 // some ranks share a bit
	s := newStar(t, size)
	for range 3 {
		for rank := 1; rank < size; rank++ {
			s.senders = nil
			s.send(t, rank, 0)
			if !s.Poll(1) || !slices.Equal(s.senders, []int{rank}) {
				t.Fatalf("rank %d sent, and frames came from %v", rank, s.senders)
			}
		}
		for range 3 * periodPolls {
			s.send(t, busy, 0)
			s.Poll(1)
		}
		if len(s.polled) > alwaysPolled {
			t.Fatalf("%d rings are polled for one that is busy", len(s.polled))
		}
	}
}

func TestARingThatACallerPassesOverIsServedNext(t *testing.T) {
	s := newStar(t, 3)
	for range 4 {
		s.send(t, 1, 0)
		s.send(t, 2, 0)
	}
	for range 8 {
		s.senders = nil
		found := s.Await(1)
		s.Poll(1)
		if !slices.Equal(s.senders, []int{found}) {
			t.Fatalf("rank %d's frame was passed over, and then those of %v were delivered", found, s.senders)
		}
	}
}

func TestANeighbourRunsUnlessItHasYieldedOrSleeps(t *testing.T) {
	s := newStar(t, 3)
	s.send(t, 2, 0)
	if rank := s.Await(1); rank != 2 || s.LastSender() != s.Link(2).(transport.Inline) {
		t.Fatalf("the frame is from rank %d, and the last sender is %v", rank, s.LastSender())
	}
	for _, c := range []struct {
		running  bool
		interest transport.Interest
		runs     bool
	}{{true, 0, true}, {false, 0, false}, {true, transport.Asleep, false}, {true, 0, true}} {
		s.ShowRunning(c.running)
		s.Watch(c.interest, nil)
		if s.from[1].Runs() != c.runs {
			t.Errorf("%+v: it is seen otherwise", c)
		}
	}
	ended := s.links[0]
	s.Close()
	if ended.Runs() {
		t.Error("the peer of a link that has ended runs")
	}
}
