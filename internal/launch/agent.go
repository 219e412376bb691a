package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"github.com/weft/weft/internal/roster"
)

// agentFlag is the sole argument with which an executable becomes an agent.
const agentFlag = "--weft-launch-agent"

// The agent takes over before main, as the watchdog does. That also keeps it on
// the first thread, whose end would make Linux kill the ranks.
func init() {
	if len(os.Args) != 2 || os.Args[1] != agentFlag {
		return
	}
	if err := serveLauncher(); err != nil {
		fmt.Fprintln(os.Stderr, "weft agent:", err)
		os.Exit(statusFailed)
	}
	os.Exit(0)
}

// An agent runs one host's ranks for a launcher elsewhere. It reports and obeys,
// and decides only one thing: that ranks do not outlive the connection.
type agent struct {
	*description
	job      *job
	link     *link
	windows  [outputChannels]*window
	input    chan message // for the rank that reads it
	stage    stage
	finished chan struct{} // closed when the last output has been sent

	dirErr      error            // why the working folder could not be entered
	sent        map[int]*os.File // by app, the executables that are arriving
	sentErr     error
	executables map[int]string // by app
	server      *roster.Server

	ranks    []*succession
	restarts map[int]chan bool // by rank, the launcher's answers
	debugger *succession       // the one of those that is debugged, if any
	running  sync.WaitGroup    // done when no process of theirs is left
	cleanUp  func()            // waits for that, then removes the job's files
}

// A stage is how far an agent has come. It only advances.
type stage uint8

const (
	described stage = iota
	prepared
	refused
	started
	finishing
)

// serveLauncher is the agent's whole life. It changes the process's environment
// and working folder.
func serveLauncher() error {
	l := newLink(os.Stdin, os.Stdout)
	// A login script may have left a line unfinished.
	fmt.Printf("\n%s %d %s %s\n", agentGreeting, protocolVersion, runtime.GOOS, runtime.GOARCH)
	first, err := l.receive()
	switch {
	case err != nil:
		return fmt.Errorf("cannot read the job's description: %w", err)
	case first.Job == nil:
		return errors.New("the launcher did not describe a job")
	}
	if err := first.Job.check(); err != nil {
		return err
	}

	signals, release := CatchSignals()
	defer release()
	defer reapOrphans()()
	a := newAgent(first.Job, l)
	go l.transmit(a.Beat)
	err = a.followOrders(signals)
	a.signal(syscall.SIGKILL)
	a.cleanUp()
	return err
}

func newAgent(d *description, l *link) *agent {
	for _, entry := range d.Env {
		name, value, _ := strings.Cut(entry, "=")
		_ = os.Setenv(name, value) // It refuses only what no environment can hold.
	}
	// The watchdog has to start in the folder too, since WEFT_SHM_DIR may be relative.
	dirErr := os.Chdir(d.Dir)
	if dirErr == nil {
		_ = os.Setenv("PWD", d.Dir) // Getwd uses this spelling if it is absolute and true.
		if dir, err := os.Getwd(); err == nil {
			_ = os.Setenv("PWD", dir)
		}
	}
	a := agentOf(d, l, newJob(Spec{
		Ranks: d.Size, Transport: d.Transport, TagOutput: d.TagOutput, Stderr: noticeWriter{l}, Grace: d.Grace, Bind: d.Bind,
		Checking: d.Checking, Debug: d.Debug, InputRank: d.InputRank,
	}))
	a.dirErr = dirErr
	return a
}

// agentOf is the part of newAgent that leaves the process as it is.
func agentOf(d *description, l *link, j *job) *agent {
	a := &agent{description: d, job: j, link: l, input: make(chan message, windowUnits), finished: make(chan struct{})}
	a.sent, a.executables, a.restarts = map[int]*os.File{}, map[int]string{}, map[int]chan bool{}
	for c := range a.windows {
		a.windows[c] = newWindow(l)
	}
	a.cleanUp = sync.OnceFunc(func() {
		a.running.Wait()
		if a.server != nil {
			a.server.Close()
		}
		a.job.cleanUp()
		for _, notice := range a.job.notices {
			a.job.out.say(notice)
		}
	})
	return a
}

