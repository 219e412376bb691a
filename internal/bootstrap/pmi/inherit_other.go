//go:build !unix

package pmi

import (
	"errors"
	"net"
)

func inherit(int) (net.Conn, error) {
	return nil, errors.New("PMI_FD cannot be used on this system; have the launcher set PMI_PORT")
}
