// Package benchcmd is the command "weft bench". It runs the benchmarks of package
// bench, and their C twins under each MPI that it finds, and reports on them.
package benchcmd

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

	"github.com/weft/weft/cmd/weft/internal/cli"
	"github.com/weft/weft/internal/bootstrap/settings"
)

const help = `Usage: weft bench [OPTION...] [NAME...]

Measure weft with the named benchmarks, or with all of them. Under a launcher it
measures that job; otherwise it starts ranks of its own on this host.

Benchmarks:
%s
put, get, accumulate and atomic each run on two kinds of window. To measure only
one, name it as in put/allocated or put/created. The size of a collective is that
of one rank's block.

Options:
  -n, -np, --np N       start N ranks (default: 2, or 4 for startup)
      --transport LIST  measure each of auto, shm or tcp (default: shm,tcp)
      --sizes LIST      measure each size, as in 8,4K,1M; 1:16M doubles from one
                        to the other (default: a few that suit the benchmark)
      --time DURATION   time each size for this long (default: 100ms)
      --overall         measure the rows by which weft's speed is judged: messages,
                        collectives and windows at 8, 8K and 1M, on 2 and 8 ranks
      --headline        measure a few rows, each with its own size, transport
                        and number of ranks
      --patterns        likewise, the everyday patterns of messages
      --habits          likewise, what goroutines and idle ranks cost
      --collectives     likewise, every collective operation
      --transfers       likewise, long transfers, and what TLS costs
      --compare         run a twin in C with each Open MPI and MPICH on the
                        PATH, in turn with weft, and print the ratios
      --rounds N        repeat everything N times (default: 1, or 5 to compare)
      --mpi PREFIX      also compare with the MPI in PREFIX/bin; may be repeated
      --limits=false    do not measure the machine's own limits
      --format NAME     print a table, json or benchstat (default: table)
      --json FILE       also write the results to FILE as JSON
      --plot DIR        draw an SVG in DIR for each benchmark with several sizes,
                        or one of all the ratios in a set of rows
  -h, --help            print this help

Examples:
  weft bench latency --transport shm --sizes 1:16M --plot plots
  weft bench --compare --overall --time 20ms --json overall.json
  weft bench put atomic/created --sizes 8
  weft bench -n 8 allreduce barrier
  weft run -n 4 --fake-hosts 2 weft bench bandwidth
`

// options is the command line of "weft bench".
type options struct {
	version string // of weft, for the report

	rows                []rowSpec
	named               bool // the rows were asked for by name
	headline, patterns  bool
	habits, collectives bool
	transfers, overall  bool
	transports          []string // empty unless given
	sizes               sizesFlag
	ranks               int // 0 unless given
	budget              time.Duration

	compare     bool
	rounds      int
	mpiPrefixes []string

	limits                       bool
	format, jsonFile, plotFolder string

	raw  bool // set for the ranks that this command starts, whose output it parses
	help bool
}

