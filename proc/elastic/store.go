package elastic

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/weft/weft/internal/bootstrap"
	"github.com/weft/weft/internal/checkpoint"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// A store is one process's part of the job's state. It outlasts the generations.
type store struct {
	mu        sync.Mutex
	committed *snapshot
	staged    *snapshot // the next, which some rank may have committed
	recovered int       // the latest generation whose choice of a commit it has taken
	allLost   bool      // there has been a commit, and no rank knows what it held
}

// A snapshot is what a rank knows of one commit.
type snapshot struct {
	id     commitID
	step   int64
	shards []shard           // all of them, in ascending order
	held   map[uint32][]byte // the bytes of some, which never change
}

// A commitID is zero for no commit.
type commitID struct{ Generation, Serial int64 }

func (a commitID) compare(b commitID) int {
	return cmp.Or(cmp.Compare(a.Generation, b.Generation), cmp.Compare(a.Serial, b.Serial))
}

type shard struct {
	checkpoint.Entry
	holders [2]int // ranks of the present generation: one twice if it is alone, and nobody if the shard is lost
}

const nobody = -1

func (s *snapshot) idOrZero() commitID {
	if s == nil {
		return commitID{}
	}
	return s.id
}

func (s *snapshot) index() checkpoint.Index {
	x := checkpoint.Index{Step: s.step, Shards: make([]checkpoint.Entry, len(s.shards))}
	for i, sh := range s.shards {
		x.Shards[i] = sh.Entry
	}
	return x
}

func (s *snapshot) find(number uint32) (int, bool) {
	return slices.BinarySearchFunc(s.shards, number, func(sh shard, n uint32) int { return cmp.Compare(sh.Number, n) })
}

// loss returns a refusal if the last commit is not whole.
func (s *store) loss() error {
	if s.allLost {
		return refuse("%w: every rank that held the last commit has died", ErrLost)
	}
	if s.committed == nil {
		return nil
	}
	var lost []int
	for _, sh := range s.committed.shards {
		if sh.holders[0] == nobody {
			lost = append(lost, int(sh.Number))
		}
	}
	if len(lost) == 0 {
		return nil
	}
	const maxNamed = 16
	names := strings.Replace(bootstrap.NameRanks(lost[:min(len(lost), maxNamed)]), "rank", "shard", 1)
	if len(lost) > maxNamed {
		names += fmt.Sprintf(" and %d more", len(lost)-maxNamed)
	}
	return refuse("%w: both copies of %s of step %d have died with their ranks", ErrLost, names, s.committed.step)
}

// A move copies a shard between two ranks, or within one.
type move struct {
	checkpoint.Entry
	from, to int
}

// transfer makes those of the moves that concern this rank, and returns what it has received. Each
// pair of ranks must have its moves in the same order.
func (g *Generation) transfer(ctx context.Context, moves []move, held map[uint32][]byte) (map[uint32][]byte, error) {
	received, me := map[uint32][]byte{}, g.comm.Rank()
	var requests []*proc.Request
	for _, m := range moves {
		switch {
		case m.from == me && m.to == me:
			received[m.Number] = append([]byte{}, held[m.Number]...)
		case m.from == me:
			requests = append(requests, proc.Isend(g.comm, m.to, 0, held[m.Number]))
		case m.to == me:
			received[m.Number] = make([]byte, m.Length)
			requests = append(requests, proc.Irecv(g.comm, m.from, 0, received[m.Number]))
		}
	}
	for _, r := range requests { // the first failure ends the generation, and the rest with it
		if _, err := r.Wait(ctx); err != nil {
			return nil, err
		}
	}
	return received, nil
}

func (g *Generation) restore(ctx context.Context, s *store, wanted func(int) bool) (State, error) {
	if err := s.loss(); err != nil || s.committed == nil {
		return State{}, err
	}
	var own []uint32 // places in the commit's shards
	for i, sh := range s.committed.shards {
		if wanted == nil || wanted(int(sh.Number)) {
			own = append(own, uint32(i))
		}
	}
	wishes, err := coll.Allgatherv(ctx, g.comm, own)
	if err != nil {
		return State{}, err
	}
	var moves []move
	for to, places := range wishes {
		for _, i := range places {
			sh := s.committed.shards[i]
			from := sh.holders[to%len(sh.holders)]
			if slices.Contains(sh.holders[:], to) {
				from = to
			}
			if me := g.comm.Rank(); from == me || to == me {
				moves = append(moves, move{sh.Entry, from, to})
			}
		}
	}
	received, err := g.transfer(ctx, moves, s.committed.held)
	if err != nil {
		return State{}, err
	}
	state := State{s.committed.step, make(map[int][]byte, len(received))}
	for number, data := range received {
		state.Shards[int(number)] = data
	}
	return state, nil
}
