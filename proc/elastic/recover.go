package elastic

import (
	"context"
	"maps"
	"slices"

	"github.com/weft/weft/internal/checkpoint"
	"github.com/weft/weft/proc/coll"
)

// A claim is what a rank says of itself as a generation begins.
type claim struct {
	Committed, Staged commitID
	Recovered         int64
	Location          location
}

func (c claim) has(id commitID) bool { return c.Committed == id || c.Staged == id }

// choose returns the latest commit that any rank, living or dead, may have returned from. That is
// one which some rank has committed, or which all have staged that were there to do so.
func choose(claims []claim) (chosen commitID) {
	staged := map[commitID]bool{}
	for _, c := range claims {
		staged[c.Staged] = true
		if c.Committed.compare(chosen) > 0 {
			chosen = c.Committed
		}
	}
	for id := range staged {
		if id.compare(chosen) > 0 && !slices.ContainsFunc(claims, func(c claim) bool { return c.Recovered >= id.Generation && !c.has(id) }) {
			chosen = id
		}
	}
	return chosen
}

// recover has the ranks agree on the last commit, and gives each of its shards two holders among those
// that stay. No copy is dropped until all the new ones are made.
func (g *Generation) recover(ctx context.Context, s *store) error {
	claims := make([]claim, g.comm.Size())
	own := claim{s.committed.idOrZero(), s.staged.idOrZero(), int64(s.recovered), locate(g.process.settings)}
	if err := coll.Allgather(ctx, g.comm, []claim{own}, claims); err != nil {
		return err
	}
	var staying []int
	for rank, p := range g.turn.Members {
		if !p.Leaving {
			staying = append(staying, rank)
		}
	}
	g.partners = pair(staying, claims)

	id := choose(claims)
	if id == (commitID{}) || id.Generation < int64(g.turn.Committed) {
		s.committed, s.staged, s.recovered, s.allLost = nil, nil, g.Number, g.turn.Committed > 0
		return coll.Barrier(ctx, g.comm)
	}
	if err := g.adopt(ctx, s, id, slices.IndexFunc(claims, func(c claim) bool { return c.has(id) })); err != nil {
		return err
	}
	return g.replicate(ctx, s.committed)
}

// adopt makes a commit, which the given rank knows, this rank's last.
func (g *Generation) adopt(ctx context.Context, s *store, id commitID, source int) error {
	next := &snapshot{id: id, held: map[uint32][]byte{}}
	var index checkpoint.Index
	for _, known := range []*snapshot{s.committed, s.staged} {
		if known.idOrZero() == id {
			index, next.held = known.index(), known.held
		}
	}
	if g.comm.Rank() != source {
		index = checkpoint.Index{}
	}
	if err := coll.BcastValue(ctx, g.comm, source, &index); err != nil {
		return err
	}
	next.step = index.Step
	for _, e := range index.Shards {
		next.shards = append(next.shards, shard{e, [2]int{nobody, nobody}})
	}
	s.committed, s.staged, s.recovered, s.allLost = next, nil, g.Number, false
	return nil
}

func (g *Generation) replicate(ctx context.Context, s *snapshot) error {
	holdings, err := coll.Allgatherv(ctx, g.comm, slices.Collect(maps.Keys(s.held)))
	if err != nil {
		return err
	}
	holders := map[uint32][]int{}
	for rank, numbers := range holdings {
		for _, number := range numbers {
			holders[number] = append(holders[number], rank)
		}
	}
	var moves []move
	for i := range s.shards {
		sh, have := &s.shards[i], holders[s.shards[i].Number]
		if len(have) == 0 {
			continue
		}
		sh.holders = place(have, g.partners, i)
		for _, to := range slices.Compact(slices.Clone(sh.holders[:])) {
			if !slices.Contains(have, to) {
				moves = append(moves, move{sh.Entry, have[0], to})
			}
		}
	}
	copies, err := g.transfer(ctx, moves, s.held)
	if err != nil {
		return err
	}
	maps.Copy(s.held, copies)
	if err := coll.Barrier(ctx, g.comm); err != nil {
		return err
	}
	for _, sh := range s.shards {
		if !slices.Contains(sh.holders[:], g.comm.Rank()) {
			delete(s.held, sh.Number)
		}
	}
	return nil
}
