// Package bell lets processes on one host wake each other, and notice each
// other's end.
//
// Each process has one Doorbell, and opens a Remote for that of each peer. Ringing
// a Remote wakes its peer. A process hears when a peer's doorbell closes, which the
// system does if its owner dies.
//
// Linux uses a named pipe, and Windows named events. Other systems, and Linux under
// the build tag weft_portable, use Unix sockets.
package bell

import "errors"

// suffix makes the name of a doorbell's file from that of its segment.
const suffix = ".bell"

var errOtherKind = errors.New("its doorbell is of a kind that this build cannot ring")
