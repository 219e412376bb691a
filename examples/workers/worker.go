package main

import (
	"context"
	"os"

	"github.com/weft/weft/proc"
)

// crashStatus is the exit status of a worker that dies on purpose.
const crashStatus = 3

// work does tasks until the master says stop. If the master dies, Recv fails, so
// no worker is left waiting.
func work(ctx context.Context, world *proc.Comm, crash bool) error {
	next := make([]task, 1)
	for {
		status, err := proc.Recv(ctx, world, masterRank, proc.AnyTag, next)
		if err != nil || status.Tag == tagStop {
			return err
		}
		if crash {
			// Exiting without closing the job is a death, just as being killed is.
			os.Exit(crashStatus)
		}
		if err := proc.Send(ctx, world, masterRank, tagCount, []int64{next[0].countPrimes()}); err != nil {
			return err
		}
	}
}
