//go:build unix

package proc_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

func processorTime(r *testjob.Rank) time.Duration {
	var usage syscall.Rusage
	r.Must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func TestWaitingRanksUseNoProcessor(t *testing.T) {
	t.Parallel()
	const wait = 3 * time.Second
	bothTransports(t, func(t *testing.T, c testjob.Config) {
		c.Spawn(t, 3, func(r *testjob.Rank) {
			greetAll(r, 1)
			start, before := time.Now(), processorTime(r)
			switch r.ID {
			case 0:
				time.Sleep(wait)
				with(r, 1).mark()
				with(r, 2).awaitMark()
			case 1:
				with(r, 0).awaitMark()
			case 2:
				r.Must(proc.Ssend[byte](r.Ctx, r.World, 0, markTag, nil))
			}
			if used, took := processorTime(r)-before, time.Since(start); used > took/100 {
				r.Fatalf("used a processor for %v of %v", used, took)
			}
		}).Wait()
	})
}
