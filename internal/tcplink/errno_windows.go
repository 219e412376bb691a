package tcplink

import (
	"errors"

	"golang.org/x/sys/windows"
)

func refused(err error) bool {
	return errors.Is(err, windows.WSAECONNREFUSED) || errors.Is(err, windows.ERROR_CONNECTION_REFUSED)
}

func unroutable(err error) bool {
	return errors.Is(err, windows.WSAENETUNREACH) || errors.Is(err, windows.WSAEADDRNOTAVAIL) || errors.Is(err, windows.WSAEAFNOSUPPORT)
}

func outOfDescriptors(err error) bool { return errors.Is(err, windows.WSAEMFILE) }
