package tcplink

import "net"

// A socket is a data connection that never blocks.
type socket interface {
	// read returns 0 and no error if nothing has arrived.
	read(p []byte) (int, error)
	// write takes what it can of a and then b.
	write(a, b []byte) (int, error)
	// watchRoom sets whether room to write counts as traffic for the poller.
	watchRoom(on bool)
	close()
}

// A poller knows which sockets have traffic.
type poller interface {
	// start begins to wake the mesh's host as watch asks.
	start()
	// adopt takes a connection over, or closes it and fails.
	adopt(c net.Conn, l *link) (socket, error)
	// ready returns those of the links that are worth reading.
	ready(up []*link) []*link
	// watch sets whether the next traffic wakes the host.
	watch(on bool)
	close()
}
