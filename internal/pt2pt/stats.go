package pt2pt

// PeerStats describes the messages between this rank and another.
type PeerStats struct {
	Sent, Arrived int64 // one that is offered counts when its flow is over
	Backlog       int   // sends that have yet to leave or to be accepted
	Credit        int
}

// PeerStats returns those of a world rank. The lock is held.
func (ep *Endpoint) PeerStats(rank int) PeerStats {
	p := &ep.peers[rank]
	s := PeerStats{Sent: p.sentCount, Arrived: p.arrivedCount, Backlog: p.sends.count, Credit: p.credit}
	for range p.queued.All() {
		s.Backlog++
	}
	if p.lines != nil {
		for i := range p.lines {
			s.Backlog += p.lines[i].count
		}
	}
	return s
}

// Queues returns how many receives wait for a message, and how many messages for a
// receive. The lock is held.
func (ep *Endpoint) Queues() (posted, unexpected int) {
	return len(ep.waiting()) - ep.probes.count, ep.unexpected.index.count / (1 + len(ep.unexpected.wild))
}
