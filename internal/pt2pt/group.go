package pt2pt

// Group is an ordered set of world ranks. It never changes, and needs no lock.
type Group struct {
	size  int
	world []int       // nil if the group is the world itself
	index map[int]int // the inverse of world
}

// Size returns the number of members.
func (g *Group) Size() int { return g.size }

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
