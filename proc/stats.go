package proc

import "time"

// Stats is a snapshot of one rank's counters. It marshals to JSON, so it can be
// published as it is:
//
//	expvar.Publish("weft", expvar.Func(func() any { return job.Stats() }))
type Stats struct {
	Rank       int
	Posted     int                // receives that are waiting for a message
	Unexpected int                // messages that are waiting for a receive
	Waited     time.Duration      // by all its calls together, apart from the first few microseconds of each wait
	Transports map[string]Traffic // the totals for "self", "shm" and "tcp"
	Peers      []PeerStats        // by world rank, the caller's own included
}

// Traffic counts what has passed through the library's streams. Direct access to a
// neighbour's window or region passes through none.
type Traffic struct {
	MessagesSent, MessagesReceived int64 // those of collectives too
	BytesSent, BytesReceived       int64 // messages, one-sided data and a few bytes of the library's own, without headers
}

// PeerStats describes the caller's link to one rank.
type PeerStats struct {
	Rank      int
	Transport string
	Address   string `json:",omitempty"` // the other end of a TCP link, once it is open
	Gone      string `json:",omitempty"` // how the rank died or left

	Backlog       int // messages for it that have yet to leave, or wait for their receives
	Credit        int // the bytes of short messages that may be sent before it has received any more
	Reconnections int
	LastHeard     time.Time `json:",omitzero"` // its last message or heartbeat came in the second before this
	Traffic
}

// Stats returns the rank's counters. It also works after Close.
func (j *Job) Stats() Stats {
	ep := j.inner().World().Endpoint()
	e := ep.Engine
	e.Lock()
	defer e.Unlock()
	s := Stats{Rank: e.Rank(), Waited: e.Waited(), Transports: map[string]Traffic{}, Peers: make([]PeerStats, e.Size())}
	s.Posted, s.Unexpected = ep.Queues()
	for rank := range s.Peers {
		peer, p := e.Peer(rank), &s.Peers[rank]
		health, messages := peer.Health(), ep.PeerStats(rank)
		p.Rank, p.Transport, p.Address = rank, peer.Transport, health.Address
		p.Reconnections, p.LastHeard = health.Reconnections, health.Heard
		if err := peer.Departure(); err != nil {
			p.Gone = err.Error()
		}
		p.MessagesSent, p.MessagesReceived, p.Backlog, p.Credit = messages.Sent, messages.Arrived, messages.Backlog, messages.Credit
		p.BytesSent, p.BytesReceived = peer.Bytes()

		total := s.Transports[p.Transport]
		total.MessagesSent += p.MessagesSent
		total.MessagesReceived += p.MessagesReceived
		total.BytesSent += p.BytesSent
		total.BytesReceived += p.BytesReceived
		s.Transports[p.Transport] = total
	}
	return s
}
