package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/weft/weft/internal/base/mainfunc"
)

// Main joins the job, runs fn and leaves. If any of that fails, it prints the
// rank and the error and exits with status 1, and other ranks see this one die.
//
// SIGINT or SIGTERM ends the context, and a second one kills the process. A
// peer's death does not end it: the calls that need that peer fail instead.
//
// If GOMAXPROCS would be 1, and is not set in the environment, Main makes it 2,
// so that peers get prompt answers while fn computes.
func Main(fn func(ctx context.Context, world *Comm) error, opts ...Option) {
	ctx, end := mainfunc.Begin()
	defer end()

	job, err := Init(ctx, opts...)
	if err != nil {
		exit(err.Error())
	}
	ep := job.inner().World().Endpoint()
	defer ep.Profile.SaveSamples() // for a panic, which may hold the engine's lock
	defer context.AfterFunc(ctx, ep.Engine.ExpectDeaths)()
	if err = fn(ctx, job.World()); err == nil {
		err = job.Close(context.Background())
	}
	if err != nil {
		// The exit itself is the death that peers see. Anything earlier could let
		// one of them fail first, and be taken for the cause.
		blame := Undefined
		if gone, ok := errors.AsType[*PeerError](err); ok && !errors.Is(gone, ErrLeft) {
			blame = gone.Rank
		}
		job.inner().Abandon(blame)
		if job.inner().Reported() && (blame != Undefined || errors.Is(err, context.Canceled)) {
			os.Exit(1) // a line from each rank would only bury the hang report
		}
		prefix := fmt.Sprintf("weft: rank %d: ", job.World().Rank())
		exit(prefix + strings.TrimPrefix(err.Error(), prefix))
	}
}

func exit(message string) {
	fmt.Fprintln(os.Stderr, message)
	os.Exit(1)
}
