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
	// Hosts holds each rank's host. Those with one name and user share a connection.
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

// runRemote runs the job through an agent on each host. The program p is what
// the spec's Program means on this host, or zero.
func (j *job) runRemote(ctx context.Context, p program) (int, error) {
	if err := j.prepareHosts(ctx, p); err != nil || j.interrupt != 0 {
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
	}
	go first.forwardInput(j.Stdin)
	status, err := j.supervise(ctx, ranks)
	for _, h := range j.hosts {
		h.link.send(message{Kind: kindFinish})
	}
	return status, err
}

// prepareHosts brings every host to the point of starting its ranks, so that
// none runs unless all can.
func (j *job) prepareHosts(ctx context.Context, p program) error {
	shipper := shipper{job: j, program: p}
	common, err := j.describe(shipper.programName())
	if err != nil {
		return err
	}
	if err := j.dialHosts(); err != nil {
		return err
	}
	if j.Remote.Ship {
		if err := j.eachHost(ctx, (*host).learnSystem); err != nil {
			return err
		}
		agents, err := shipper.load(ctx, shipper.agent)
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
	var executables map[system][]byte
	if shipper.sendsProgram() {
		if executables, err = shipper.load(ctx, shipper.executable); err != nil {
			return err
		}
	}
	return j.eachHost(ctx, func(h *host) error { return h.prepare(executables[h.system]) })
}

// describe returns what is the same for every host.
func (j *job) describe(program string) (description, error) {
	d := description{
		Version: protocolVersion, Secret: rand.Text(), Size: j.Ranks,
		Program: program, Args: j.Args, Env: j.passedEnv(), Dir: j.Remote.Dir, Transport: j.Transport,
		TagOutput: j.TagOutput, Typed: j.Stdin != nil && isTerminal(j.Stdin),
		Watched: [outputChannels]bool{channelOut: j.out.stdout.terminal, channelErr: j.out.stderr.terminal},
		Grace:   j.grace, Beat: j.beat,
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

// dialHosts opens one connection to each host, in the order of their first ranks.
func (j *job) dialHosts() error {
	dialled := map[[2]string]*host{}
	for rank, place := range j.Remote.Hosts {
		key := [2]string{place.User, strings.ToLower(place.Name)}
		if dialled[key] == nil {
			h, err := j.dial(place)
			if err != nil {
				return err
			}
			dialled[key], j.hosts = h, append(j.hosts, h)
		}
		dialled[key].ranks[rank] = new(remoteRank)
	}
	return nil
}

// eachHost runs step for all hosts at once. The first error, or a signal that
// ends the job, breaks every connection and so cuts the other steps short.
func (j *job) eachHost(ctx context.Context, step func(*host) error) (first error) {
	results := make(chan error)
	for _, h := range j.hosts {
		go func() { results <- step(h) }()
	}
	fail := func(err error) {
		if first == nil && err != nil {
			first = err
			for _, h := range j.hosts {
				h.ssh.hangUp()
			}
		}
	}
	interrupt := func(sig syscall.Signal) {
		j.interrupt = cmp.Or(j.interrupt, sig)
		fail(errors.New("interrupted"))
	}
	for left, canceled := len(j.hosts), ctx.Done(); left > 0; {
		select {
		case err := <-results:
			left--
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

// hangUp ends every connection, and reports output that was lost with one.
func (j *job) hangUp() error {
	for _, h := range j.hosts {
		h.ssh.hangUp()
	}
	for _, h := range j.hosts {
		h.ssh.wait()
	}
	if i := slices.IndexFunc(j.hosts, func(h *host) bool { return h.truncated.Load() }); i >= 0 {
		return fmt.Errorf("some of the output of host %s was lost", j.hosts[i].name)
	}
	return nil
}
