package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/weft/weft/bench"
	"github.com/weft/weft/internal/settings"
)

const benchHelp = `Usage: weft bench [OPTION...] [NAME...]

Measure weft with the named benchmarks, or with all of them. Under a launcher it
measures that job; otherwise it starts ranks of its own on this host.

Benchmarks:
%s
put, get, accumulate and atomic each run on two kinds of window. To measure only
one, name it as in put/allocated or put/created.

Options:
  -n, -np, --np N       start N ranks (default: 2)
      --transport LIST  measure each of auto, shm or tcp (default: shm,tcp)
      --sizes LIST      measure each size, as in 8,4K,1M; 1:16M doubles from one
                        to the other (default: a few that suit the benchmark)
      --time DURATION   time each size for this long (default: 100ms)
      --compare         run a twin in C with each Open MPI and MPICH on the
                        PATH, in turn with weft, and print the ratios
      --rounds N        compare in N rounds (default: 5)
      --mpi PREFIX      also compare with the MPI in PREFIX/bin; may be repeated
  -h, --help            print this help

Examples:
  weft bench latency --transport shm --sizes 1:16M
  weft bench --compare rate
  weft bench put atomic/created --sizes 8
  weft bench -n 8 allreduce barrier
  weft run -n 4 --fake-hosts 2 weft bench bandwidth
`

// benchOptions is the command line of "weft bench".
type benchOptions struct {
	benchmarks []bench.Benchmark // with the sizes to measure
	transports []string          // empty unless given
	sizes      sizesFlag
	ranks      int // 0 unless given
	budget     time.Duration

	compare     bool
	rounds      int
	mpiPrefixes []string

	raw  bool // set for the ranks that this command starts, whose output it parses
	help bool
}

func benchCommand(args []string) int {
	var o benchOptions
	if err := o.parse(args); err != nil {
		return usageError("weft bench", err)
	}
	if o.help {
		var lines []string
		for _, b := range bench.All() {
			lines = append(lines, fmt.Sprintf("  %-13s%s\n", withoutVariant(b), b.Summary))
		}
		fmt.Printf(benchHelp, strings.Join(slices.Compact(lines), ""))
		return 0
	}
	if o.measureLaunchedJob() {
		return 0
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := o.measureOwnJobs(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "weft bench:", err)
		return 1
	}
	return 0
}

// flags leaves the descriptions to benchHelp.
func (o *benchOptions) flags() *pflag.FlagSet {
	o.rounds = 5
	flags := pflag.NewFlagSet("weft bench", pflag.ContinueOnError)
	flags.VarP((*positiveFlag)(&o.ranks), "np", "n", "")
	flags.StringSliceVar(&o.transports, "transport", nil, "")
	flags.Var(&o.sizes, "sizes", "")
	flags.DurationVar(&o.budget, "time", 100*time.Millisecond, "")
	flags.BoolVar(&o.compare, "compare", false, "")
	flags.Var((*positiveFlag)(&o.rounds), "rounds", "")
	flags.StringArrayVar(&o.mpiPrefixes, "mpi", nil, "")
	flags.BoolVar(&o.raw, "raw", false, "")
	flags.BoolVarP(&o.help, "help", "h", false, "")
	return flags
}

func (o *benchOptions) parse(args []string) error {
	flags := o.flags()
	if err := flags.Parse(respellNP(flags, args)); err != nil || o.help {
		return err
	}
	switch {
	case o.ranks == 1:
		return errors.New("-n 1 leaves nobody to talk to; a benchmark takes at least 2 ranks")
	case o.budget <= 0:
		return fmt.Errorf("--time %v is not positive", o.budget)
	case !o.compare && (flags.Changed("rounds") || flags.Changed("mpi")):
		return errors.New("--rounds and --mpi need --compare")
	}
	for _, transport := range o.transports {
		if !slices.Contains([]string{settings.Auto, settings.Shm, settings.TCP}, transport) {
			return fmt.Errorf("--transport %q is not auto, shm or tcp", transport)
		}
	}
	return o.choose(flags.Args())
}

// choose selects the named benchmarks, or all of them if none is named. A name
// with no variant stands for each of its variants.
func (o *benchOptions) choose(names []string) error {
	all := bench.All()
	var known []string
	for i := range all {
		known = append(known, all[i].Name)
		if !all[i].FixedSize && len(o.sizes) > 0 {
			all[i].Sizes = o.sizes
		}
	}
	if len(names) == 0 {
		names = known
	}
	for _, name := range names {
		chosen := len(o.benchmarks)
		for _, b := range all {
			if name == b.Name || name == withoutVariant(b) {
				o.benchmarks = append(o.benchmarks, b)
			}
		}
		if len(o.benchmarks) == chosen {
			return fmt.Errorf("unknown benchmark %q; there are %s", name, strings.Join(known, ", "))
		}
	}
	return nil
}

func withoutVariant(b bench.Benchmark) string {
	name, _, _ := strings.Cut(b.Name, "/")
	return name
}

// measureOwnJobs starts a job for each benchmark on each transport.
func (o *benchOptions) measureOwnJobs(ctx context.Context) error {
	transports := o.transports
	if len(transports) == 0 {
		transports = []string{settings.Shm, settings.TCP}
	}
	var jobs []benchJob
	for _, b := range o.benchmarks {
		for _, transport := range transports {
			jobs = append(jobs, benchJob{b, transport, max(o.ranks, 2), o.budget})
		}
	}
	if o.compare {
		return compareWithMPI(ctx, jobs, o.rounds, o.mpiPrefixes)
	}
	printResultHeading(os.Stdout)
	for _, job := range jobs {
		results, err := job.runWeft(ctx)
		if err != nil {
			return err
		}
		for i, size := range job.Sizes {
			printResult(os.Stdout, job.Benchmark, job.transport, size, results[i])
		}
	}
	return nil
}
