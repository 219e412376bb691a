package elastic

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/weft/weft/internal/checkpoint"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// A commit has three stages. The ranks tell each other what they give. Each then sends its shards to
// its partner, and stages what it holds. After a barrier, that is committed. So a rank that has
// committed knows that all have staged, and one that has not staged knows that none has committed.

type commitKind int64

const (
	replacing commitKind = iota
	amending
)

// offerOf returns what a rank tells the others: the kind, the step, and each shard's number and length.
func offerOf(state State, kind commitKind) []int64 {
	offer := []int64{int64(kind), state.Step}
	for number, data := range state.Shards {
		offer = append(offer, int64(number), int64(len(data)))
	}
	return offer
}

// shardsOf checks the ranks' offers, and returns their shards in order.
func (g *Generation) shardsOf(offers [][]int64) (shards []shard, err error) {
	for rank, offer := range offers {
		if offer[0] != offers[0][0] {
			return nil, refuse("%w: of ranks 0 and %d, one calls Commit and the other Amend", proc.ErrOp, rank)
		}
		if offer[1] != offers[0][1] {
			return nil, refuse("%w: rank 0 gives step %d, and rank %d step %d", proc.ErrOp, offers[0][1], rank, offer[1])
		}
		for pair := range slices.Chunk(offer[2:], 2) {
			number, length := pair[0], pair[1]
			if number < 0 || number > checkpoint.MaxNumber || length > checkpoint.MaxShardBytes {
				return nil, refuse("%w: rank %d gives shard %d with %d bytes; the numbers are 0 to %d, and the limit is %d bytes",
					proc.ErrCount, rank, number, length, checkpoint.MaxNumber, checkpoint.MaxShardBytes)
			}
			shards = append(shards, shard{checkpoint.Entry{Number: uint32(number), Length: uint32(length)}, [2]int{rank, g.partners[rank]}})
		}
	}
	slices.SortStableFunc(shards, byNumber)
	for i := 1; i < len(shards); i++ {
		if a, b := shards[i-1], shards[i]; a.Number == b.Number {
			return nil, refuse("%w: ranks %d and %d both give shard %d", proc.ErrOp, a.holders[0], b.holders[0], a.Number)
		}
	}
	return shards, nil
}

func byNumber(a, b shard) int { return cmp.Compare(a.Number, b.Number) }

func (g *Generation) commit(ctx context.Context, s *store, state State, kind commitKind) error {
	offers, err := coll.Allgatherv(ctx, g.comm, offerOf(state, kind))
	if err != nil {
		return err
	}
	given, err := g.shardsOf(offers)
	if err != nil {
		return err
	}
	next := &snapshot{step: state.Step, shards: given, held: map[uint32][]byte{}}
	if kind == amending && s.allLost {
		return s.loss()
	} else if kind == amending && s.committed != nil {
		next.inherit(s.committed)
	}
	if len(next.shards) > checkpoint.MaxShards {
		return refuse("%w: the commit has %d shards, and the limit is %d", proc.ErrCount, len(next.shards), checkpoint.MaxShards)
	}
	for number, data := range state.Shards {
		next.held[uint32(number)] = slices.Clone(data)
	}
	var moves []move
	for _, sh := range given {
		if sh.holders[0] != sh.holders[1] {
			moves = append(moves, move{sh.Entry, sh.holders[0], sh.holders[1]})
		}
	}
	copies, err := g.transfer(ctx, moves, next.held)
	if err != nil {
		return err
	}
	maps.Copy(next.held, copies)
	if err := g.seal(ctx, s, next); err != nil {
		return err
	}
	g.noteProgress()
	return nil
}

// inherit adds the shards of an earlier commit that s lacks.
func (s *snapshot) inherit(earlier *snapshot) {
	var kept []shard
	for _, sh := range earlier.shards {
		if _, replaced := s.find(sh.Number); replaced {
			continue
		}
		kept = append(kept, sh)
		if data, ok := earlier.held[sh.Number]; ok {
			s.held[sh.Number] = data
		}
	}
	s.shards = slices.SortedFunc(slices.Values(slices.Concat(s.shards, kept)), byNumber)
}

// seal makes a commit of a snapshot of which this rank holds all that it should.
func (g *Generation) seal(ctx context.Context, s *store, next *snapshot) error {
	g.commits++
	next.id, s.staged = commitID{int64(g.turn.Number), g.commits}, next
	if err := coll.Barrier(ctx, g.comm); err != nil {
		return err
	}
	s.committed, s.staged, s.allLost = next, nil, false
	g.process.member.Committed(g.turn.Number)
	return nil
}
