package pt2pt

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const testBlockBytes = 1 << 10

// mapper makes blocks on the heap, up to a limit, and counts them.
type mapper struct{ limit, made, freed int }

var errNoMemory = errors.New("no memory")

func (p *mapper) blocks(count int) (*Blocks, error) {
	return newBlocks(count, func() ([]byte, error) {
		if p.made == p.limit {
			return nil, errNoMemory
		}
		p.made++
		return make([]byte, testBlockBytes), nil
	}, func([]byte) { p.freed++ })
}

// shelf uses Blocks as an Endpoint does, beside a model: a copy of each body.
type shelf struct {
	*Blocks
	t       *testing.T
	waiting unexpectedSet
	held    []*message
	bodies  [][]byte
	live    int
	serial  int
}

func newShelf(t *testing.T, count int) *shelf {
	t.Helper()
	b, err := NewBlocks(count, testBlockBytes)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return &shelf{Blocks: b, t: t}
}

func (s *shelf) arrive(size int) *message {
	s.t.Helper()
	s.serial++
	body := make([]byte, size)
	for i := range body {
		body[i] = byte(s.serial*37 + i)
	}
	m := s.waiting.spare.GetOrNew()
	s.store(m, body, &s.waiting.arrivals)
	s.waiting.add(m)
	s.held, s.bodies, s.live = append(s.held, m), append(s.bodies, body), s.live+size
	s.check()
	return m
}

func (s *shelf) receive(i int) {
	s.t.Helper()
	s.waiting.remove(s.held[i])
	s.release(s.held[i])
	s.live -= len(s.bodies[i])
	s.held, s.bodies = slices.Delete(s.held, i, i+1), slices.Delete(s.bodies, i, i+1)
	s.check()
}

func (s *shelf) check() {
	s.t.Helper()
	live := map[*block]int{}
	for i, m := range s.held {
		live[m.block] += len(m.body)
		if !bytes.Equal(m.body, s.bodies[i]) {
			s.t.Fatalf("after %d arrivals, waiting message %d has changed", s.serial, i)
		}
	}
	for i := range s.all {
		k := &s.all[i]
		if free := slices.Contains(s.free, k); k.live != live[k] || free != (k.live == 0 && k != s.current) {
			s.t.Fatalf("after %d arrivals, block %d counts %d bytes and holds %d; free: %v", s.serial, i, k.live, live[k], free)
		}
	}
}

func TestBlocksAreMadeInAdvanceAndFreedOnce(t *testing.T) {
	p := mapper{limit: 5}
	b, err := p.blocks(5)
	if err != nil || p.made != 5 || p.freed != 0 {
		t.Fatalf("made %d and freed %d: %v", p.made, p.freed, err)
	}
	b.Close()
	b.Close()
	if p.freed != 5 {
		t.Fatalf("freed %d of 5", p.freed)
	}
}

func TestBlocksAreRolledBackIfOneCannotBeMade(t *testing.T) {
	for limit, want := range []string{"block 1 of 3", "block 2 of 3", "block 3 of 3"} {
		p := mapper{limit: limit}
		if b, err := p.blocks(3); b != nil || !errors.Is(err, errNoMemory) || !strings.Contains(err.Error(), want) || p.freed != limit {
			t.Errorf("with room for %d, freed %d and got %v", limit, p.freed, err)
		}
	}
}

func TestDrainedBlockIsReusedBeforeAFreshOne(t *testing.T) {
	s := newShelf(t, 4)
	first := s.arrive(testBlockBytes / 4).block
	for i := 1; i < 8; i++ {
		if m := s.arrive(testBlockBytes / 4); (m.block == first) != (i < 4) {
			t.Fatalf("message %d is not packed behind the one before it", i)
		}
	}
	for range 4 {
		s.receive(0)
	}
	if m := s.arrive(1); &m.body[0] != &first.mem[0] {
		t.Fatal("the message is not at the start of the drained block")
	}
}

func TestEmptyMessageTakesNoBlock(t *testing.T) {
	s := newShelf(t, 1)
	s.arrive(10)
	s.receive(0)
	if m := s.arrive(0); m.block != nil { // in the record of the one before
		t.Fatal("an empty message has a block")
	}
	s.receive(0)
}

func TestMessagesNeverReceivedPinOnlyThemselves(t *testing.T) {
	for _, count := range []int{1, 3} {
		s := newShelf(t, count)
		// Small messages stay for ever, in every block, between large ones that pass.
		for range 20 * count {
			s.arrive(testBlockBytes / 4)
			s.arrive(8)
			s.receive(len(s.held) - 2)
		}
		if len(s.free) != 0 {
			t.Fatalf("%d of %d blocks are free, so none was compacted", len(s.free), count)
		}
	}
}

func TestBlocksHoldAnyTrafficWithinTheirCapacity(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := newShelf(t, 1+int(seed%4))
		for range 2000 {
			size := min(random.IntN(testBlockBytes/3), testBlockBytes/4) >> random.IntN(3)
			for s.live+size > s.capacity() || len(s.held) > 0 && random.IntN(4) == 0 {
				s.receive(random.IntN(len(s.held)))
			}
			s.arrive(size)
		}
		for len(s.held) > 0 {
			s.receive(0)
		}
		if len(s.free) != len(s.all)-1 || s.current.used != 0 {
			t.Fatalf("seed %d: drained, %d of %d blocks are free and %d bytes used", seed, len(s.free), len(s.all), s.current.used)
		}
	}
}
