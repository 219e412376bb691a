package launch

import (
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

// A group is a child's process id. On Windows it does not reach the processes
// that the child starts.
type group int

// signal ends the process, which is the only request that Windows can deliver.
// The exception is an interrupt, which the console has already given to every
// process attached to it.
func (g group) signal(sig syscall.Signal) {
	if sig == syscall.SIGINT {
		return
	}
	handle, err := windows.OpenProcess(windows.PROCESS_TERMINATE|windows.SYNCHRONIZE, false, uint32(g))
	if err != nil {
		return // It has ended already.
	}
	if windows.TerminateProcess(handle, uint32(signalStatus(sig))) == nil {
		// Its executable cannot be removed until it is gone.
		_, _ = windows.WaitForSingleObject(handle, uint32(killWait.Milliseconds()))
	}
	_ = windows.CloseHandle(handle)
}

// empty holds as soon as the one member has been waited for or killed. Asking
// the system could find a stranger, because Windows reuses ids at once.
func (group) empty() bool { return true }

// memberAttr leaves a child on the launcher's console, where Ctrl-C finds it.
func memberAttr(*os.File) *syscall.SysProcAttr { return nil }

// detachedAttr keeps the guard or ssh off the console, whose Ctrl-C and closing
// they have to survive.
func detachedAttr() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS}
}

// killMarked finds nothing, because Windows has no /proc to search.
func killMarked(string) {}
