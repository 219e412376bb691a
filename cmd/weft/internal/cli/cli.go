// Package cli holds what the subcommands share in reading their command lines.
package cli

import (
	"cmp"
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

// Parse parses options, of which long ones may have one hyphen, as -np does for MPI's launchers.
// Rename gives the option that another name stands for, or "" if it is no other name, or an error.
// The program's own arguments arrive unchanged.
func Parse(flags *pflag.FlagSet, args []string, rename func(typed string) (string, error)) error {
	args = slices.Clone(args)
	for i := 0; i < len(args) && args[i] != "--" && len(args[i]) > 1 && args[i][0] == '-'; i++ {
		typed, value, attached := strings.Cut(args[i], "=")
		name, err := rename(typed)
		if err != nil {
			return err
		}
		flag := flags.Lookup(cmp.Or(name, strings.TrimLeft(typed, "-")))
		short := flags.ShorthandLookup(args[i][1:2])
		switch {
		case flag != nil:
			args[i] = "--" + flag.Name
			if attached {
				args[i] += "=" + value
			}
		case short == nil || len(typed) > 2 && !takes(short, typed[2:]):
			return fmt.Errorf("unknown option %s", typed)
		default:
			flag, attached = short, len(args[i]) > 2
		}
		if !attached && flag.NoOptDefVal == "" {
			i++ // The next argument is this option's value.
		}
	}
	return flags.Parse(args)
}

// takes reports whether text, joined to an option's letter, can be its value. Otherwise the
// whole is some other option, as -nolocal is.
func takes(short *pflag.Flag, text string) bool {
	if _, counts := short.Value.(*Positive); counts {
		return strings.Trim(text, "+-0123456789") == ""
	}
	return short.NoOptDefVal == ""
}

// NoOtherNames is for a command that gives Parse none.
func NoOtherNames(string) (string, error) { return "", nil }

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
