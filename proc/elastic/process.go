package elastic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/roster"
	"github.com/weft/weft/proc"
)

const (
	// A generation that lasts this long has made progress, even with no commit.
	steadyTime = 10 * time.Second
	// So many in a row may end without any, although their members stay the same.
	maxVainGenerations = 10

	// The function may fail because its generation is ending before this rank hears of that. The news
	// is awaited for this long, or for longer if the error looks like it.
	newsTime, likelyNewsTime = 100 * time.Millisecond, 3 * time.Second

	// closeTime bounds the goodbye to a generation, some of whose ranks may be out of reach.
	closeTime = time.Second
)

// fatal are the errors that no restart can mend. A failure's code is its place here, from 1.
var fatal = []error{ErrLost, ErrDamaged}

// A process is one call of Run.
type process struct {
	settings *settings.Settings
	opts     []proc.Option
	member   *roster.Member
	fn       func(context.Context, *Generation) error
	store    store

	called bool  // the function has been
	result error // and has last returned this

	lastMembers []roster.Place
	vain        int // the generations in a row that have had those, and have made no progress
}

// An ending says how a generation went on this rank.
type ending struct {
	over bool  // the process has no further part in the job
	err  error // why, or else what has ended the generation
}

func (p *process) run(ctx context.Context) error {
	for {
		turn, err := p.member.Next(ctx)
		switch {
		case errors.Is(err, roster.ErrFinished), errors.Is(err, roster.ErrDismissed) && p.called:
			return nil
		case errors.Is(err, roster.ErrDismissed), errors.Is(err, roster.ErrDisbanded):
			return p.unfinished(ctx)
		case err != nil:
			if f, ok := errors.AsType[*roster.Failure](err); ok && f.Code > 0 && f.Code <= len(fatal) {
				return errs.Describe(fatal[f.Code-1], f.Reason)
			}
			return err
		}
		g := &Generation{Number: turn.Number, process: p, turn: turn}
		end := p.live(g)
		if end.over {
			return end.err
		}
		if p.inVain(g) {
			return fmt.Errorf("%d generations in a row have ended with no progress, and the last because: %w", p.vain, end.err)
		}
	}
}

// unfinished returns the result of a rank that leaves with nothing handed over.
func (p *process) unfinished(ctx context.Context) error {
	if !p.called {
		return fmt.Errorf("stopped before its first generation: %w", context.Cause(ctx))
	}
	if p.result != nil {
		return fmt.Errorf("stopped before the job had finished: %w", p.result)
	}
	return nil
}

// inVain reports whether too many generations have come to nothing, for no reason that a change of members could mend.
func (p *process) inVain(g *Generation) bool {
	same := slices.EqualFunc(p.lastMembers, g.turn.Members, func(a, b roster.Place) bool { return a.Process == b.Process })
	if !same || g.progressed.Load() {
		p.lastMembers, p.vain = g.turn.Members, 0
		return false
	}
	p.vain++
	return p.vain == maxVainGenerations
}

// live takes part in one generation, from forming its job to closing it.
func (p *process) live(g *Generation) (end ending) {
	turn := g.turn
	defer turn.End(roster.ErrChange)
	job, err := proc.Init(turn.Ctx, append(slices.Clip(p.opts), p.placeIn(turn))...)
	if err != nil {
		return ending{err: err}
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.Background(), closeTime)
		defer cancel()
		turn.End(roster.ErrChange)
		if err := job.Close(ctx); end.over && ctx.Err() == nil {
			end.err = cmp.Or(end.err, err) // what checking has found
		}
	}()
	g.World = job.World()
	(*pt2pt.Comm)(g.World).Endpoint().Engine.OnDeparture(turn.End)
	if err := g.begin(); err != nil {
		return ending{err: err}
	}
	if turn.IsHandover() {
		g.noteProgress()
		return ending{err: roster.ErrChange}
	}
	p.member.Running()
	p.settings.Logger.Info("a generation has formed", "generation", g.Number, "members", g.Members)
	defer time.AfterFunc(steadyTime, g.noteProgress).Stop()
	p.called, p.result = true, p.fn(turn.Ctx, g)
	return p.conclude(g)
}

// placeIn returns the option that joins a generation's job.
func (p *process) placeIn(turn roster.Turn) proc.Option {
	return func(g *settings.Given) {
		for _, opt := range []proc.Option{
			proc.WithRank(turn.Index), proc.WithSize(len(turn.Members)), proc.WithRoot(p.member.Meeting.Root), proc.WithSecret(string(p.member.Meeting.Secret)),
		} {
			opt(g)
		}
		g.Vars[settings.EnvServed], g.Generation = "1", turn.Number
	}
}

// conclude finds out what the function's return means.
func (p *process) conclude(g *Generation) ending {
	ctx, err := g.turn.Ctx, p.result
	switch code := slices.IndexFunc(fatal, func(kind error) bool { return errors.Is(err, kind) }); {
	case code >= 0:
		p.member.EndJob(&roster.Failure{Reason: "the job has failed: " + err.Error(), Code: 1 + code})
		return ending{true, err}
	case err == nil && ctx.Err() == nil:
		if err := g.agreeToFinish(); err != nil {
			return ending{err: err}
		}
		p.member.EndJob(nil)
		return ending{over: true}
	}
	patience, level := newsTime, slog.LevelWarn
	if err == nil || followsFromChange(err) {
		patience, level = likelyNewsTime, slog.LevelDebug
	}
	select {
	case <-ctx.Done():
	case <-time.After(patience):
	}
	if ctx.Err() == nil {
		return ending{true, err}
	}
	p.settings.Logger.Log(ctx, level, "the function has returned from a generation that has ended", "generation", g.Number, "error", err)
	return ending{err: context.Cause(ctx)}
}

// agreeToFinish returns nil if every rank calls it. One that does not closes its job instead, and so
// releases the others. One that has had the result does too, so the generation's end only starts a timer.
func (g *Generation) agreeToFinish() error {
	ctx, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	defer context.AfterFunc(g.turn.Ctx, func() { time.AfterFunc(closeTime, giveUp) })()
	_, err := g.comm.Agree(ctx, true)
	return err
}

func followsFromChange(err error) bool {
	_, gone := errors.AsType[*proc.PeerError](err)
	return gone || slices.ContainsFunc([]error{context.Canceled, roster.ErrChange, proc.ErrCanceled, proc.ErrRevoked, proc.ErrClosed},
		func(kind error) bool { return errors.Is(err, kind) })
}
