package pt2pt

// Group is an ordered set of world ranks. It never changes, and needs no lock.
type Group struct {
	size  int
	world []int       // nil if the group is the world itself
	index map[int]int // the inverse of world
}

// World returns the world rank of a member.
func (g *Group) World(rank int) int {
	if g.world == nil {
		return rank
	}
	return g.world[rank]
}

// Rank returns the member that a world rank is, or Undefined.
func (g *Group) Rank(world int) int {
	if g.world == nil {
		return world
	}
	if rank, ok := g.index[world]; ok {
		return rank
	}
	return Undefined
}

// Has reports whether a world rank is a member.
func (g *Group) Has(world int) bool { return g.Rank(world) != Undefined }

// Hosts says how a communicator's members lie on hosts, which are numbered in the
// order of their first members.
type Hosts struct {
	Of    []int // each member's host
	First []int // each host's first member
	Local []int // the members on the caller's host, ascending

	Layered     bool // there are several hosts, and not all have a single member
	Consecutive bool // each host's members are consecutive
}

// Hosts returns how c's members lie on hosts. The lock is held.
func (c *Comm) Hosts() *Hosts {
	if c.hosts == nil {
		c.hosts = c.findHosts()
	}
	return c.hosts
}

func (c *Comm) findHosts() *Hosts {
	h := &Hosts{Of: make([]int, c.Size()), Consecutive: true}
	numbers := map[int]int{}
	for rank := range h.Of {
		host := c.ep.HostOf[c.group.World(rank)]
		number, known := numbers[host]
		if !known {
			number, numbers[host] = len(h.First), len(h.First)
			h.First = append(h.First, rank)
		}
		h.Of[rank] = number
		h.Consecutive = h.Consecutive && number == len(h.First)-1
		if host == c.ep.HostOf[c.ep.Engine.Rank()] {
			h.Local = append(h.Local, rank)
		}
	}
	h.Layered = len(h.First) > 1 && len(h.First) < c.Size()
	return h
}

// HasNeighbours reports whether another member shares the caller's memory. It takes no lock.
func (c *Comm) HasNeighbours() bool {
	for rank := range c.Size() {
		if c.Peer(rank).Neighbour {
			return true
		}
	}
	return false
}
