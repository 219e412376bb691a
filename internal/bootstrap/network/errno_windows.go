package network

import (
	"errors"

	"golang.org/x/sys/windows"
)

func refused(err error) bool {
	return errors.Is(err, windows.WSAECONNREFUSED) || errors.Is(err, windows.ERROR_CONNECTION_REFUSED)
}

// Unroutable reports whether err says that this host cannot use an address at all.
func Unroutable(err error) bool {
	return errors.Is(err, windows.WSAENETUNREACH) || errors.Is(err, windows.WSAEADDRNOTAVAIL) || errors.Is(err, windows.WSAEAFNOSUPPORT)
}

// OutOfDescriptors reports whether err says that no more sockets can be opened.
func OutOfDescriptors(err error) bool { return errors.Is(err, windows.WSAEMFILE) }

// Windows refuses access to a port that is reserved, or bound exclusively.
func inUse(err error) bool {
	return errors.Is(err, windows.WSAEADDRINUSE) || errors.Is(err, windows.WSAEACCES)
}
