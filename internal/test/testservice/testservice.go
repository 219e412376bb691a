// Package testservice starts copies of the test binary as a supervisor such as systemd would: each
// with only its variables, and at any time. The binary's TestMain must act on [IsRank].
package testservice

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testenv"
)

// AsRank is the entry of the environment that makes IsRank true.
const AsRank = "WEFT_TEST_AS_RANK=1"

// IsRank reports whether this process is to be the program under test.
func IsRank() bool { return slices.Contains(os.Environ(), AsRank) }

// patience bounds every wait.
const patience = time.Minute

// A Service is the processes of one job, past and present. Its methods and theirs belong to the test's goroutine.
type Service struct {
	// ShmDir is the folder of its segments.
	ShmDir string

	t         testing.TB
	env, args []string
	log       Log
}

// New returns a service whose processes get the variables and the arguments. They end with the test.
func New(t testing.TB, env []string, args ...string) *Service {
	s := &Service{ShmDir: testenv.TempDir(t), t: t, args: args}
	s.env = slices.Concat(os.Environ(), []string{
		AsRank, "WEFT_ROOT=" + FreeAddress(t), "WEFT_SECRET=" + rand.Text(), "WEFT_SHM_DIR=" + s.ShmDir, "GORACE=halt_on_error=1 atexit_sleep_ms=0",
	}, env)
	t.Cleanup(func() {
		if text := s.log.String(); t.Failed() {
			t.Logf("the processes printed:\n%s", text[max(len(text)-8000, 0):])
		}
	})
	return s
}

// FreeAddress returns one on loopback, whose port is below those that systems give to dials.
func FreeAddress(t testing.TB) string {
	for range 100 {
		if l, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(10_000+mathrand.N(22_000))); err == nil {
			l.Close()
			return l.Addr().String()
		}
	}
	t.Fatal("no port is free")
	return ""
}

// Output returns what all the processes have printed.
func (s *Service) Output() string { return s.log.String() }

// A Process is one of a Service's.
type Process struct {
	*os.Process
	Log

	t     testing.TB
	cmd   *exec.Cmd
	input io.Writer
}

// Start starts a process as the rank, with further variables.
func (s *Service) Start(rank int, env ...string) *Process {
	s.t.Helper()
	self, err := os.Executable()
	must(s.t, err)
	p := &Process{t: s.t, cmd: exec.Command(self, s.args...)}
	p.cmd.Env = slices.Concat(s.env, env, []string{"WEFT_RANK=" + strconv.Itoa(rank)})
	p.input, err = p.cmd.StdinPipe()
	must(s.t, err)
	output, err := p.cmd.StdoutPipe()
	must(s.t, err)
	p.cmd.Stderr = p.cmd.Stdout
	must(s.t, p.cmd.Start())
	p.Process = p.cmd.Process
	go func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			fmt.Fprintf(&s.log, "[%d] %s\n", rank, lines.Text())
			fmt.Fprintln(&p.Log, lines.Text())
		}
		_ = p.cmd.Wait() // the state says more
		p.End()
	}()
	s.t.Cleanup(p.Kill)
	return p
}

// Say gives the process a line of input.
func (p *Process) Say(line string) {
	p.t.Helper()
	_, err := fmt.Fprintln(p.input, line)
	must(p.t, err)
}

// Await is [Log.Next] for a match that must come.
func (p *Process) Await(pattern string) []string {
	p.t.Helper()
	match := p.Next(pattern)
	if match == nil {
		p.t.Fatalf("process %d has not printed %q", p.Pid, pattern)
	}
	return match
}

// Kill kills the process, if it still runs, and waits until it is gone.
func (p *Process) Kill() {
	_ = p.Process.Kill() // it may have ended
	p.Exit()
}

// Exit waits for the process to end, and returns its status.
func (p *Process) Exit() int {
	p.t.Helper()
	if !p.await(func() bool { return p.ended }) {
		p.t.Fatalf("process %d has not ended", p.Pid)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Ends waits for a process that must end with the status, having printed each of the texts.
func (p *Process) Ends(status int, texts ...string) {
	p.t.Helper()
	got := p.Exit()
	if got != status || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(p.String(), text) }) {
		p.t.Fatalf("process %d has ended with status %d, and should have with %d and %q", p.Pid, got, status, texts)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A Log collects output, in which a test can wait for one line after another. Its zero value is empty.
type Log struct {
	mu    sync.Mutex
	text  []byte
	read  int
	ended bool
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, p...)
	return len(p), nil
}

// End says that nothing more will be written.
func (l *Log) End() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = true
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return string(l.text)
}

// Skip has Next pass over all that has been written.
func (l *Log) Skip() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.read = len(l.text)
}

// Next waits for the next line that matches a pattern, and returns the submatches. It returns nil if
// the log ends first, or after a minute.
func (l *Log) Next(pattern string) (match []string) {
	re := regexp.MustCompile(pattern)
	l.await(func() bool {
		for line := range strings.Lines(string(l.text[l.read:])) {
			l.read += len(line)
			if match = re.FindStringSubmatch(strings.TrimSpace(line)); match != nil {
				break
			}
		}
		return match != nil || l.ended
	})
	return match
}

func (l *Log) await(holds func() bool) bool {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		l.mu.Lock()
		done := holds()
		l.mu.Unlock()
		if done {
			return true
		}
	}
	return false
}
