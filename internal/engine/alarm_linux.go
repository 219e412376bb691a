//go:build !weft_portable

package engine

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// alarm is a one-shot timer. It is a timerfd because Go's timers are rounded up
// to a millisecond whenever the process is otherwise idle.
type alarm struct {
	fd   int
	file *os.File
	done chan struct{}
}

func newAlarm(fire func()) (*alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	if err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	a := &alarm{fd: fd, file: os.NewFile(uintptr(fd), "timerfd"), done: make(chan struct{})}
	go func() {
		defer close(a.done)
		var expiries [8]byte
		for {
			if _, err := a.file.Read(expiries[:]); err != nil {
				return
			}
			fire()
		}
	}()
	return a, nil
}

func (a *alarm) set(after time.Duration) {
	when := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(max(after, 1)))} // zero would disarm it
	_ = unix.TimerfdSettime(a.fd, 0, &when, nil)                              // fails only for bad arguments
}

func (a *alarm) stop() { _ = unix.TimerfdSettime(a.fd, 0, new(unix.ItimerSpec), nil) }

func (a *alarm) close() {
	a.file.Close()
	<-a.done
}
