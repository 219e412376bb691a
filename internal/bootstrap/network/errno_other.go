//go:build !windows

package network

import (
	"errors"
	"syscall"
)

func refused(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }

// Unroutable reports whether err says that this host cannot use an address at all.
func Unroutable(err error) bool {
	return errors.Is(err, syscall.ENETUNREACH) || errors.Is(err, syscall.EADDRNOTAVAIL) || errors.Is(err, syscall.EAFNOSUPPORT)
}

// OutOfDescriptors reports whether err says that no more sockets can be opened.
func OutOfDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

func inUse(err error) bool { return errors.Is(err, syscall.EADDRINUSE) }
