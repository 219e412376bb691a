package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/weft/weft/cmd/weft/internal/cli"
	"github.com/weft/weft/internal/launch"
	"github.com/weft/weft/internal/launch/hostlist"
)

// hostOptions is the part of "weft run" that concerns other hosts.
type hostOptions struct {
	lists, files []string
	perHost      int
	ssh          string
	remote       launch.Remote
}

func (o *hostOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&o.lists, "hosts", nil, "")
	flags.StringArrayVar(&o.files, "hostfile", nil, "")
	flags.Var((*cli.Positive)(&o.perHost), "per-host", "")
	flags.StringVar(&o.ssh, "ssh", "", "")
	flags.StringVar(&o.remote.Agent, "agent", "", "")
	flags.BoolVar(&o.remote.Ship, "ship", false, "")
	flags.StringVar(&o.remote.Dir, "wdir", "", "")
}

// place returns where the ranks run, which is nil for this host. If ranks is 0
// there is one for each slot.
func (o *hostOptions) place(flags *pflag.FlagSet, ranks int) (*launch.Remote, error) {
	var (
		hosts []hostlist.Host
		err   error
	)
	// An empty value, as from an unset variable, must not mean this host.
	switch list, file := flags.Changed("hosts"), flags.Changed("hostfile"); {
	case list && file:
		return nil, errors.New("give --hosts or --hostfile, not both")
	case list:
		hosts, err = hostlist.ParseList(o.lists...)
	case file:
		hosts, err = hostlist.ParseFile(o.files...)
	default:
		for _, name := range []string{"ssh", "agent", "ship", "wdir"} {
			if flags.Changed(name) {
				return nil, fmt.Errorf("--%s needs --hosts or --hostfile", name)
			}
		}
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if o.perHost > 0 {
		hosts = hostlist.WithSlots(hosts, o.perHost)
	}
	if hosts, err = hostlist.Place(hosts, ranks); err != nil {
		return nil, err
	}
	for _, h := range hosts {
		o.remote.Hosts = append(o.remote.Hosts, launch.Login{Name: h.Name, User: h.User, Port: h.Port})
	}
	if o.remote.SSH, err = splitWords(cmp.Or(o.ssh, os.Getenv(launch.EnvSSH))); err != nil {
		return nil, fmt.Errorf("the ssh command %w", err)
	}
	return &o.remote, nil
}

// splitWords cuts a command at the spaces outside single or double quotes.
// Nothing is expanded, and a backslash is plain, as Windows paths need.
func splitWords(command string) (words []string, err error) {
	var quote byte
	inWord := false
	for _, c := range []byte(command) {
		if quote == 0 && c <= unicode.MaxASCII && unicode.IsSpace(rune(c)) {
			inWord = false
			continue
		}
		if !inWord {
			words, inWord = append(words, ""), true
		}
		switch {
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		default:
			words[len(words)-1] += string([]byte{c})
		}
	}
	if quote != 0 {
		return nil, fmt.Errorf("%q lacks a closing quote", command)
	}
	return words, nil
}

// exported turns the values of -x into NAME=VALUE entries.
func exported(choices []string) (env []string, err error) {
	for _, choice := range choices {
		name, value, known := strings.Cut(choice, "=")
		if name == "" {
			return nil, fmt.Errorf("-x %q names no variable", choice)
		}
		if !known {
			value, known = os.LookupEnv(name)
			if !known {
				return nil, fmt.Errorf("-x %s: that variable is not set", name)
			}
		}
		env = append(env, name+"="+value)
	}
	return env, nil
}
