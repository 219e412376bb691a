package launch

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/weft/weft/internal/base/cpu"
	"github.com/weft/weft/internal/bootstrap/settings"
)

// Spec describes a job. Only Program and Ranks are required.
type Spec struct {
	// Program is an executable, or a Go package folder or file to build once.
	Program string
	// Args follow the program's name on every rank's command line.
	Args []string
	// Others are further programs, which take the last of the ranks, in order.
	Others []App
	// Env holds NAME=VALUE entries that add to the launcher's own environment.
	Env []string

	// Ranks is the number of processes to start.
	Ranks int
	// Transport is "auto", "shm" or "tcp". Empty leaves it to the environment.
	Transport string
	// FakeHosts, if positive, deals the ranks in blocks onto that many
	// pretended hosts, between which they cannot share memory.
	FakeHosts int
	// Remote, if set, puts the ranks on other hosts.
	Remote *Remote
	// KeepGoing lets the other ranks run on after one has failed.
	KeepGoing bool
	// Restarts is how often in all a rank that has failed is started again.
	Restarts int
	// Timeout, if positive, is how long the ranks may run. The launcher then
	// prints what each is waiting for, and stops them.
	Timeout time.Duration
	// Grace is how long a rank has to end before it is killed. Zero selects defaultGrace.
	Grace time.Duration
	// Bind deals each host's processors out among its ranks.
	Bind bool
	// Profile, if not empty, is the absolute path of the folder that gets the ranks' records.
	Profile string
	// Checking turns on the ranks' checking mode.
	Checking bool
	// Debug runs InputRank under Delve, and turns every timeout off. Source is built for that.
	Debug bool

	// InputRank is the one that reads Stdin.
	InputRank int
	// Stdin is that rank's standard input; nil is an empty one. It is a file so
	// that the rank can inherit it, and the launcher takes no byte from it
	// unless the rank is on another host.
	Stdin *os.File
	// Stdout and Stderr receive the ranks' lines, and Stderr the launcher's own
	// too. They may be the same writer, and need no lock. Nil discards.
	Stdout, Stderr io.Writer
	// TagOutput starts each line with "[RANK] ".
	TagOutput bool

	// Signals, usually from [CatchSignals], are passed on to the ranks, except
	// that SIGQUIT prints what each is waiting for.
	Signals <-chan os.Signal

	// Only tests set these. Zero selects defaultStopDelay and defaultBeat.
	stopDelay, beat time.Duration
}

// An App is one program of a job, and how many consecutive ranks run it.
type App struct {
	Program string
	Args    []string
	Ranks   int
}

// apps returns all the job's programs.
func (s *Spec) apps() []App {
	first := App{s.Program, s.Args, s.Ranks}
	for _, a := range s.Others {
		first.Ranks -= a.Ranks
	}
	return append([]App{first}, s.Others...)
}

// appOf returns the index of the app that a rank runs, or -1.
func appOf(apps []App, rank int) int {
	return slices.IndexFunc(apps, func(a App) bool {
		rank -= a.Ranks
		return rank < 0
	})
}

var errCannotBind = errors.New("ranks can be bound to cores only on Linux")

// Check reports the first thing that keeps the spec from describing a job. It
// looks at no file and no host.
func (s *Spec) Check() error {
	switch {
	case s.Program == "":
		return errors.New("no program to run")
	case s.Ranks < 1 || s.Ranks > settings.MaxRanks:
		return fmt.Errorf("cannot run %d ranks: a job has from 1 to %d", s.Ranks, settings.MaxRanks)
	case s.Timeout < 0:
		return fmt.Errorf("cannot run for %v: a timeout is positive, or 0 for none", s.Timeout)
	case slices.ContainsFunc(s.apps(), func(a App) bool { return a.Program == "" || a.Ranks < 1 }):
		return errors.New("each part of the job needs a program and a number of ranks")
	case s.InputRank < 0 || s.InputRank >= s.Ranks:
		return fmt.Errorf("there is no rank %d: the ranks are 0 to %d", s.InputRank, s.Ranks-1)
	case s.Restarts < 0:
		return fmt.Errorf("cannot start ranks again %d times", s.Restarts)
	case s.Restarts > 0 && s.Debug:
		return errors.New("cannot both debug a rank and start ranks again")
	case s.Grace < 0:
		return fmt.Errorf("cannot give ranks %v to end", s.Grace)
	case s.Bind && s.Remote == nil && !cpu.CanBind:
		return errCannotBind
	case s.FakeHosts < 0 || s.FakeHosts > s.Ranks:
		return fmt.Errorf("cannot deal %d ranks onto %d fake hosts: each host needs a rank", s.Ranks, s.FakeHosts)
	}
	if s.Remote != nil {
		if err := s.checkRemote(); err != nil {
			return err
		}
	}
	switch s.Transport {
	case "", settings.Auto, settings.Shm, settings.TCP:
		return nil
	default:
		return fmt.Errorf("unknown transport %q: use auto, shm or tcp", s.Transport)
	}
}

// Host names the host on which a rank of a checked spec runs.
func (s *Spec) Host(rank int) string {
	if s.Remote != nil {
		return s.Remote.Hosts[rank].Name
	}
	if s.FakeHosts == 0 {
		return "localhost"
	}
	// The product overflows a 32-bit int in the largest jobs.
	return "fake" + strconv.FormatInt(int64(rank)*int64(s.FakeHosts)/int64(s.Ranks), 10)
}
