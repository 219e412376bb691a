package launch

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// Remote says on which hosts a job runs, and how they are reached.
type Remote struct {
	// Hosts holds each rank's host. Those with one name, user and port share a connection.
	Hosts []Login
	// SSH is the command and options that reach a host. It is given "--", the
	// host and a line for the host's shell. Empty means "ssh -T".
	SSH []string
	// Agent is the weft command on the hosts. Empty means the one in their PATH.
	Agent string
	// Ship sends the agent to the hosts, and the program even if it is not source.
	Ship bool
	// Env holds NAME=VALUE entries for the hosts alone. They also get the
	// spec's Env and the launcher's WEFT_ settings.
	Env []string
	// Dir is the ranks' working folder. Empty means the launcher's.
	Dir string
}

func (s *Spec) checkRemote() error {
	switch r := s.Remote; {
	case len(r.Hosts) != s.Ranks:
		return fmt.Errorf("cannot run %d ranks with hosts for %d", s.Ranks, len(r.Hosts))
	case s.FakeHosts > 0:
		return errors.New("cannot use fake hosts together with real ones")
	case r.Ship && r.Agent != "":
		return errors.New("cannot both ship the agent and use an installed one")
	}
	for _, h := range s.Remote.Hosts {
		// A stand-in for ssh might not respect "--".
		if h.Name == "" || h.Name[0] == '-' || strings.HasPrefix(h.User, "-") {
			return fmt.Errorf("%q is not a host's name", h)
		}
	}
	return nil
}

// A startError keeps a job from starting, and knows the status to exit with.
type startError struct {
	status int
	error
}

// runRemote runs the job through an agent on each host. The programs are what
// the apps' names mean on this host.
func (j *job) runRemote(ctx context.Context, programs []program) (int, error) {
	if err := j.prepareHosts(ctx, programs); err != nil || j.interrupt != 0 {
		if j.interrupt != 0 {
			return signalStatus(j.interrupt), context.Cause(ctx)
		}
		failure, _ := errors.AsType[startError](err)
		return cmp.Or(failure.status, statusFailed), err
	}

	first := j.hosts[0] // It has rank 0 and the rendezvous.
	ranks := j.newRanks(first, func(e exit) {
		first.link.send(message{Kind: kindExited, Rank: e.rank, Text: "it " + e.how()})
	})
	ranks.outputs = make([]*sync.WaitGroup, j.Ranks)
	for _, h := range j.hosts {
		h.start(ranks, first.root)
		if h.ranks[j.InputRank] == nil {
			continue
		}
		go h.forwardInput(j.Stdin)
		if j.Debug {
			ranks.debugger = remoteDebugger{h}
		}
	}
	status, err := j.supervise(ctx, ranks)
	for _, h := range j.hosts {
		h.link.send(message{Kind: kindFinish})
	}
	return status, err
}

// prepareHosts brings every host to the point of starting its ranks, so that
// none runs unless all can.
func (j *job) prepareHosts(ctx context.Context, programs []program) error {
	var shippers []shipper
	apps := j.apps()
	for i, p := range programs {
		shippers = append(shippers, shipper{job: j, program: p})
		apps[i].Program = shippers[i].programName()
	}
	common, err := j.describe(apps)
	if err != nil {
		return err
	}
	j.listHosts()
	if j.Remote.Ship {
		if err := j.eachHost(ctx, (*host).learnSystem); err != nil {
			return err
		}
		anySource := shippers[max(slices.IndexFunc(programs, func(p program) bool { return p.source }), 0)]
		agents, err := load(ctx, j.hosts, anySource.agent)
		if err != nil {
			return err
		}
		folder, _ := lastValue(j.Remote.Env, "GOTMPDIR")
		if err := j.eachHost(ctx, func(h *host) error { return h.install(agents[h.system], folder) }); err != nil {
			return err
		}
	}
	if err := j.eachHost(ctx, func(h *host) error { return h.greet(common) }); err != nil {
		return err
	}
	executables := make([]map[system][]byte, len(apps))
	for app, s := range shippers {
		needing := slices.DeleteFunc(slices.Clone(j.hosts), func(h *host) bool { return !s.sendsProgram() || !h.runs(app) })
		if executables[app], err = load(ctx, needing, s.executable); err != nil {
			return err
		}
	}
	return j.eachHost(ctx, func(h *host) error { return h.prepare(executables) })
}

