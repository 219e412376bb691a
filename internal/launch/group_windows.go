package launch

import (
	"os"
	"runtime"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// enclose puts the launcher into a job object, which its children and theirs then
// join as they are born, and reports whether it could. Nobody else has the job's
// handle, so Windows kills every member when the launcher ends, however it does.
// Assigning each child instead would miss what the child started before that.
var enclose = sync.OnceValue(func() bool {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return false
	}
	// The call takes the limits' address as a number, so they must not move.
	limits := new(windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION)
	var pinner runtime.Pinner
	pinner.Pin(limits)
	defer pinner.Unpin()
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(limits)), uint32(unsafe.Sizeof(*limits)))
	if err != nil || windows.AssignProcessToJobObject(job, windows.CurrentProcess()) != nil {
		_ = windows.CloseHandle(job) // The watchdog still ends the ranks themselves.
		return false
	}
	return true
})

// A group is a child's process id. The processes that the child starts are out of
// its reach, and end with the launcher: see enclose.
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

// memberAttr leaves a child on the launcher's console, where Ctrl-C finds it, and
// in the launcher's job object.
func memberAttr(*os.File) *syscall.SysProcAttr {
	enclose()
	return nil
}

// detachedAttr keeps the watchdog or ssh off the console, whose Ctrl-C and closing
// they have to survive, and out of the job object, since the watchdog's work begins
// when the launcher is gone.
func detachedAttr() *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS}
	if enclose() {
		attr.CreationFlags |= windows.CREATE_BREAKAWAY_FROM_JOB
	}
	return attr
}

// killMarked finds nothing, because Windows has no /proc to search.
func killMarked(string) {}
