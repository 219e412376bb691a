package elastic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/roster"
	"github.com/weft/weft/proc"
)

// Generation is one job in the life of an elastic one. Its world, and all that is made from that,
// is closed when the function returns.
//
// Its methods that take a context are collective. If one fails because of its context or a lost
// rank, the generation ends, and the next finds out whether a commit has taken effect. Any other
// error is the same on every rank, and changes nothing.
type Generation struct {
	// World has the generation's ranks.
	World *proc.Comm
	// Number rises from 1, and may skip.
	Number int
	// Members holds the WEFT_RANK of each rank of the world, in ascending order. So the two are equal
	// while none is missing, and a replacement takes the dead rank's place.
	Members []int

	process    *process
	turn       roster.Turn
	comm       *proc.Comm // for the store's own traffic
	partners   []int      // for each rank, the one that keeps the copies of its shards
	commits    int64
	progressed atomic.Bool
}

// State is a commit, or one rank's part of it.
type State struct {
	// Step is the program's own name for the commit.
	Step int64
	// Shards holds bytes by their numbers, which are from 0 to 2³¹−1. A commit has at most 2²⁰ shards,
	// of at most 1 GiB each.
	Shards map[int][]byte
}

// Leave asks for this process to leave the job, and returns at once. The generation ends, the rank
// hands its copies of shards to the others, and [Run] returns.
func (g *Generation) Leave() { g.process.member.Leave() }

// begin makes a generation whose world has formed ready for the function.
func (g *Generation) begin() (err error) {
	for _, p := range g.turn.Members {
		g.Members = append(g.Members, p.Rank)
	}
	if g.comm, err = g.World.Dup(g.turn.Ctx); err != nil {
		return err
	}
	(*pt2pt.Comm)(g.comm).MakePrivate("generation")
	return g.collective("recovering the last commit", func(s *store) error { return g.recover(g.turn.Ctx, s) })
}

func (g *Generation) noteProgress() {
	g.progressed.Store(true)
	g.process.member.Progressed(g.Number)
}

// A refusal is an error that every rank gets, before anything has changed.
type refusal struct{ error }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// collective runs an operation on the store. If that fails the ranks may differ, so the generation ends.
func (g *Generation) collective(name string, operation func(*store) error) error {
	s, world := &g.process.store, (*pt2pt.Comm)(g.World)
	s.mu.Lock()
	defer s.mu.Unlock()
	err := g.turn.Ctx.Err()
	if err == nil {
		err = operation(s)
	}
	if err == nil {
		return nil
	}
	if r, ok := errors.AsType[refusal](err); ok {
		return world.Wrap(name, r.error)
	}
	err = world.Wrap(name, cmp.Or(errors.Unwrap(err), err)) // in place of a call that the program has not made
	g.turn.End(err)
	return err
}

// Commit replaces the job's state with the shards that the ranks give, all or none. When it returns
// nil on any rank, each shard is held by its rank and by another, on another host where there is
// one, and later generations get this commit or a later one. It copies the shards.
//
// Ranks that differ in the step, or give the same shard, get [proc.ErrOp]. A state beyond the limits
// gives [proc.ErrCount].
func (g *Generation) Commit(ctx context.Context, state State) error {
	return g.collective("Commit", func(s *store) error { return g.commit(ctx, s, state, replacing) })
}

// Amend is [Generation.Commit] that keeps those shards of the last commit which no rank gives.
func (g *Generation) Amend(ctx context.Context, state State) error {
	return g.collective("Amend", func(s *store) error { return g.commit(ctx, s, state, amending) })
}

// Restore returns the step of the last commit, and a copy of each of its shards that this rank wants,
// whoever committed it. A nil function wants all. Before the first commit, the result is the zero State.
//
// If any shard has lost both its copies, every rank gets [ErrLost]. That lasts until a commit replaces it.
func (g *Generation) Restore(ctx context.Context, wanted func(shard int) bool) (state State, err error) {
	err = g.collective("Restore", func(s *store) (err error) {
		state, err = g.restore(ctx, s, wanted)
		return err
	})
	return state, err
}

// Checkpoint writes the last commit to a folder, in place of any checkpoint there. That stays whole
// until the new one is on the disk. Only rank 0 of the world uses the folder, and makes it if need be,
// so every process that may become the lowest member must see the same one. With no commit
// it gives [proc.ErrOp].
func (g *Generation) Checkpoint(ctx context.Context, dir string) error {
	return g.collective("Checkpoint", func(s *store) error { return g.save(ctx, s, dir) })
}

// Resume is [Generation.Restore] that falls back on the checkpoint in a folder, if there is one: in a
// job that has no commit yet, and with a warning in one that has lost its last. The checkpoint then
// becomes the last commit. One that is not whole gives [ErrDamaged], with the file's name. Only rank 0
// of the world reads the folder.
func (g *Generation) Resume(ctx context.Context, dir string, wanted func(shard int) bool) (state State, err error) {
	err = g.collective("Resume", func(s *store) (err error) {
		if s.committed == nil || s.loss() != nil {
			if err := g.load(ctx, s, dir); err != nil {
				return err
			}
		}
		state, err = g.restore(ctx, s, wanted)
		return err
	})
	return state, err
}
