// Package proc joins a process to a job, and sends messages between its ranks.
//
// A program usually hands its work to [Main], and is started by "weft run" or by
// a cluster's own launcher. With neither, it is a job of one rank.
//
// # Conventions
//
// A call that can wait for another rank takes a context. When it returns, for
// whatever reason, it no longer touches its buffers. A nonblocking call owns its
// buffer until its [Request] completes.
//
// Type and count come from the slice. An element may be of any type that is free
// of pointers: numbers, and arrays and structs of them.
//
// Every call is safe from any goroutine. Misuse and failure are errors that name
// the operation, the rank and the cause. A call does wait, until its context ends,
// for a rank that is not known to have gone: one that is deadlocked or never makes the
// matching call, one that is stopped and shares memory with the caller, and a silent
// TCP peer if [WithPeerTimeout] is 0.
//
// # Matching
//
// A message matches a receive by communicator, source and tag. Messages from one
// sender match in the order they were started, and receives in the order they
// were posted. Transfers advance with no further call on either rank.
//
// # Departures
//
// A rank whose [Job.Close] has said goodbye has left, and all its completed sends have
// arrived. One that ends in any other way has died. Calls that need either give a
// *[PeerError], but a receive from [AnySource] fails for ranks that have left only when
// no other member remains, and a collective in which such a rank had done its part is
// not affected.
package proc
