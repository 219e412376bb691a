package coll_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/internal/transport/board"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// A spreading is a collective that gives every member the blocks of some or all. Each member's
// block is in own, and has its place in all.
type spreading struct {
	name     string
	rootOnly bool // only member 1's block is spread
	call     func(m member, own, all []int32) error
}

func blocksOf(m member, all []int32) [][]int32 {
	return slices.Collect(slices.Chunk(all, len(all)/m.size))
}

func bcastBuffer(m member, own, all []int32) []int32 {
	if m.me != 1 {
		return blocksOf(m, all)[1]
	}
	copy(blocksOf(m, all)[1], own)
	return own
}

var spreadings = []spreading{
	{"Bcast", true, func(m member, own, all []int32) error {
		return coll.Bcast(m.Ctx, m.comm, 1, bcastBuffer(m, own, all))
	}},
	{"Ibcast", true, func(m member, own, all []int32) error {
		return waitFor(m.Ctx, coll.Ibcast(m.comm, 1, bcastBuffer(m, own, all)))
	}},
	{"Allgather", false, func(m member, own, all []int32) error { return coll.Allgather(m.Ctx, m.comm, own, all) }},
	{"Iallgather", false, func(m member, own, all []int32) error {
		return waitFor(m.Ctx, coll.Iallgather(m.comm, own, all))
	}},
	{"AllgathervInto", false, func(m member, own, all []int32) error {
		return coll.AllgathervInto(m.Ctx, m.comm, own, blocksOf(m, all))
	}},
	{"Allgatherv", false, func(m member, own, all []int32) error {
		parts, err := coll.Allgatherv(m.Ctx, m.comm, own)
		copy(all, slices.Concat(parts...))
		return err
	}},
}

// spread checks the result of s, and reports whether the blocks came to the member as messages.
func (m member) spread(s spreading, own, all []int32) (direct bool) {
	block := func(member int) []int32 {
		values := make([]int32, len(own))
		for i := range values {
			values[i] = int32(i*m.size + member + 1)
		}
		return values
	}
	received := func() int64 { return m.Job.Stats().Transports["shm"].BytesReceived }
	clear(all)
	copy(own, block(m.me))
	before := received()
	m.Must(coll.Barrier(m.Ctx, m.comm))
	m.Must(s.call(m, own, all))
	for member, got := range blocksOf(m, all) {
		if (!s.rootOnly || member == 1) && !slices.Equal(got, block(member)) {
			m.Fatalf("%s: the block of member %d is wrong", s.name, member)
		}
	}
	return received()-before >= int64(4*len(own))
}

func TestLongBlocksLeaveTheBoardIfAllThatAreSentAreAllocated(t *testing.T) {
	const count = 70_001
	for _, c := range []testjob.Config{{Path: testjob.Shm}, {Path: testjob.Mixed}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			c.Run(t, 4, inWorld(func(m member) {
				allocated, err := proc.Alloc[int32](m.comm, (m.size+1)*count)
				m.Must(err)
				ordinary := make([]int32, len(allocated))
				for _, s := range spreadings {
					for _, lacking := range []int{-1, 0, 1} { // the member with no allocated block
						mem := allocated
						if m.me == lacking {
							mem = ordinary
						}
						own, all := mem[:count], mem[count:]
						if lacking == -1 && !s.rootOnly {
							m.spread(s, all[count/2:][:count], all)
						}
						want := s.rootOnly && lacking != 1 && m.me != 1 || !s.rootOnly && lacking == -1
						if direct := m.spread(s, own, all); board.Supported && c.Path == testjob.Shm && direct != want {
							m.Fatalf("%s without member %d's allocation: direct is %v", s.name, lacking, direct)
						}
					}
				}
				m.Must(proc.Free(m.comm, allocated))
			}))
		})
	}
}

// Ten are more than exchange at once in an all-to-all.
func TestTenRanksGatherAllocatedBlocks(t *testing.T) {
	const count = 1 << 16
	testjob.Config{Path: testjob.Shm}.Run(t, 10, inWorld(func(m member) {
		own, err := proc.Alloc[int32](m.comm, count)
		m.Must(err)
		m.spread(spreadings[slices.IndexFunc(spreadings, func(s spreading) bool { return !s.rootOnly })], own, make([]int32, m.size*count))
		m.Must(proc.Free(m.comm, own))
	}))
}
