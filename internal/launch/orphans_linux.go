package launch

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// reapOrphans has a launcher or agent that is its container's first process collect the
// orphans that end, until stop is called.
func reapOrphans() (stop func()) {
	if os.Getpid() != 1 {
		return func() {}
	}
	ended := make(chan os.Signal, 1)
	ended <- syscall.SIGCHLD // for those of a shell that this process has replaced
	signal.Notify(ended, syscall.SIGCHLD)
	var reaping sync.WaitGroup
	reaping.Go(func() {
		for range ended {
			pids := processes()
			children.Lock()
			for _, pid := range pids {
				if children.awaited[pid] == nil {
					_, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil) // It fails for what is not a child.
				}
			}
			children.Unlock()
		}
	})
	return func() {
		signal.Stop(ended)
		close(ended)
		reaping.Wait()
	}
}
