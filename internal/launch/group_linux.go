package launch

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// memberAttr gives a child its own process group, and has the kernel kill it
// with the launcher even if the watchdog dies too.
//
// Such a group is in the background, where reading the controlling terminal
// would stop it, so a child that is handed the terminal gives up that tie and
// reads it as a plain device. A new session would do both at once, but Linux
// can schedule sessions apart, and ranks could then not yield to each other.
func memberAttr(stdin *os.File) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL, Noctty: isControllingTerminal(stdin)}
}

func isControllingTerminal(f *os.File) bool {
	ours, err := unix.Getsid(0)
	return err == nil && inspect(f, func(fd int) bool {
		session, err := unix.IoctlGetUint32(fd, unix.TIOCGSID)
		return err == nil && int(session) == ours
	})
}
