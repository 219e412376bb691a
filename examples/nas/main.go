// Nas runs the five kernels of the NAS Parallel Benchmarks, and checks their answers.
//
//	weft run -n 4 ./examples/nas KERNEL CLASS
//
// The kernels are ep, cg, mg, ft and is, and the classes S, W and A, from small to large. mg and ft
// need a number of ranks that is a power of two.
//
// The problems and their verification values are those of NASA's Advanced Supercomputing Division
// (https://www.nas.nasa.gov/software/npb.html). This is not NASA's code, and its times are not
// official results.
package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"time"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// A kernel solves its problem of a class, and returns the values to verify.
type kernel func(ctx context.Context, r *run, class string) ([]value, error)

var kernels = map[string]kernel{"ep": ep, "cg": cg, "mg": mg, "ft": ft, "is": is}

// A value is a result, and what it should be.
type value struct {
	name      string
	got, want float64
	tolerance float64 // relative
}

func (v value) verified() bool { return math.Abs(v.got-v.want) <= v.tolerance*math.Abs(v.want) }

func main() {
	if len(os.Args) != 3 || kernels[strings.ToLower(os.Args[1])] == nil || !isClass(strings.ToUpper(os.Args[2])) {
		fmt.Fprintln(os.Stderr, "usage: nas ep|cg|mg|ft|is S|W|A")
		os.Exit(2)
	}
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		return solve(ctx, world, strings.ToLower(os.Args[1]), strings.ToUpper(os.Args[2]), os.Stdout)
	})
}

func isClass(class string) bool { return class == "S" || class == "W" || class == "A" }

// solve is what every rank does. Only rank 0 writes to out.
func solve(ctx context.Context, world *proc.Comm, name, class string, out io.Writer) error {
	r := &run{world: world}
	values, err := kernels[name](ctx, r, class)
	if err != nil {
		return err
	}
	share, err := coll.AllreduceOne(ctx, world, r.inWeft.Seconds()/r.elapsed.Seconds(), proc.Sum)
	if err != nil || world.Rank() != 0 {
		return err
	}
	fmt.Fprintf(out, "%s class %s on %d ranks\n", name, class, world.Size())
	for _, v := range values {
		fmt.Fprintf(out, "%s %.13g\n", v.name, v.got)
	}
	for _, v := range values {
		if !v.verified() {
			return fmt.Errorf("%s is %.13g, and should be %.13g", v.name, v.got, v.want)
		}
	}
	fmt.Fprintf(out, "verified\ntime %.3f s, %.1f%% of it in weft\n", r.elapsed.Seconds(), 100*share/float64(world.Size()))
	return nil
}

// A run is one rank's clock, and its first error. After one, it makes no further call.
type run struct {
	world           *proc.Comm
	err             error
	elapsed, inWeft time.Duration
}

// weft makes a call of the library, and counts its time.
func (r *run) weft(call func() error) {
	if r.err == nil {
		began := time.Now()
		r.err = call()
		r.inWeft += time.Since(began)
	}
}

// timed runs the part of a kernel that the benchmark times, which the ranks begin together.
func (r *run) timed(ctx context.Context, part func()) {
	r.weft(func() error { return coll.Barrier(ctx, r.world) })
	r.inWeft = 0
	began := time.Now()
	part()
	r.elapsed = time.Since(began)
}

// sum replaces values with their sums over the ranks.
func sum[T any](ctx context.Context, r *run, values []T) []T {
	r.weft(func() error { return coll.Allreduce(ctx, r.world, values, values, proc.Sum) })
	return values
}

// share returns the part of n things that a rank has.
func (r *run) share(rank, n int) (first, end int) {
	at := func(rank int) int { return int(int64(n) * int64(rank) / int64(r.world.Size())) }
	return at(rank), at(rank + 1)
}