// A noticeWriter sends the launcher what a job says of its own.
type noticeWriter struct{ link *link }

func (r noticeWriter) Write(line []byte) (int, error) {
	r.link.send(message{Kind: kindNotice, Text: strings.TrimSpace(strings.TrimPrefix(string(line), noticePrefix))})
	return len(line), nil
}

// followOrders carries out the launcher's orders until the job is over or the launcher lost.
func (a *agent) followOrders(signals <-chan os.Signal) error {
	orders, lost := make(chan message), make(chan error, 2)
	go func() {
		for {
			m, err := a.link.receive()
			if err != nil {
				lost <- err
				return
			}
			select {
			case orders <- m:
			case <-a.link.closed:
				return
			}
		}
	}()
	go func() {
		if a.link.fallsSilent(a.Beat) {
			lost <- fmt.Errorf("it said nothing for %v", silentBeats*a.Beat)
		}
	}()

	for {
		select {
		case m := <-orders:
			if !a.expects(m) {
				return fmt.Errorf("the launcher sent a message of kind %d out of turn", m.Kind)
			}
			a.follow(m)
		case <-a.finished:
			return nil
		case err := <-lost:
			return fmt.Errorf("lost the launcher: %w", err)
		case sig := <-signals:
			if sig, ok := sig.(syscall.Signal); ok && endsJob(sig) {
				return fmt.Errorf("ended by signal %d (%v)", int(sig), sig)
			}
		}
	}
}

// expects reports whether a launcher may send m now.
func (a *agent) expects(m message) bool {
	switch m.Kind {
	case kindProgram, kindPrepare:
		return a.stage == described && m.App >= 0 && m.App < len(a.Apps)
	case kindStart:
		return a.stage == prepared
	case kindInput:
		return len(a.input) < cap(a.input) // the launcher's window allows no more
	case kindTaken:
		return m.Channel < outputChannels
	case kindRestart:
		return a.restarts[m.Rank] != nil && len(a.restarts[m.Rank]) == 0
	case kindReport, kindBlame, kindReplace, kindExited:
		return a.server != nil
	case kindFinish:
		return a.stage != finishing
	default:
		return m.Kind == kindSignal || m.Kind == kindInterrupt
	}
}

func (a *agent) follow(m message) {
	switch m.Kind {
	case kindProgram:
		a.sentErr = cmp.Or(a.sentErr, a.store(m.App, m.Data))
	case kindPrepare:
		answer := a.prepare()
		a.stage = refused
		if answer.Kind == kindReady {
			a.stage = prepared
		}
		a.link.send(answer)
	case kindStart:
		a.stage = started
		for i, processors := range a.job.processors(len(a.Ranks)) {
			a.start(a.Ranks[i], processors, m.Text)
		}
	case kindInput:
		a.input <- m
	case kindTaken:
		a.windows[m.Channel].release(m)
	case kindSignal:
		a.link.peerSuspended.Store(m.Text == nameOfStop)
		if sig := signalNamed(m.Text); sig != 0 {
			a.signal(sig)
		}
	case kindInterrupt:
		if a.debugger != nil {
			a.debugger.signal(syscall.SIGINT)
		}
	case kindRestart:
		a.restarts[m.Rank] <- m.Again
	case kindReport, kindBlame, kindReplace:
		go a.answer(m)
	case kindExited:
		a.server.Exited(m.Rank, errors.New(m.Text))
	case kindFinish:
		a.stage = finishing
		go a.finish()
	}
}

func (a *agent) signal(sig syscall.Signal) {
	for _, p := range a.ranks {
		p.signal(sig)
	}
}

// finish ends the agent once the files are gone and the last output has been sent.
func (a *agent) finish() {
	if a.job.Profile != "" {
		a.sendRecords()
	}
	a.cleanUp()
	a.job.writers.Wait()
	select {
	case <-a.link.flushed():
		close(a.finished)
	case <-a.link.closed:
	}
}
