package launch

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// A host is the launcher's view of another machine and the agent on it. This
// file takes it as far as being ready to start its ranks.
type host struct {
	job    *job
	login  Login
	ranks  map[int]*remoteRank
	ssh    *session
	link   *link
	input  *window
	system system
	root   string // the rendezvous, if it is here

	asking    sync.Mutex // held from a question to its answer
	questions int
	answers   chan message // closed when the connection ends

	uncleared atomic.Int32 // how many ranks may still have a process
	truncated atomic.Bool  // ranks ended by themselves, but not all their output came
}

func (h *host) dial() error {
	j := h.job
	line := shellQuote(cmp.Or(j.Remote.Agent, "weft"))
	if rest, ok := strings.CutPrefix(j.Remote.Agent, "~/"); ok {
		line = "~/" + shellQuote(rest)
	}
	line += " " + agentFlag
	if j.Remote.Ship {
		line = "sh -c " + shellQuote(installScript)
	}
	s, err := j.startSession(h.login, line)
	if err != nil {
		return startError{statusHostLost, fmt.Errorf("cannot reach host %s: %w", h.login.Name, err)}
	}
	h.ssh, h.link, h.input = s, s.link, newWindow(s.link)
	return nil
}

// runs reports whether any of the host's ranks is of an app.
func (h *host) runs(app int) bool {
	apps := h.job.apps()
	for rank := range h.ranks {
		if appOf(apps, rank) == app {
			return true
		}
	}
	return false
}

// unreachable explains a connection that failed before the ranks started.
func (h *host) unreachable(err error) error {
	err = fmt.Errorf("cannot start on host %s: %w", h.login.Name, h.ssh.explain(err))
	switch status := h.ssh.cmd.ProcessState.ExitCode(); {
	case status == statusNotFound && !h.job.Remote.Ship:
		err = fmt.Errorf("%w\n\tInstall weft there, give its path with --agent, or use --ship", err)
	case status == statusNotExecutable && h.job.Remote.Ship:
		err = fmt.Errorf("%w\n\tName a folder there that allows execution with -x GOTMPDIR=FOLDER", err)
	}
	return startError{statusHostLost, err}
}

// awaitLine returns the words after marker on the next line that starts with
// it. Other lines are the chatter of a login script.
func (h *host) awaitLine(marker string) ([]string, error) {
	for {
		line, err := h.link.in.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, h.unreachable(err)
		}
		if rest, ok := bytes.CutPrefix(line, []byte(marker+" ")); ok {
			h.ssh.answered.Store(true)
			return strings.Fields(string(rest)), nil
		}
	}
}

// greet checks the agent's version and describes its part of the job.
func (h *host) greet(d description) error {
	words, err := h.awaitLine(agentGreeting)
	if err != nil {
		return err
	}
	if len(words) != 3 || words[0] != strconv.Itoa(protocolVersion) {
		version, _, _ := strings.Cut(strings.Join(words, " "), " ")
		return startError{statusHostLost, fmt.Errorf(
			"cannot start on host %s: its weft speaks protocol %s, and this one %d; use one version everywhere", h.login.Name, version, protocolVersion)}
	}
	if !h.job.Remote.Ship {
		h.system = system{os: words[1], arch: words[2]}
	}
	d.Ranks = slices.Sorted(maps.Keys(h.ranks))
	d.Serve, d.Alone = d.Ranks[0] == 0, len(d.Ranks) == d.Size
	h.link.send(message{Kind: kindDescribe, Job: &d})
	go h.link.transmit(d.Beat)
	return nil
}

// prepare sends the host those of the apps' executables that it needs, and waits until the agent is ready.
func (h *host) prepare(executables []map[system][]byte) error {
	for app, bySystem := range executables {
		if h.runs(app) {
			for piece := range slices.Chunk(bySystem[h.system], pieceBytes) {
				h.link.send(message{Kind: kindProgram, App: app, Data: piece})
			}
		}
	}
	h.link.send(message{Kind: kindPrepare})
	for {
		m, err := h.link.receive()
		switch {
		case err != nil:
			return h.unreachable(err)
		case m.Kind == kindNotice:
			h.printNotice(m.Text)
		case m.Kind == kindReady:
			h.root = m.Text
			return nil
		default:
			return startError{m.Status, fmt.Errorf("host %s: %s", h.login.Name, m.Text)}
		}
	}
}

// printNotice passes on what the agent says, without waiting for the reader.
func (h *host) printNotice(text string) {
	h.job.writers.Go(func() { h.job.out.say("host " + h.login.Name + ": " + text) })
}
