// Package bench measures weft through its public API. It is what `weft bench`
// runs, and any program can run it on a communicator of its own.
//
// Every benchmark is a loop of identical rounds, which one method warms up,
// times in batches and verifies. The command carries a twin in C for MPI, so a
// change to the work or the method here belongs in that twin as well.
package bench

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weft/weft/proc"
)

// Benchmark is one kind of work to measure. All returns the valid ones.
type Benchmark struct {
	Name       string // a slash sets off a variant, as in "put/created"
	Summary    string // one line for a list of benchmarks; variants share it
	Sizes      []int  // the sizes, in bytes, that show the most in a short run
	FixedSize  bool   // the work has only its one size, and ignores any other
	Window     string // "allocated" or "created" if the work is one-sided
	Goroutines int    // how many of each rank's call the library at once, if several do
	Collective bool   // the work is a collective operation
	GoOnly     bool   // the work has no twin in C

	unit unit
	run  func(context.Context, trial) (Result, error)
}

// All returns every benchmark.
func All() []Benchmark {
	all := []Benchmark{
		{Name: "latency", Summary: "one-way time of a blocking ping-pong", Sizes: spread(), run: pingPong},
		{Name: "bandwidth", Summary: "bytes a second, in windows of 64 nonblocking sends", Sizes: []int{4 << 10, 64 << 10, 1 << 20}, unit: gigabytesPerSecond, run: stream},
		{Name: "bibandwidth", Summary: "bytes a second, with such windows going both ways", Sizes: []int{4 << 10, 64 << 10, 1 << 20}, unit: gigabytesPerSecond, run: streamBothWays},
		{Name: "rate", Summary: "messages a second, in one-way windows", Sizes: []int{8, 256}, unit: millionsPerSecond, run: stream},
		{Name: "goroutines", Summary: "messages a second, from 4 goroutines to 4 others", Sizes: []int{8}, FixedSize: true, Goroutines: streamCount, unit: millionsPerSecond, run: streamConcurrently},
		{Name: "wildcard", Summary: "one-way time of a ping-pong with AnySource and AnyTag", Sizes: []int{8}, run: wildPingPong},
		{Name: "halo", Summary: "time to exchange messages with both neighbours in a ring", Sizes: []int{8, 8 << 10}, run: halo},
		{Name: "halo-alloc", Summary: "the same, sent from slices of proc.Alloc", Sizes: []int{1 << 20}, run: haloFromAllocated},
		{Name: "sendrecv", Summary: "time of a Sendrecv round a ring", Sizes: []int{8, 8 << 10}, run: shift},
	}
	all = append(all, collectives()...)
	for _, b := range []Benchmark{
		{Name: "put", Summary: "time of a Put and a Flush", Sizes: spread(), run: put},
		{Name: "get", Summary: "time of a Get and a Flush", Sizes: spread(), run: get},
		{Name: "accumulate", Summary: "time to add int64 values with Accumulate and a Flush", Sizes: spread(), run: accumulate},
		{Name: "atomic", Summary: "time of a fetch-and-add", Sizes: []int{8}, FixedSize: true, run: fetchAndAdd},
	} {
		for _, window := range []string{allocated, created} {
			variant := b
			variant.Name, variant.Sizes, variant.Window = b.Name+"/"+window, slices.Clone(b.Sizes), window
			all = append(all, variant)
		}
	}
	all = append(all, Benchmark{
		Name: "fence", Summary: "time of a Put to a created window and a Fence", Sizes: []int{8}, Window: created, run: putAndFence,
	}, Benchmark{
		Name: "busy-target", Summary: "time of Lock, FetchAndOp and Unlock while the target computes",
		Sizes: []int{8}, FixedSize: true, Window: created, run: busyTarget,
	})
	for _, b := range []Benchmark{
		{Name: "solver", Summary: "time of a halo exchange, 1 µs of work and an allreduce", run: solver},
		{Name: "solver-listener", Summary: "the same, while another goroutine waits in Recv", Goroutines: 2, run: solverWithListener},
		{Name: "server", Summary: "round trip to a server that answers from a new goroutine", Goroutines: 2, run: spawningServer},
		{Name: "server-load", Summary: "a server's use of a processor at 500 requests a second", unit: percentOfRequestTime, run: lightLoad},
		{Name: "pingpongs-1", Summary: "round trip of one goroutine's ping-pong", run: pingPongs(1)},
		{Name: "pingpongs-4", Summary: "time for a round trip, of 4 goroutines' all added", Goroutines: 4, run: pingPongs(4)},
		{Name: "pingpongs-64", Summary: "time for a round trip, of 64 goroutines' all added", Goroutines: 64, run: pingPongs(64)},
	} {
		b.Sizes, b.FixedSize, b.GoOnly = []int{8}, true, true
		all = append(all, b)
	}
	all = append(all, Benchmark{
		Name: "lone-pair", Summary: "one-way time between ranks 0 and 1 while the others sleep", Sizes: []int{8}, GoOnly: true, run: lonePair,
	})
	return append(all, frameBenchmarks()...)
}

