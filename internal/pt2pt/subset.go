package pt2pt

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/weft/weft/internal/base/errs"
)

// The members of a subset exchange nothing. Each computes the same context, as a hash of the
// parent's, the list, and how often the list has been used. This bit is in no proposed one.
const subsetBit = 1 << (contextRankShift - 1)

// Subset makes a communicator of the given members of c, or returns nil if the caller is not one.
func (c *Comm) Subset(members []int) (*Comm, error) {
	if c == nil {
		return nil, ErrNil
	}
	if err := c.checkMembers(members); err != nil {
		return nil, c.Wrap("Subset", err)
	}
	list := binary.LittleEndian.AppendUint64(nil, c.context)
	for _, rank := range members {
		list = binary.LittleEndian.AppendUint32(list, uint32(rank))
	}
	key := hash(list)
	c.ep.Engine.Lock()
	defer c.ep.Engine.Unlock()
	if err := c.usable(); err != nil || !slices.Contains(members, c.rank) {
		return nil, c.Wrap("Subset", err)
	}
	if c.subsets == nil {
		c.subsets = map[uint64]uint64{}
	}
	c.subsets[key]++
	return c.Derive(hash(binary.LittleEndian.AppendUint64(list, c.subsets[key]))|subsetBit, members), nil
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

func hash(b []byte) uint64 {
	sum := sha256.Sum256(b)
	return binary.LittleEndian.Uint64(sum[:])
}
