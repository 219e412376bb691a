package launch

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// EnvSSH is the variable in which a user names a replacement for ssh. It is for
// the caller to read into [Remote.SSH].
const EnvSSH = "WEFT_SSH"

const (
	// agentExitWait is how long an agent has to answer a kill, or to clean up
	// after its input has ended, before ssh is killed.
	agentExitWait = 3 * killWait

	// maxComplaintBytes is how much of the end of ssh's standard error is kept.
	maxComplaintBytes = 4 << 10
)

// A session is one run of ssh, or of what stands in for it. It has no terminal:
// Ctrl-C has to reach the ranks as a signal and not as a lost connection, and
// many hosts cannot ask for passwords at once.
type session struct {
	link      *link
	answered  atomic.Bool // something runs on the host, and may have files to remove
	hungUp    atomic.Bool
	cmd       *exec.Cmd
	in, out   *os.File
	complaint tail
	ended     chan struct{} // cmd has been waited for

	dropped atomic.Pointer[error] // why this end gave up on the host
}

// A Login is a host and, unless the choice is left to ssh, an account on it and a port.
type Login struct {
	Name, User string
	Port       int
}

// String spells the login as ssh takes it.
func (l Login) String() string {
	if l.User == "" {
		return l.Name
	}
	return l.User + "@" + l.Name
}

// shellQuote makes text one word to the Bourne shell, csh and fish alike.
func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// startSession has the host's login shell run line.
func (j *job) startSession(to Login, line string) (*session, error) {
	words := j.Remote.SSH
	if len(words) == 0 {
		words = []string{"ssh", "-T"}
	}
	if to.Port != 0 {
		words = append(slices.Clone(words), "-p", strconv.Itoa(to.Port))
	}
	theirIn, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirIn.Close()
	out, theirOut, err := os.Pipe()
	if err != nil {
		in.Close()
		return nil, err
	}
	defer theirOut.Close()

	s := &session{link: newLink(out, in), in: in, out: out, ended: make(chan struct{})}
	s.cmd = exec.Command(words[0], slices.Concat(words[1:], []string{"--", to.String(), line})...)
	s.cmd.Env, s.cmd.SysProcAttr = os.Environ(), detachedAttr()
	s.cmd.Stdin, s.cmd.Stdout, s.cmd.Stderr = theirIn, theirOut, &s.complaint
	s.cmd.WaitDelay = killWait / 4 // A shared connection's master may keep the pipe.
	started, err := j.watchdog.start(s.cmd)
	if err != nil {
		closeAll([]*os.File{in, out})
		return nil, err
	}
	go func() {
		awaitChild(s.cmd)
		j.watchdog.forget(started)
		close(s.ended)
	}()
	go func() {
		if s.link.fallsSilent(j.beat) {
			s.drop(fmt.Errorf("it said nothing for %v", silentBeats*j.beat))
		}
	}()
	return s, nil
}

// drop breaks off a connection that has stopped working.
func (s *session) drop(cause error) {
	s.dropped.CompareAndSwap(nil, &cause)
	s.kill()
}

func (s *session) kill() {
	select {
	case <-s.ended: // The group's number may now belong to a stranger.
	default:
		group(s.cmd.Process.Pid).signal(syscall.SIGKILL)
	}
	s.link.close()
	closeAll([]*os.File{s.in, s.out})
}

// hangUp tells the host to clean up and go, and does not wait for it.
func (s *session) hangUp() {
	if s.hungUp.Swap(true) {
		return
	}
	if !s.answered.Load() {
		s.kill()
		return
	}
	s.part()
}

// part ends the host's input, and kills ssh unless it then ends in good time.
func (s *session) part() {
	s.link.close()
	go func() {
		s.in.Close() // On Windows this waits for a write that is under way.
	}()
	go func() {
		select {
		case <-s.ended:
		case <-time.After(agentExitWait):
			s.kill()
		}
	}()
}

// wait follows hangUp.
func (s *session) wait() {
	<-s.ended
	s.out.Close()
}

// explain ends a session on which a read or write failed with err, and returns
// the reason, which is usually in what ssh printed.
func (s *session) explain(err error) error {
	s.part()
	<-s.ended
	how := s.cmd.Args[0] + " " + exitOf(0, s.cmd.ProcessState).how()
	if cause := s.dropped.Load(); cause != nil {
		how = (*cause).Error()
	} else if !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) && !isClosedPipe(err) {
		how = err.Error()
	}
	if said := s.complaint.String(); said != "" {
		how += ": " + said
	}
	return errors.New(how)
}

// A tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(more []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, more...)
	t.text = slices.Delete(t.text, 0, max(0, len(t.text)-maxComplaintBytes))
	return len(more), nil
}

// String indents every line but the first, to follow a colon.
func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.NewReplacer("\r", "", "\n", "\n\t").Replace(strings.TrimSpace(string(t.text)))
}