// describe returns what is the same for every host.
func (j *job) describe(apps []App) (description, error) {
	d := description{
		Version: protocolVersion, Secret: rand.Text(), Size: j.Ranks,
		Apps: apps, Env: j.passedEnv(), Dir: j.Remote.Dir, Transport: j.Transport, Bind: j.Bind, Restarts: j.Restarts > 0,
		Profile: j.Profile != "", Checking: j.Checking, Debug: j.Debug, InputRank: j.InputRank,
		TagOutput: j.TagOutput, Typed: j.Stdin != nil && isTerminal(j.Stdin),
		Watched: [outputChannels]bool{channelOut: j.out.stdout.terminal, channelErr: j.out.stderr.terminal},
		Grace:   j.Grace, Beat: j.beat,
	}
	if d.Dir == "" {
		var err error
		if d.Dir, err = os.Getwd(); err != nil {
			return d, fmt.Errorf("cannot find the working folder: %w", err)
		}
		d.DirOptional = j.Remote.Ship
	}
	return d, nil
}

// listHosts makes a record of each host, in the order of their first ranks.
func (j *job) listHosts() {
	listed := map[Login]*host{}
	for rank, login := range j.Remote.Hosts {
		key := login
		key.Name = strings.ToLower(key.Name)
		if listed[key] == nil {
			listed[key] = &host{job: j, login: login, ranks: map[int]*remoteRank{}, answers: make(chan message, 1)}
			j.hosts = append(j.hosts, listed[key])
		}
		listed[key].ranks[rank] = new(remoteRank)
	}
}

// maxLogins is how many hosts are logged in to at once. They may all be behind one jump host,
// whose sshd by default refuses some callers once 10 have yet to authenticate.
const maxLogins = 8

// eachHost runs step for all hosts at once, or if they have yet to be dialled, for a few at a
// time. The first error, or a signal that ends the job, breaks every connection and so cuts the
// other steps short.
func (j *job) eachHost(ctx context.Context, step func(*host) error) (first error) {
	fail := func(err error) {
		if first == nil && err != nil {
			first = err
			for _, h := range j.dialled() {
				h.ssh.hangUp()
			}
		}
	}
	results, waiting, running := make(chan error), j.hosts, 0
	begin := func() {
		for ; first == nil && len(waiting) > 0 && (waiting[0].ssh != nil || running < maxLogins); waiting = waiting[1:] {
			h := waiting[0]
			if h.ssh == nil {
				fail(h.dial())
			}
			if first == nil {
				running++
				go func() { results <- step(h) }()
			}
		}
	}
	interrupt := func(sig syscall.Signal) {
		j.interrupt = cmp.Or(j.interrupt, sig)
		fail(errors.New("interrupted"))
	}
	canceled := ctx.Done()
	for begin(); running > 0; begin() {
		select {
		case err := <-results:
			running--
			fail(err)
		case <-canceled:
			canceled = nil
			interrupt(syscall.SIGTERM)
		case sig := <-j.Signals:
			if sig, ok := sig.(syscall.Signal); ok && endsJob(sig) {
				interrupt(sig)
			} else if ok {
				relay(sig, func(syscall.Signal) {}) // There is no rank yet, but Ctrl-Z still suspends.
			}
		}
	}
	return first
}

func (j *job) dialled() []*host {
	return slices.DeleteFunc(slices.Clone(j.hosts), func(h *host) bool { return h.ssh == nil })
}

// hangUp ends every connection, and reports output that was lost with one.
func (j *job) hangUp() error {
	for _, h := range j.dialled() {
		h.ssh.hangUp()
	}
	for _, h := range j.dialled() {
		h.ssh.wait()
	}
	if i := slices.IndexFunc(j.hosts, func(h *host) bool { return h.truncated.Load() }); i >= 0 {
		return fmt.Errorf("some of the output of host %s was lost", j.hosts[i].login.Name)
	}
	return nil
}
