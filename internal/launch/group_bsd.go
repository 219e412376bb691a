//go:build unix && !linux

package launch

import (
	"os"
	"syscall"
)

// memberAttr gives a child its own session, and so its own process group. A
// mere background group would be stopped for reading the terminal, whereas
// another session reads it as a plain device.
func memberAttr(*os.File) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// onlyZombies need not look: these systems' first process reaps orphans at once.
func (group) onlyZombies() bool { return false }

// killMarked finds nothing, because these systems have no /proc to search.
func killMarked(string) {}
