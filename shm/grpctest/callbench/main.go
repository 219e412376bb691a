// Callbench times calls of 128 bytes each way between two processes, with weft, net/rpc and gRPC.
// From the module's folder:
//
//	weft run -n 2 ./callbench
//
// The libraries take turns in each round, and a figure is the total time over the total calls.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

const (
	client, server = 0, 1
	requestBytes   = 128
)

// A path is how the two processes are connected.
type path string

const (
	local     path = "local" // shared memory for weft, and a Unix socket for the others
	plain     path = "tcp"
	encrypted path = "tls"
)

// An echo makes one call, whose reply is its request.
type echo func(ctx context.Context, request []byte) ([]byte, error)

// A library connects the ranks by a path. It is called on both, and only the client's echo is used.
type library struct {
	name    string
	connect func(ctx context.Context, world *proc.Comm, p path) (e echo, end func(), err error)
}

var libraries = []library{{"weft", connectWeft}, {"net/rpc", connectNetRPC}, {"gRPC", connectGRPC}}

var (
	rounds = flag.Int("rounds", 9, "`number` of rounds")
	period = flag.Duration("time", 200*time.Millisecond, "how long each library has in a round")
	paths  = flag.String("paths", "local,tcp,tls", "`list` of the paths to time")
)

func main() {
	flag.Parse()
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		if world.Size() != 2 {
			return errors.New("it takes two ranks")
		}
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
		if world.Rank() == client {
			fmt.Fprintln(table, "path\tcallers\tweft µs\tnet/rpc µs\tgRPC µs\tweft over net/rpc\t")
		}
		for p := range strings.SplitSeq(*paths, ",") {
			if err := compare(ctx, world, path(p), table); err != nil {
				return fmt.Errorf("%s: %w", p, err)
			}
		}
		return table.Flush()
	})
}

func compare(ctx context.Context, world *proc.Comm, p path, table *tabwriter.Writer) error {
	var echoes []echo
	for _, l := range libraries {
		e, end, err := l.connect(ctx, world, p)
		if err != nil {
			return fmt.Errorf("%s: %w", l.name, err)
		}
		defer end()
		echoes = append(echoes, e)
	}
	for _, callers := range []int{1, 256} {
		if world.Rank() == client {
			µs, err := alternate(ctx, echoes, callers)
			if err != nil {
				return err
			}
			fmt.Fprintf(table, "%s\t%d\t%.2f\t%.2f\t%.2f\t%.3f\t\n", p, callers, µs[0], µs[1], µs[2], µs[0]/µs[1])
		}
	}
	return coll.Barrier(ctx, world)
}

// alternate returns each echo's microseconds for a call. A first round warms up, and does not count.
func alternate(ctx context.Context, echoes []echo, callers int) ([]float64, error) {
	µs, calls := make([]float64, len(echoes)), make([]int64, len(echoes))
	for round := range 1 + *rounds {
		for i, e := range echoes {
			began := time.Now()
			n, err := callForPeriod(ctx, e, callers)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", libraries[i].name, err)
			}
			if round > 0 {
				µs[i], calls[i] = µs[i]+float64(time.Since(began).Microseconds()), calls[i]+n
			}
		}
	}
	for i := range µs {
		µs[i] /= float64(calls[i])
	}
	return µs, nil
}

func callForPeriod(ctx context.Context, e echo, callers int) (int64, error) {
	var over atomic.Bool
	var calls atomic.Int64
	var running sync.WaitGroup
	failures := make([]error, callers)
	time.AfterFunc(*period, func() { over.Store(true) })
	for caller := range callers {
		running.Go(func() {
			request, n := bytes.Repeat([]byte{byte(caller)}, requestBytes), int64(0)
			for ; !over.Load(); n++ {
				request[0] = byte(n)
				if reply, err := e(ctx, request); err != nil || !bytes.Equal(reply, request) {
					failures[caller] = errors.Join(errors.New("a call did not return its request"), err)
					return
				}
			}
			calls.Add(n)
		})
	}
	running.Wait()
	return calls.Load(), errors.Join(failures...)
}