func collectives() []Benchmark {
	all := []Benchmark{
		{Name: "allreduce", Summary: "time to sum float64 values over all ranks", Sizes: spread(), run: allreduce},
		{Name: "bcast", Summary: "time of a broadcast and the barrier that awaits it", Sizes: spread(), run: bcast},
		{Name: "barrier", Summary: "time of a barrier", Sizes: []int{0}, FixedSize: true, run: barrier},
		{Name: "alltoall", Summary: "time for each rank to send a block to each", Sizes: spread(), run: alltoall},
		{Name: "bcast-roots", Summary: "time of a broadcast, from each root in turn", run: bcastRoots},
		{Name: "reduce", Summary: "time to sum float64 values, at each root in turn", run: reduce},
		{Name: "gather", Summary: "time to collect all ranks' blocks, at each root in turn", run: gather},
		{Name: "scatter", Summary: "time to give each rank a block, from each root in turn", run: scatter},
		{Name: "allgather", Summary: "time for each rank to collect all ranks' blocks", run: allgather},
		{Name: "gatherv", Summary: "gather, with a length for each rank's part", run: gatherv},
		{Name: "scatterv", Summary: "scatter, with a length for each rank's part", run: scatterv},
		{Name: "allgatherv", Summary: "allgather, with a length for each rank's part", run: allgatherv},
		{Name: "alltoallv", Summary: "alltoall, with a length for each rank's part", run: alltoallv},
		{Name: "reduce-scatter", Summary: "time to sum a block of float64 values for each rank", run: reduceScatter},
		{Name: "scan", Summary: "time of a prefix sum, with a barrier after every 64", run: scan},
		{Name: "exscan", Summary: "the same, without each rank's own values", run: exscan},
		{Name: "iallreduce", Summary: "time of an Iallreduce and a Wait", run: iallreduce},
		{Name: "iallreduce-test", Summary: "time of an Iallreduce and a loop of Test", run: iallreduceTested},
		{Name: "allreduce-persistent", Summary: "time to Start a persistent allreduce and Wait", GoOnly: true, run: allreducePersistent},
		{Name: "iallreduce-overlap", Summary: "time of an Iallreduce, 50 µs of work and a Wait", run: iallreduceOverlapped},
		{Name: "allreduce-work", Summary: "time of an Allreduce and then 50 µs of work", run: allreduceThenWork},
	}
	for i := range all {
		all[i].Collective = true
		if all[i].Sizes == nil {
			all[i].Sizes = []int{8, 8 << 10}
		}
	}
	return all
}

func spread() []int { return []int{8, 1 << 10, 64 << 10, 1 << 20} }

// Result is the time of one operation, in nanoseconds. The median and the 99th
// percentile are taken over rank 0's batches of operations.
type Result struct {
	Median, P99 float64
	Mean        float64 // by the time until every rank had finished, garbage collections and all
	Transport   string  // what joins rank 0 to rank n/2 of n, its partner where ranks work in pairs
}

// Measure times the benchmark on operations of size bytes for about the given
// time, after warming up for a quarter as long. It fails if any data arrives
// damaged.
//
// Every rank of c calls it with the same arguments, and sends nothing else on c
// meanwhile. Only rank 0 gets a result.
func (b Benchmark) Measure(ctx context.Context, c *proc.Comm, size int, budget time.Duration) (Result, error) {
	switch {
	case b.run == nil:
		return Result{}, fmt.Errorf("bench: the benchmark %q does not come from All", b.Name)
	case c.Size() < 2:
		return Result{}, fmt.Errorf("bench %s: it takes at least 2 ranks, not %d", b.Name, c.Size())
	case size < 0:
		return Result{}, fmt.Errorf("bench %s: the size %d is negative", b.Name, size)
	case budget <= 0:
		return Result{}, fmt.Errorf("bench %s: the time %v is not positive", b.Name, budget)
	}
	result, err := b.run(ctx, trial{comm: c, size: size, budget: budget, window: b.Window})
	if err != nil {
		return Result{}, fmt.Errorf("bench %s of %d bytes: %w", b.Name, size, err)
	}
	return result, nil
}

// Figure restates the time of one operation of size bytes in the unit in which
// the benchmark is usually quoted, and names that unit.
func (b Benchmark) Figure(size int, nanoseconds float64) (value float64, unit string) {
	switch b.unit {
	case gigabytesPerSecond:
		return float64(size) / nanoseconds, "GB/s"
	case millionsPerSecond:
		return 1e3 / nanoseconds, "M/s"
	case percentOfRequestTime:
		return 100 * nanoseconds / float64(requestTime), "%"
	default:
		return nanoseconds / 1e3, "µs"
	}
}

type unit int

const (
	microseconds unit = iota
	gigabytesPerSecond
	millionsPerSecond
	percentOfRequestTime
)
