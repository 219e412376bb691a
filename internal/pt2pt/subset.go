package pt2pt

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/base/fifo"
)

// The members of a subset exchange nothing, so a message may come long before its receiver
// makes the subset. The contexts of one list's subsets therefore form a series, in which a rank
// can tell those that it has made from those to come:
//
//	1 | a hash of the parent's context and the list (50 bits) | the count of uses (12) | collectiveBit
//
// When the count is full, the next series begins.
const (
	subsetBit    = 1 << 63
	seriesLength = 1 << 12
	seriesMask   = 2*seriesLength - 1
)

// keptSeries is how many are remembered once they are full or their parent is freed. A message
// for an older one cannot be told from an early one, and is kept.
const keptSeries = 1024

type subsetSeries struct {
	subsetsMade map[uint64]int // by the first context of a series; all of them, if it has ended
	endedSeries fifo.Queue[uint64]
}

// series returns the first context of the one that has a given use of a list.
func (c *Comm) series(list, use uint64) uint64 {
	return c.childContext(bySubset, list, use/seriesLength)&^seriesMask | subsetBit
}

// subsetIsPast reports whether this rank has made the subset of a context, or no longer can.
func (s *subsetSeries) subsetIsPast(context uint64) bool {
	return int(context&seriesMask>>1) < s.subsetsMade[context&^seriesMask]
}

func (s *subsetSeries) endSeries(first uint64) {
	s.subsetsMade[first] = seriesLength
	s.endedSeries.Push(first)
	if s.endedSeries.Len() > keptSeries {
		delete(s.subsetsMade, s.endedSeries.Pop())
	}
}

// nextSubset returns the context for the next use of a list.
func (c *Comm) nextSubset(list uint64) uint64 {
	if c.subsets == nil {
		c.subsets = map[uint64]uint64{}
	}
	use := c.subsets[list]
	c.subsets[list]++
	first := c.series(list, use)
	c.ep.subsetsMade[first]++
	if c.subsets[list]%seriesLength == 0 {
		c.ep.endSeries(first)
	}
	return first | use%seriesLength<<1
}

// endSubsets follows Free, after which c has no more of them.
func (c *Comm) endSubsets() {
	if c.subsets == nil {
		return
	}
	ep := c.ep
	for list, uses := range c.subsets {
		ep.endSeries(c.series(list, uses))
	}
	c.subsets = nil
	// What has come early for one of them has come in vain.
	ep.discard(func(m *message) bool { return m.envelope.context&subsetBit != 0 && ep.lacks(m.envelope.context) })
	for context := range ep.collectiveErrors {
		if ep.findRetired(context) == nil && ep.lacks(context) {
			delete(ep.collectiveErrors, context)
		}
	}
	for id := range ep.agreements {
		if ep.lacks(id.context) {
			ep.leaveAgreements(id.context, nil)
		}
	}
}

// Subset makes a communicator of the given members of c, or returns nil if the caller is not one.
func (c *Comm) Subset(members []int) (*Comm, error) {
	if c == nil {
		return nil, ErrNil
	}
	if err := c.checkMembers(members); err != nil {
		return nil, c.Wrap("Subset", err)
	}
	var list []byte
	for _, rank := range members {
		list = binary.LittleEndian.AppendUint32(list, uint32(rank))
	}
	key := hash(list)
	c.ep.Engine.Lock()
	defer c.ep.Engine.Unlock()
	if err := c.closed(); err != nil || !slices.Contains(members, c.rank) {
		return nil, c.Wrap("Subset", err)
	}
	return c.Derive(c.nextSubset(key), members), nil
}

func (c *Comm) checkMembers(members []int) error {
	listed := make(map[int]bool, min(len(members), c.Size()))
	for _, rank := range members {
		if err := c.CheckRank(rank); err != nil {
			return err
		}
		if listed[rank] {
			return fmt.Errorf("%w %d: it is in the list twice", errs.ErrRank, rank)
		}
		listed[rank] = true
	}
	return nil
}
