package cli

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

// parse returns what a small command makes of a line, or its error.
func parse(line string) string {
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	flags.SetInterspersed(false)
	var ranks Positive
	flags.VarP(&ranks, "np", "n", "")
	env, quiet := flags.StringArrayP("env", "x", nil, ""), flags.BoolP("quiet", "q", false, "")
	err := Parse(flags, strings.Fields(line), func(typed string) (string, error) {
		if typed == "-old" {
			return "", errors.New("-old is gone")
		}
		return map[string]string{"-export": "env"}[typed], nil
	})
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(int(ranks), *env, *quiet, flags.Args())
}

func TestOptionsAreReadInEachSpellingUpToTheProgram(t *testing.T) {
	for line, want := range map[string]string{
		"-np 2 -quiet p":            "2 [] true [p]",
		"-np=2 -quiet=false p":      "2 [] false [p]",
		"-n2 -q -xA=1 -x=B -env C":  "2 [A=1 B C] true []",
		"-export A=1 -export=B=2 p": "0 [A=1 B=2] false [p]",
		"-x -np -env -old -np 2":    "2 [-np -old] false []",
		"p -np 2 -old":              "0 [] false [p -np 2 -old]",
		"-- -np 2":                  "0 [] false [-np 2]",
		"- -np":                     "0 [] false [- -np]",
	} {
		if got := parse(line); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestAnOptionIsRefusedAsItWasTyped(t *testing.T) {
	for line, want := range map[string]string{
		"-old p":     "-old is gone",
		"-fast p":    "unknown option -fast",
		"--fast=1 p": "unknown option --fast",
		"-nolocal p": "unknown option -nolocal",
		"-quick p":   "unknown option -quick",
		"-é p":       "unknown option -é",
	} {
		if got := parse(line); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}
