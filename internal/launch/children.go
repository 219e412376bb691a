package launch

import (
	"os/exec"
	"sync"
)

// children holds the ids of the processes that this one has started and will wait for. Any
// other child is an orphan that it has inherited, as the first process of a container does.
var children = struct {
	sync.Mutex
	awaited map[int]*exec.Cmd
}{awaited: map[int]*exec.Cmd{}}

func startChild(cmd *exec.Cmd) error {
	children.Lock()
	defer children.Unlock()
	err := cmd.Start()
	if err == nil {
		children.awaited[cmd.Process.Pid] = cmd
	}
	return err
}

// awaitChild sets the command's ProcessState.
func awaitChild(cmd *exec.Cmd) {
	_ = cmd.Wait() // The state says more than the error.
	children.Lock()
	defer children.Unlock()
	if children.awaited[cmd.Process.Pid] == cmd { // or else its id has been given out again
		delete(children.awaited, cmd.Process.Pid)
	}
}
