// Package cli holds what the subcommands share in reading their command lines.
package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/weft/weft/internal/launch"
)

// UsageError reports a mistake on the command line of the named command and
// returns the status to exit with.
func UsageError(name string, err error) int {
	fmt.Fprintf(os.Stderr, "%s: %v\nRun '%s --help' for usage.\n", name, err, name)
	return launch.StatusUsage
}

// RespellNP turns mpirun's -np, which pflag would read as "-n p", into --np.
// It stops at the program, whose own arguments must arrive unchanged.
func RespellNP(flags *pflag.FlagSet, args []string) []string {
	args = slices.Clone(args)
	for i := 0; i < len(args) && args[i] != "--" && strings.HasPrefix(args[i], "-"); i++ {
		if args[i] == "-np" || strings.HasPrefix(args[i], "-np=") {
			args[i] = "-" + args[i]
		}
		flag := flags.Lookup(strings.TrimPrefix(args[i], "--"))
		if len(args[i]) == 2 {
			flag = flags.ShorthandLookup(args[i][1:])
		}
		if flag != nil && flag.NoOptDefVal == "" {
			i++ // The next argument is this option's value.
		}
	}
	return args
}

// Positive is a count that stays 0 unless it is given. Unlike pflag's own
// integers it is always decimal, so that "-n 010" is ten ranks.
type Positive int

// Set implements pflag.Value.
func (p *Positive) Set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return errors.New("expected a whole number, 1 or more")
	}
	*p = Positive(n)
	return nil
}

func (p *Positive) String() string { return strconv.Itoa(int(*p)) }

// Type implements pflag.Value.
func (*Positive) Type() string { return "int" }
