// Weft runs message-passing programs and measures the library beneath them.
//
// Usage:
//
//	weft COMMAND [ARG...]
//
// Run "weft help" for the commands, and "weft help COMMAND" for one of them.
package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/weft/weft/cmd/weft/internal/benchcmd"
	"github.com/weft/weft/cmd/weft/internal/cli"
	"github.com/weft/weft/cmd/weft/internal/profilecmd"
	"github.com/weft/weft/internal/launch"
)

// A command is the word after "weft". Its function gets the arguments after
// that word, answers --help, and returns the exit status.
type command struct {
	name, summary string
	run           func(args []string) int
}

func commands() []command {
	return []command{
		{"bench", "measure weft, alone or beside MPI", func(args []string) int { return benchcmd.Run(args, version()) }},
		{"info", "show what weft finds here, and how ranks are linked", infoCommand},
		{"profile", "merge the records of a profiled job", profilecmd.Run},
		{"run", "start a program as the ranks of a job", runCommand},
	}
}

func main() { os.Exit(dispatch(os.Args[1:])) }

func dispatch(args []string) int {
	if len(args) == 0 {
		fmt.Fprint(os.Stderr, usage())
		return launch.StatusUsage
	}
	name, rest := args[0], args[1:]
	if name == "help" && len(rest) > 0 {
		name, rest = rest[0], []string{"--help"}
	}
	if name == "help" || name == "--help" || name == "-h" {
		fmt.Print(usage())
		return 0
	}
	if name == "--version" || name == "version" {
		fmt.Println("weft", version())
		return 0
	}
	for _, c := range commands() {
		if c.name == name {
			return c.run(rest)
		}
	}
	return cli.UsageError("weft", fmt.Errorf("unknown command %q", name))
}

func usage() string {
	var b strings.Builder
	b.WriteString("Usage: weft COMMAND [ARG...]\n\nCommands:\n")
	for _, c := range commands() {
		fmt.Fprintf(&b, "  %-9s%s\n", c.name, c.summary)
	}
	b.WriteString("\nRun 'weft COMMAND --help' for a command's options, and 'weft --version' for the build.\n")
	return b.String()
}
