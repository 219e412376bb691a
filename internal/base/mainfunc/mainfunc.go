// Package mainfunc sets up a process whose main function has handed its work to weft.
package mainfunc

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"syscall"
)

// Begin returns a context that SIGINT or SIGTERM ends. Until end is called, a second of those ends
// the process. It also makes sure of a second thread, unless the user has chosen how many.
func Begin() (ctx context.Context, end func()) {
	if runtime.GOMAXPROCS(0) == 1 && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(2)
	}
	stopCounting := exitOnSecondSignal()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	return ctx, func() {
		stop()
		stopCounting()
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
