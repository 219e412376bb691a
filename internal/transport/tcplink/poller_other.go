//go:build !unix && !windows

package tcplink

import "errors"

func newPoller(*Mesh) (poller, error) { return nil, errors.New("this system cannot poll sockets") }
