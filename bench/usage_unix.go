//go:build unix

package bench

import (
	"syscall"
	"time"
)

// processorTime returns how long this process's threads have run, all added.
func processorTime() (time.Duration, error) {
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), err
}
