package elastic

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/checkpoint"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// A checkpoint passes through one rank, a shard at a time, so the others need not see the folder.
const scribe = 0

func (g *Generation) save(ctx context.Context, s *store, dir string) error {
	if err := s.loss(); err != nil {
		return err
	}
	if s.committed == nil {
		return refuse("%w: nothing has been committed", proc.ErrOp)
	}
	if g.comm.Rank() != scribe {
		for _, sh := range s.committed.shards {
			if sh.holders[0] == g.comm.Rank() && sh.holders[1] != scribe {
				if err := proc.Send(ctx, g.comm, scribe, 0, s.committed.held[sh.Number]); err != nil {
					return err
				}
			}
		}
		return g.shareResult(ctx, nil)
	}
	w := checkpoint.Create(dir, s.committed.index())
	defer w.Close()
	var buffer []byte
	for _, sh := range s.committed.shards {
		data, held := s.committed.held[sh.Number]
		if !held {
			buffer = slices.Grow(buffer[:0], int(sh.Length))[:sh.Length]
			if _, err := proc.Recv(ctx, g.comm, sh.holders[0], 0, buffer); err != nil {
				return err
			}
			data = buffer
		}
		w.Write(data)
	}
	return g.shareResult(ctx, w.Finish())
}

// load commits the checkpoint in a folder, if there is one.
func (g *Generation) load(ctx context.Context, s *store, dir string) (err error) {
	var found struct {
		Any   bool
		Index checkpoint.Index
	}
	var r *checkpoint.Reader
	if g.comm.Rank() == scribe {
		if r, err = checkpoint.Open(dir); err == nil {
			defer r.Close()
			found.Any, found.Index = true, r.Index
		} else if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	if err := g.shareResult(ctx, err); err != nil {
		return err
	}
	if err := coll.BcastValue(ctx, g.comm, scribe, &found); err != nil || !found.Any {
		return err
	}
	next := &snapshot{step: found.Index.Step, held: map[uint32][]byte{}}
	for i, e := range found.Index.Shards {
		first := i % g.comm.Size()
		next.shards = append(next.shards, shard{e, [2]int{first, g.partners[first]}})
	}
	if err := g.scatter(ctx, r, next); err != nil {
		return err
	}
	if loss := s.loss(); loss != nil && g.comm.Rank() == scribe {
		g.process.settings.Logger.Warn("going back to the checkpoint", "step", next.step, "cause", loss)
	}
	return g.seal(ctx, s, next)
}

// scatter gives each shard of a checkpoint to its holders. Only the scribe has a reader. Once that
// has failed it sends empty messages, so that nobody waits in vain.
func (g *Generation) scatter(ctx context.Context, r *checkpoint.Reader, s *snapshot) error {
	var failure error
	for _, sh := range s.shards {
		var data []byte
		if r != nil && failure == nil {
			data, failure = r.Next()
		}
		for _, holder := range slices.Compact(sh.holders[:]) {
			var err error
			switch me := g.comm.Rank(); {
			case me == scribe && holder == scribe:
				s.held[sh.Number] = data
			case me == scribe:
				err = proc.Send(ctx, g.comm, holder, 0, data)
			case me == holder:
				s.held[sh.Number], _, err = proc.RecvAlloc[byte](ctx, g.comm, scribe, 0)
			}
			if err != nil {
				return err
			}
		}
	}
	return g.shareResult(ctx, failure)
}

// shareResult gives every rank the scribe's error, as a refusal.
func (g *Generation) shareResult(ctx context.Context, own error) error {
	var result struct {
		Text    string
		Damaged bool
	}
	if own != nil {
		result.Text, result.Damaged = own.Error(), errors.Is(own, ErrDamaged)
	}
	switch err := coll.BcastValue(ctx, g.comm, scribe, &result); {
	case err != nil:
		return err
	case own != nil:
		return refusal{own}
	case result.Damaged:
		return refusal{errs.Describe(ErrDamaged, result.Text)}
	case result.Text != "":
		return refuse("on rank %d: %s", scribe, result.Text)
	}
	return nil
}
