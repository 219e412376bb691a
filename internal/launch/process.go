package launch

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/weft/weft/internal/base/cpu"
)

// killWait bounds the wait for killed processes to vanish. One that is stuck
// in the kernel, or that nobody reaps, may stay in its group for ever.
const killWait = time.Second

// stdio says where a process's input comes from and where its lines go.
type stdio struct {
	in       *os.File // nil for an empty input
	typed    bool     // in is a pipe that a terminal elsewhere feeds
	out, err destination
	tag      string

	debugger bool     // the process is one, and gives its own child another group
	terminal *os.File // if set, it takes the output instead
}

// A process is a child of the launcher together with its descendants, which
// share a group so that one signal reaches a shell and what the shell started.
type process struct {
	cmd        *exec.Cmd
	group      group
	watchdog   *watchdog
	mark       string // of a debugger, by which its child is found
	streams    []*stream
	forwarding sync.WaitGroup // done when the last line has been written

	mu              sync.Mutex
	clearing        bool // the child has ended, but what it left running may not have
	leftoversKilled bool
	gone            bool // the group's number may now belong to a stranger
}

// startProcess starts a child on the given processors, or with none wherever this process may run.
func startProcess(cmd *exec.Cmd, files stdio, on cpu.Set, dog *watchdog) (*process, error) {
	var ours, theirs []*os.File // the two ends of each pipe
	defer func() { closeAll(theirs) }()
	for range 2 {
		r, w, err := outputPipe()
		if err != nil {
			closeAll(ours)
			return nil, err
		}
		ours, theirs = append(ours, r), append(theirs, w)
	}
	cmd.Stdout, cmd.Stderr = cmp.Or(files.terminal, theirs[0]), cmp.Or(files.terminal, theirs[1])

	if files.in == nil {
		// A closed pipe stands in for the null device, which a bare root lacks.
		r, w, err := os.Pipe()
		if err != nil {
			closeAll(ours)
			return nil, err
		}
		files.in, theirs = r, append(theirs, r, w)
	}
	cmd.Stdin = files.in
	interactive := files.typed || isTerminal(files.in)
	cmd.SysProcAttr = memberAttr(files.in)
	var started group
	err := cpu.Within(on, func() (err error) {
		started, err = dog.start(cmd)
		return err
	})
	if err != nil {
		closeAll(ours)
		return nil, err
	}

	p := &process{cmd: cmd, group: started, watchdog: dog}
	if files.debugger {
		p.mark = dog.watchDescendants(cmd)
	}
	for i, to := range []destination{files.out, files.err} {
		s := &stream{pipe: ours[i], sink: to, tag: files.tag, prompts: interactive && to.watched()}
		p.streams = append(p.streams, s)
		p.forwarding.Go(s.forward)
	}
	return p, nil
}

func closeAll(files []*os.File) {
	for _, f := range files {
		_ = f.Close() // A pipe has nothing to flush.
	}
}

// wait blocks until the child itself has ended.
func (p *process) wait() *os.ProcessState {
	awaitChild(p.cmd)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clearing = true
	return p.cmd.ProcessState
}

// clear follows wait. It gives whatever the child left running the grace to
// finish, since a shell dies of SIGTERM at once while its command tidies up,
// and then kills it. It reports whether that was killed, here or as the job's own grace ended.
func (p *process) clear(grace time.Duration) (killed bool) {
	if !p.group.emptyWithin(grace) {
		p.signal(syscall.SIGKILL)
		p.group.emptyWithin(killWait)
	}
	if p.mark != "" {
		killMarked(p.mark)
	}
	p.mu.Lock()
	p.gone, killed = true, p.leftoversKilled
	p.mu.Unlock()
	p.watchdog.forget(p.group)
	for _, s := range p.streams {
		s.finish()
	}
	return killed
}

func leftoversKilled(rank int, grace time.Duration) string {
	return fmt.Sprintf("killed what rank %d left running, after %v; --grace sets that time", rank, grace)
}

func (p *process) signal(sig syscall.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.gone {
		p.leftoversKilled = p.leftoversKilled || sig == syscall.SIGKILL && p.clearing && !p.group.empty()
		p.group.signal(sig)
	}
}

// emptyWithin reports whether the group's last process ends in time. No system
// announces that, so it polls; but a group whose leader left nothing running
// is empty at the first look.
func (g group) emptyWithin(limit time.Duration) bool {
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; !g.empty(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}
