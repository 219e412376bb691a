// Package elastic runs a job whose ranks may die, be replaced, join and leave.
//
// A program gives one function, which is called with a new world for each generation. When the
// members change, the function's context ends. Once it has returned everywhere, the next generation
// forms and it is called again, in processes that keep their memory.
//
// What must outlast a process goes through [Generation.Commit], which keeps a copy on another rank,
// and [Generation.Checkpoint], which keeps one in a folder.
//
// Something else starts the processes, and starts them again: "weft run --restarts", or any
// supervisor that gives them WEFT_RANK, WEFT_SIZE, WEFT_ROOT and WEFT_SECRET. WEFT_SIZE is the number
// of ranks with which the job starts. With none of those, it is a job of one rank.
package elastic

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/base/mainfunc"
	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/checkpoint"
	"github.com/weft/weft/internal/roster"
	"github.com/weft/weft/proc"
)

var (
	// ErrLost reports that both copies of a committed shard have gone with their ranks.
	ErrLost = errors.New("committed state is lost")
	// ErrDamaged reports a checkpoint that is not whole, or is of a later version of the format.
	ErrDamaged = checkpoint.ErrDamaged
)

// WithSizes sets the least and the most ranks that a generation has, as WEFT_MIN_SIZE and
// WEFT_MAX_SIZE do. Both are WEFT_SIZE by default, which must lie between them. With fewer than the
// least, the job waits for more. A process joins by starting with any free rank below the most.
func WithSizes(least, most int) proc.Option {
	return func(g *settings.Given) {
		g.Vars[settings.EnvMinSize], g.Vars[settings.EnvMaxSize] = strconv.Itoa(least), strconv.Itoa(most)
	}
}

// Main is [Run] for a whole process. SIGINT or SIGTERM asks to leave the job, and a second one kills
// the process. An error is printed, and the process exits with status 1. It sets GOMAXPROCS as
// [proc.Main] does.
func Main(fn func(ctx context.Context, g *Generation) error, opts ...proc.Option) {
	ctx, end := mainfunc.Begin()
	defer end()
	if err := Run(ctx, fn, opts...); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// Run calls fn once in each generation that this process is in. The options apply to them all.
//
// The function's context ends when the generation does. It should then return soon, with any
// result, since the next waits for it. The job has finished, and Run returns nil, when fn has returned
// nil on every rank of a generation that has not ended. A death just before that has it called
// again, so its last acts may be repeated.
//
// If fn fails while its generation goes on, Run returns the error, and to the others this rank has
// died. If that is [ErrLost] or [ErrDamaged], the whole job fails. So it does when one rank has died
// ten times in a row in generations that neither committed nor lasted ten seconds. A rank also gives
// up after waiting for a generation for WEFT_JOIN_TIMEOUT.
//
// The end of ctx asks to leave, as [Generation.Leave] does. Run returns nil once the others hold
// what this rank did. If they are all leaving too, it returns what fn last did. If it cannot reach the
// meeting point for ten seconds, it leaves all the same, with an error.
func Run(ctx context.Context, fn func(ctx context.Context, g *Generation) error, opts ...proc.Option) error {
	s, err := resolve(opts)
	if err != nil {
		return fmt.Errorf("weft: elastic: %w", err)
	}
	defer s.MarkJoined()()
	member, err := roster.Join(s)
	if err == nil {
		defer member.Close()
		defer context.AfterFunc(ctx, member.Leave)()
		p := &process{settings: s, opts: opts, member: member, fn: fn}
		err = p.run(ctx)
	}
	if err != nil {
		prefix := fmt.Sprintf("weft: rank %d: ", s.Rank)
		return errs.Describe(err, prefix+strings.TrimPrefix(err.Error(), prefix))
	}
	return nil
}

func resolve(opts []proc.Option) (*settings.Settings, error) {
	if clock.Faked() {
		return nil, fmt.Errorf("%w inside a synctest bubble", errors.ErrUnsupported)
	}
	given := settings.OfProcess()
	for _, opt := range opts {
		if opt != nil {
			opt(given)
		}
	}
	given.Elastic = true
	s, err := given.Resolve()
	if err == nil && s.PMI != nil {
		err = fmt.Errorf("%s started this rank, and an elastic job also needs %s and %s", s.Launcher, settings.EnvRoot, settings.EnvSecret)
	}
	return s, err
}
