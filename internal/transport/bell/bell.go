// Package bell lets processes on one host wake each other, and notice each
// other's end.
//
// Each process has one Bell, and holds a Rope to the bell of each peer. Pulling
// a rope wakes the bell's owner. A rope goes slack when that bell is closed,
// which the system does if its owner dies.
//
// Linux uses a named pipe. Other systems, and Linux under the build tag
// weft_portable, use loopback sockets.
package bell

import "errors"

var errOtherKind = errors.New("its doorbell is of a kind that this build cannot ring")
