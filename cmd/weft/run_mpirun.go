package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/weft/weft/cmd/weft/internal/cli"
	"github.com/weft/weft/internal/launch"
)

// This file has the habits that people bring from the launchers of Open MPI and MPICH.

// needless is a hidden option, for those of theirs that allow what weft always allows.
const needless = "needless"

// synonyms gives the option that each of their names stands for.
var synonyms = map[string]string{
	"n": "np", "c": "np",
	"host": "hosts", "H": "hosts", "hostlist": "hosts",
	"machinefile": "hostfile", "default-hostfile": "hostfile", "f": "hostfile",
	"npernode": "per-host", "N": "per-host", "ppn": "per-host",
	"prepend-rank": "tag-output", "l": "tag-output",
	"disable-auto-cleanup": "keep-going",
	"wd":                   "wdir",
	"oversubscribe":        needless, "allow-run-as-root": needless, "use-hwthread-cpus": needless,
}

// refusals gives weft's way of saying what the rest of their common options say.
var refusals = map[string]string{
	"mca gmca omca prtemca pmixmca tune":                     "choose the transport with --transport, and give settings as in -x WEFT_IFACE=eth0",
	"genv genvlist envlist genvall envall genvnone envnone":  "give each variable as -x NAME=VALUE",
	"map-by rank-by bynode byslot bycore npersocket pernode": "place ranks with --hosts, --hostfile and --per-host, and see the result with --dry-run",
	"rankfile rf": "list each rank's host on a line of a --hostfile",
	"bind-to-core bind-to-socket cpu-set cpu-list cpus-per-proc": "use --bind-to core",
	"display display-map display-allocation report-bindings":     "use --dry-run",
	"launcher launcher-exec bootstrap bootstrap-exec":            "use --ssh",
	"nolocal":         "name the hosts with --hosts; this one runs ranks only if it is among them",
	"nooversubscribe": "give each host its max_slots in a --hostfile",
	"stdin":           "rank 0 reads the standard input",
	"xterm xml merge-stderr-to-stdout timestamp-output": "use --tag-output, and pass the output through a pipe",
	"iface":          "use -x WEFT_IFACE=NAME",
	"prefix":         "use --agent or --ship",
	"preload-binary": "use --ship",
	"app configfile": "join the programs on the command line, as in -n 1 A : -n 2 B",
	"output output-filename outfile-pattern errfile-pattern": "use --tag-output, and redirect the output",
}

// mpirunOption is what cli.Parse asks of an option as it was typed.
func mpirunOption(typed string) (string, error) {
	name := strings.TrimLeft(typed, "-")
	if typed == "-env" { // MPICH's takes two words, unlike --env
		name = "genv"
	}
	for names, way := range refusals {
		if slices.Contains(strings.Fields(names), name) {
			return "", fmt.Errorf("weft has no option %s: %s", typed, way)
		}
	}
	return synonyms[name], nil
}

var countOption = regexp.MustCompile(`^(-n|--n|-np|--np)(=.*|[0-9]+)?$`)

// appOptions are those that their launchers take for each program, besides its number of ranks.
var appOptions = strings.Fields("host hosts H hostfile machinefile wdir wd path x env envlist N npernode ppn map-by bind-to")

// startsApp reports whether words start with a colon and the options of a further program.
func startsApp(words []string) bool {
	if len(words) < 2 || words[0] != ":" {
		return false
	}
	options := words[1:]
	if next := slices.Index(options, ":"); next > 0 {
		options = options[:next]
	}
	name, _, _ := strings.Cut(options[0], "=")
	if strings.HasPrefix(name, "-") && slices.Contains(appOptions, strings.TrimLeft(name, "-")) {
		return slices.ContainsFunc(options, countOption.MatchString)
	}
	return countOption.MatchString(options[0])
}

// splitApps cuts a program's arguments at each colon that a number of ranks follows, and returns
// those before the first, and the programs after it.
func splitApps(args []string) (own []string, others []launch.App, err error) {
	at := 0
	for at < len(args) && !startsApp(args[at:]) {
		at++
	}
	if at == len(args) {
		return args, nil, nil
	}
	var app launch.App
	flags := pflag.NewFlagSet("weft run", pflag.ContinueOnError)
	flags.SetInterspersed(false)
	flags.VarP((*cli.Positive)(&app.Ranks), "np", "n", "")
	if err := cli.Parse(flags, args[at+1:], mpirunOption); err != nil {
		return nil, nil, fmt.Errorf("after a colon, where only -n may stand: %w", err)
	}
	if flags.NArg() == 0 {
		return nil, nil, errors.New("no program to run after the colon")
	}
	app.Program = flags.Arg(0)
	app.Args, others, err = splitApps(flags.Args()[1:])
	return args[:at], append([]launch.App{app}, others...), err
}
