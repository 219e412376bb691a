package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/weft/weft/cmd/weft/internal/cli"
	"github.com/weft/weft/cmd/weft/internal/profilecmd"
	"github.com/weft/weft/internal/base/cpu"
	"github.com/weft/weft/internal/launch"
)

const runHelp = `Usage: weft run [OPTION...] PROGRAM [ARG...] [: -n N PROGRAM [ARG...]]...

Start PROGRAM as the ranks of one job, here or on other hosts. PROGRAM is an
executable, or a Go package folder or file, which is built once. What follows it
is its own, up to a colon and -n, which add another program's ranks to the job.

Options:
  -n, -np, --np N       start N ranks (default: one per processor, or per slot)
      --per-host N      start N ranks on each host
      --bind-to WHAT    core deals each host's processors out among its ranks, on
                        Linux; none, the default, leaves them free
      --transport KIND  connect the ranks by auto, shm or tcp
      --fake-hosts K    deal the ranks in blocks onto K pretended hosts, which
                        share no memory with each other
  -x, --env NAME[=VAL]  give the ranks a variable; may be repeated
      --tag-output      start each line of output with "[RANK] "
      --keep-going      let the other ranks run on when one fails
      --restarts N      start a rank that fails again, up to N times in all
      --timeout D       after D, as in 90s or 5m, print what each rank is
                        waiting for, stop the job and exit with status 124
      --grace D         give a rank D to end before it is killed (default: 3s)
      --dry-run         print "RANK HOST" for each rank and start nothing
  -h, --help            print this help

Options for finding faults:
      --profile FOLDER  print where the time went, and write a trace, a picture of
                        the traffic and CPU profiles to FOLDER
      --check           report misused buffers, requests, messages and collectives
      --debug RANK      run that rank under Delve, with every timeout off

Options for other hosts:
      --hosts LIST      run on these hosts, as in a:4,b:4 or node[01-04]
      --hostfile FILE   run on the hosts in an Open MPI or MPICH host file
      --ship            copy weft and PROGRAM to the hosts, built for each
      --agent PATH      where weft is on the hosts (default: in their PATH)
      --ssh COMMAND     what reaches a host (default: $WEFT_SSH, or "ssh -T")
      --wdir FOLDER     the working folder on the hosts (default: this one)

Rank 0 reads the standard input. When a rank fails the rest are stopped, and
the exit status is that of the first failure. SIGQUIT (Ctrl-\) prints what each
rank is waiting for, and lets the job go on.

Examples:
  weft run -n 4 ./examples/heat
  weft run -n 8 --fake-hosts 2 --tag-output ./solver --steps 100
  weft run -n 1 ./master : -n 2 ./worker
  weft run --hosts a:4,b:4 --ship ./examples/heat
`

// runOptions is the command line of "weft run".
type runOptions struct {
	spec         launch.Spec
	hosts        hostOptions
	exports      []string
	bindTo       string
	dryRun, help bool
}

func runCommand(args []string) int {
	var o runOptions
	if err := o.parse(args); err != nil {
		return cli.UsageError("weft run", err)
	}
	if o.help {
		fmt.Print(runHelp)
		return 0
	}
	if o.dryRun {
		for rank := range o.spec.Ranks {
			fmt.Println(rank, o.spec.Host(rank))
		}
		return 0
	}

	if o.spec.Profile != "" {
		return profilecmd.Around(o.spec.Profile, func(dir string) int {
			o.spec.Profile = dir
			return runJob(o.spec)
		})
	}
	return runJob(o.spec)
}

func runJob(spec launch.Spec) int {
	signals, release := launch.CatchSignals()
	defer release()
	spec.Signals = signals
	spec.Stdin, spec.Stdout, spec.Stderr = os.Stdin, os.Stdout, os.Stderr
	status, err := launch.Run(context.Background(), spec)
	if err != nil {
		fmt.Fprintln(os.Stderr, "weft:", err)
	}
	return status
}

// flags leaves the descriptions to runHelp, since pflag cannot list -np.
func (o *runOptions) flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("weft run", pflag.ContinueOnError)
	flags.SetInterspersed(false)
	flags.VarP((*cli.Positive)(&o.spec.Ranks), "np", "n", "")
	flags.StringVar(&o.spec.Transport, "transport", "", "")
	flags.Var((*cli.Positive)(&o.spec.FakeHosts), "fake-hosts", "")
	flags.BoolVar(&o.spec.TagOutput, "tag-output", false, "")
	flags.BoolVar(&o.spec.KeepGoing, "keep-going", false, "")
	flags.IntVar(&o.spec.Restarts, "restarts", 0, "")
	flags.DurationVar(&o.spec.Timeout, "timeout", 0, "")
	flags.DurationVar(&o.spec.Grace, "grace", 0, "")
	flags.StringVar(&o.bindTo, "bind-to", "none", "")
	flags.StringVar(&o.spec.Profile, "profile", "", "")
	flags.BoolVar(&o.spec.Checking, "check", false, "")
	flags.Func("debug", "", func(rank string) (err error) {
		o.spec.Debug = true
		if o.spec.InputRank, err = strconv.Atoi(rank); err != nil {
			return errors.New("want the number of a rank")
		}
		return nil
	})
	flags.Bool(needless, false, "")
	flags.BoolVar(&o.dryRun, "dry-run", false, "")
	flags.BoolVarP(&o.help, "help", "h", false, "")
	flags.StringArrayVarP(&o.exports, "env", "x", nil, "")
	o.hosts.addFlags(flags)
	return flags
}

func (o *runOptions) parse(args []string) error {
	flags := o.flags()
	if err := cli.Parse(flags, args, mpirunOption); err != nil || o.help {
		return err
	}
	if err := o.setPrograms(flags.Args()); err != nil {
		return err
	}
	if o.bindTo != "core" && o.bindTo != "none" {
		return fmt.Errorf("cannot bind to %q: --bind-to takes core or none", o.bindTo)
	}
	o.spec.Bind = o.bindTo == "core"
	if flags.Changed("grace") && o.spec.Grace <= 0 {
		return errors.New("--grace takes a positive time, as in 30s")
	}
	if flags.Changed("profile") && o.spec.Profile == "" {
		return errors.New("--profile takes the name of a folder")
	}
	env, err := exported(o.exports)
	if err != nil {
		return err
	}
	if o.spec.Remote, err = o.hosts.place(flags, o.spec.Ranks); err != nil {
		return err
	}
	if remote := o.spec.Remote; remote != nil {
		o.spec.Ranks, remote.Env = len(remote.Hosts), env
	} else {
		o.spec.Env = env
	}
	o.spec.Ranks = cmp.Or(o.spec.Ranks, o.hosts.perHost*max(o.spec.FakeHosts, 1), max(cpu.Usable(), o.spec.FakeHosts))
	return o.spec.Check()
}

// setPrograms takes what follows the options.
func (o *runOptions) setPrograms(words []string) (err error) {
	if len(words) == 0 {
		return nil
	}
	o.spec.Program = words[0]
	if o.spec.Args, o.spec.Others, err = splitApps(words[1:]); err != nil {
		return err
	}
	if len(o.spec.Others) > 0 && o.spec.Ranks == 0 {
		return errors.New("with several programs, each needs its -n")
	}
	for _, app := range o.spec.Others {
		o.spec.Ranks = min(o.spec.Ranks, math.MaxInt32/2) + min(app.Ranks, math.MaxInt32/2) // Check refuses far fewer.
	}
	return nil
}