// Run carries out the command, for the given version of weft, and returns the exit status.
func Run(args []string, version string) int {
	o := options{version: version}
	if err := o.parse(args); err != nil {
		return cli.UsageError("weft bench", err)
	}
	if o.help {
		var lines []string
		for _, b := range allBenchmarks() {
			lines = append(lines, fmt.Sprintf("  %-22s%s\n", withoutVariant(b), b.Summary))
		}
		fmt.Printf(help, strings.Join(slices.Compact(lines), ""))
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

func (o *options) hasSuite() bool {
	return o.overall || o.headline || o.patterns || o.habits || o.collectives || o.transfers
}

func (o *options) canPlot() bool {
	if o.hasSuite() {
		return o.compare && slices.ContainsFunc(o.planSuites(), jobSpec.hasTwin)
	}
	return hasCurve(o.rows)
}

// flags leaves the descriptions to help.
func (o *options) flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("weft bench", pflag.ContinueOnError)
	flags.VarP((*cli.Positive)(&o.ranks), "np", "n", "")
	flags.StringSliceVar(&o.transports, "transport", nil, "")
	flags.Var(&o.sizes, "sizes", "")
	flags.DurationVar(&o.budget, "time", 100*time.Millisecond, "")
	flags.BoolVar(&o.compare, "compare", false, "")
	flags.Var((*cli.Positive)(&o.rounds), "rounds", "")
	flags.StringArrayVar(&o.mpiPrefixes, "mpi", nil, "")
	flags.BoolVar(&o.overall, "overall", false, "")
	flags.BoolVar(&o.headline, "headline", false, "")
	flags.BoolVar(&o.patterns, "patterns", false, "")
	flags.BoolVar(&o.habits, "habits", false, "")
	flags.BoolVar(&o.collectives, "collectives", false, "")
	flags.BoolVar(&o.transfers, "transfers", false, "")
	flags.BoolVar(&o.limits, "limits", true, "")
	flags.StringVar(&o.format, "format", formatTable, "")
	flags.StringVar(&o.jsonFile, "json", "", "")
	flags.StringVar(&o.plotFolder, "plot", "", "")
	flags.BoolVar(&o.raw, "raw", false, "")
	flags.BoolVarP(&o.help, "help", "h", false, "")
	return flags
}

func (o *options) parse(args []string) (err error) {
	flags := o.flags()
	if err := cli.Parse(flags, args, cli.NoOtherNames); err != nil || o.help {
		return err
	}
	switch {
	case o.ranks == 1:
		return errors.New("-n 1 leaves nobody to talk to; a benchmark takes at least 2 ranks")
	case o.budget <= 0:
		return fmt.Errorf("--time %v is not positive", o.budget)
	case !o.compare && flags.Changed("mpi"):
		return errors.New("--mpi needs --compare")
	case !slices.Contains([]string{formatTable, formatJSON, formatBenchstat}, o.format):
		return fmt.Errorf("--format %q is not table, json or benchstat", o.format)
	case o.hasSuite() && (flags.NArg() > 0 || o.ranks != 0 || len(o.sizes) > 0 || len(o.transports) > 0):
		return errors.New("each of --overall, --patterns, --habits, --collectives, --transfers and --headline chooses the benchmarks, sizes, transports and ranks itself")
	}
	for _, transport := range o.transports {
		if !slices.Contains([]string{settings.Auto, settings.Shm, settings.TCP}, transport) {
			return fmt.Errorf("--transport %q is not auto, shm or tcp", transport)
		}
	}
	if o.rounds == 0 {
		o.rounds = 1
		if o.compare {
			o.rounds = 5
		}
	}
	o.named = flags.NArg() > 0
	if o.raw {
		o.rows, err = parseWork(flags.Args())
	} else {
		o.rows, err = chooseRows(flags.Args(), o.sizes)
	}
	if err == nil && o.plotFolder != "" && !o.canPlot() {
		return errors.New("--plot needs a benchmark with two sizes above 0, as in latency --sizes 1:1M, or a set of rows to compare, as in --compare --overall")
	}
	return err
}

// measureOwnJobs starts the jobs one after another, and reports on them.
func (o *options) measureOwnJobs(ctx context.Context) error {
	s, err := newSession(o)
	if err != nil {
		return err
	}
	defer s.progress.clear()
	var mpis []*mpi
	if o.compare {
		folder, err := os.MkdirTemp("", "weft-bench-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(folder) }()
		if mpis, err = s.buildTwins(ctx, o.mpiPrefixes, folder); err != nil {
			return err
		}
	}
	if o.limits {
		s.progress.show("measuring the machine's limits")
		if s.report.Limits, err = measureLimits(ctx, o.budget); err != nil {
			return err
		}
	}
	s.begin(mpis)
	jobs := o.plan()
	for i, job := range jobs {
		weft, peers, err := s.runInTurn(ctx, job, fmt.Sprintf("job %d/%d", i+1, len(jobs)), mpis)
		if err != nil {
			return err
		}
		for row := range job.rows {
			s.add(newReportRow(job, row, weft, peers))
		}
	}
	return s.finish()
}
