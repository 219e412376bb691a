package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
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
	if runtime.GOMAXPROCS(0) == 1 && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(2)
	}
	defer exitOnSecondSignal()()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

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

// exitOnSecondSignal counts signals until stop is called. Restoring their usual
// effect after the first would lose a second that comes at once, and would do
// nothing in a process that inherited SIGINT ignored.
func exitOnSecondSignal() (stop func()) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		// The statuses are those that a shell reports for these signals.
		switch <-signals {
		case os.Interrupt:
			os.Exit(130)
		case syscall.SIGTERM:
			os.Exit(143)
		}
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
	}
}

func exit(message string) {
	fmt.Fprintln(os.Stderr, message)
	os.Exit(1)
}
