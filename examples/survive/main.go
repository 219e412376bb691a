// Survive finishes a computation although ranks die, whichever they are.
//
// It adds up the lengths of the Collatz sequences that start below a limit. The
// ranks share each batch of numbers and sum their results. When that fails, the
// survivors shrink their communicator, go back to the last batch that all of them
// finished, and share the rest among fewer.
//
//	weft run -n 4 ./examples/survive
//	weft run -n 4 --keep-going ./examples/survive -crashes 1
//
// Without --keep-going the launcher stops the job at the first death. With it
// the job finishes, though the launcher still exits with the dead rank's status.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

const (
	batches     = 20
	crashStatus = 3
)

func main() {
	limit := flag.Uint64("limit", 1_000_000, "follow the sequences that start below this `number`")
	crashes := flag.Int("crashes", 0, "`number` of ranks, from rank 0 up, that die on the way")
	flag.Parse()

	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		s := survivor{comm: world, limit: *limit, crashAt: -1}
		if world.Rank() < *crashes {
			s.crashAt = batches/2 + world.Rank()%(batches/2)
		}
		total, err := s.run(ctx)
		if err != nil {
			return err
		}
		// Every survivor reports, since any one of them could be the next to die.
		fmt.Printf("rank %d: %d steps below %d, finished by %d of %d ranks\n", world.Rank(), total, *limit, s.comm.Size(), world.Size())
		return nil
	})
}

// A survivor is one rank's state. Every rank keeps every result, so none dies with
// something that the others need.
type survivor struct {
	comm    *proc.Comm
	limit   uint64
	sums    []uint64 // of the finished batches
	crashAt int      // the batch in which this rank dies
}

func (s *survivor) run(ctx context.Context) (total uint64, err error) {
	for {
		// A rank that has left counts too: it may have finished the last batch just
		// before a death kept this rank from doing so.
		err = s.compute(ctx)
		if _, gone := errors.AsType[*proc.PeerError](err); !gone {
			break
		}
		if s.comm, err = s.comm.Shrink(ctx); err != nil {
			break
		}
	}
	for _, sum := range s.sums {
		total += sum
	}
	return total, err
}

// compute works through the remaining batches, until a collective fails.
func (s *survivor) compute(ctx context.Context) error {
	// A collective that meets a death may succeed on some ranks and fail on others,
	// so the survivors first agree on where they are.
	finished := []int64{int64(len(s.sums))}
	if err := coll.Allreduce(ctx, s.comm, finished, finished, proc.Min); err != nil {
		return err
	}
	for s.sums = s.sums[:finished[0]]; len(s.sums) < batches; {
		sum := []uint64{s.share(len(s.sums))}
		if len(s.sums) == s.crashAt {
			os.Exit(crashStatus)
		}
		if err := coll.Allreduce(ctx, s.comm, sum, sum, proc.Sum); err != nil {
			return err
		}
		s.sums = append(s.sums, sum[0])
	}
	return nil
}

// share returns this rank's part of a batch's sum. The numbers are dealt out to the
// batches like cards, and those of a batch to the ranks that are left.
func (s *survivor) share(batch int) (sum uint64) {
	for n := uint64(1 + batch + batches*s.comm.Rank()); n < s.limit; n += uint64(batches * s.comm.Size()) {
		sum += steps(n)
	}
	return sum
}

// steps returns how long the Collatz sequence from n takes to reach 1.
func steps(n uint64) (count uint64) {
	for ; n != 1; count++ {
		if n%2 == 0 {
			n /= 2
		} else {
			n = 3*n + 1
		}
	}
	return count
}
