package launch

import (
	"bufio"
	"crypto/rand"
	"io"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// watchdogFlag is the sole argument with which an executable becomes a watchdog.
const watchdogFlag = "--weft-launch-guard"

// envMark holds a random word that only one child and its descendants have.
const envMark = "WEFT_LAUNCH_MARK"

// The watchdog takes over before main, so that no program that calls Run, test
// binaries included, can forget to provide for it.
func init() {
	if len(os.Args) == 2 && os.Args[1] == watchdogFlag {
		runWatchdog(os.Stdin)
		os.Exit(0)
	}
}

// An order is one byte, followed by its argument and a zero byte.
type order byte

const (
	orderExpect  order = '?' // a child with this environment entry is being started
	orderWatch   order = '+' // it has started: kill the group with this number
	orderForget  order = '-' // that group is gone
	orderMarked  order = 'm' // kill whatever has this environment entry, in any group
	orderScratch order = 'd' // remove this folder
	orderSweep   order = 's' // sweep this shared-memory folder
)

// A watchdog is a process that cleans up after a launcher that was killed. It
// reads orders from a pipe which only the launcher can write, so the end of
// that pipe is the news of the launcher's death. The launcher never waits for
// it to start. A nil watchdog does nothing.
type watchdog struct {
	cmd    *exec.Cmd
	orders *os.File

	starting sync.Mutex // it expects one child at a time
}

func startWatchdog(shmDir string) (*watchdog, error) {
	self, err := ownExecutable()
	if err != nil {
		return nil, err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()

	cmd := exec.Command(self, watchdogFlag)
	// The watchdog prints nothing. It must not hold the launcher's output open,
	// and a bare root has no null device.
	cmd.Stdin, cmd.Stdout, cmd.Stderr = r, r, r
	cmd.SysProcAttr = detachedAttr()
	if err := startChild(cmd); err != nil {
		_ = w.Close()
		return nil, err
	}
	dog := &watchdog{cmd: cmd, orders: w}
	dog.tell(orderSweep, shmDir)
	return dog, nil
}

func ownExecutable() (string, error) {
	if self, err := os.Executable(); err == nil {
		return self, nil
	}
	return exec.LookPath(os.Args[0]) // Linux without /proc
}

// start starts a child and has its group watched. The group has no number
// until the child runs, and a launcher killed just then could not pass it on,
// so the watchdog is first given a mark by which to find the child's processes.
func (dog *watchdog) start(cmd *exec.Cmd) (group, error) {
	if dog != nil {
		dog.starting.Lock()
		defer dog.starting.Unlock()
	}
	mark := envMark + "=" + rand.Text()
	cmd.Env = append(cmd.Env, mark)
	dog.tell(orderExpect, mark)
	if err := startChild(cmd); err != nil {
		return 0, err
	}
	dog.tell(orderWatch, strconv.Itoa(cmd.Process.Pid))
	return group(cmd.Process.Pid), nil
}

// watchDescendants has those of a started child watched too that leave its group, and returns their mark.
func (dog *watchdog) watchDescendants(cmd *exec.Cmd) string {
	mark := cmd.Env[len(cmd.Env)-1]
	dog.tell(orderMarked, mark)
	return mark
}

// forget releases a group that has no process left.
func (dog *watchdog) forget(gone group) { dog.tell(orderForget, strconv.Itoa(int(gone))) }

// tell is safe from any goroutine, because a file serialises its writes.
func (dog *watchdog) tell(o order, argument string) {
	if dog != nil {
		_, _ = dog.orders.WriteString(string(o) + argument + "\x00") // The job goes on without a watchdog that was killed.
	}
}

// stop ends the watchdog of a job that has cleaned up after itself.
func (dog *watchdog) stop() {
	if dog != nil {
		_ = dog.cmd.Process.Kill()
		awaitChild(dog.cmd)
		_ = dog.orders.Close()
	}
}

// runWatchdog is the watchdog's whole life.
func runWatchdog(orders io.Reader) {
	var expected, marked, scratch, shmDir string
	groups := map[string]group{}
	for in := bufio.NewReader(orders); ; {
		text, err := in.ReadString(0)
		if err != nil || len(text) < 2 {
			break
		}
		argument := text[1 : len(text)-1]
		switch order(text[0]) {
		case orderExpect:
			expected = argument
		case orderWatch:
			// To kill(2), the groups 0 and 1 would mean this one and everyone.
			if id, err := strconv.Atoi(argument); err == nil && id > 1 {
				groups[argument], expected = group(id), ""
			}
		case orderForget:
			delete(groups, argument)
		case orderMarked:
			marked = argument
		case orderScratch:
			scratch = argument
		case orderSweep:
			shmDir = argument
		}
	}

	for _, g := range groups {
		g.signal(syscall.SIGKILL)
	}
	for _, mark := range []string{expected, marked} {
		if mark != "" {
			killMarked(mark)
		}
	}
	// A process that is still dying would keep its files from being swept.
	deadline := time.Now().Add(killWait)
	for _, g := range groups {
		g.emptyWithin(time.Until(deadline))
	}
	_ = removeFiles(scratch, shmDir) // Nobody is left to tell.
}
