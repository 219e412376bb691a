// Package shm moves bytes between processes on one host through shared memory.
// It needs no job.
//
// [Listen] and [Dial] give a [net.Listener] and a [net.Conn], so that any Go server
// and its clients can use shared memory by changing one line. [ListenMessages] and
// [DialMessages] give a [MessageConn], whose messages are written and read in place, with
// no copy. Both are made of two simpler things, on which weft's ranks run too.
//
// A connection meets through a Unix socket, whose path may be of any length, or on Windows
// through a small file that names a loopback port. Each end takes one descriptor, one
// goroutine and one memory mapping. If there is no room for its memory, dialling fails with
// the folder, the bytes needed and the bytes free. On macOS and FreeBSD it also fails for
// callers beyond the socket's queue.
//
// A [Segment] is a mapped file whose pages are reserved before use, so that a
// full file system is an error and never a fault. A ring, made of one [Writer]
// and one [Reader] over the same memory, carries records in order with no lock
// and no system call. Neither end of a ring trusts the other: whatever is
// written into the memory, the result is a record or an error.
//
// A Writer or a Reader may be used by one goroutine at a time.
package shm
