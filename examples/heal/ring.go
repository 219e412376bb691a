package main

import (
	"context"
	"hash/fnv"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
	"github.com/weft/weft/proc/elastic"
)

const shards, cellsPerShard = 24, 1024

// A ring is one rank's shards of the cells, which are bytes.
type ring struct {
	world *proc.Comm
	elastic.State
}

func (r *ring) owner(shard int) int { return shard * r.world.Size() / shards }
func (r *ring) owns(shard int) bool { return r.owner(shard) == r.world.Rank() }

func (r *ring) seed() {
	r.Shards = map[int][]byte{}
	for shard := range shards {
		if r.owns(shard) {
			r.Shards[shard] = make([]byte, cellsPerShard)
			r.Shards[shard][0] = byte(shard + 1)
		}
	}
}

// advance mixes each cell with the one before it, which for a shard's first is in the previous shard.
func (r *ring) advance(ctx context.Context) error {
	var before, last [shards]byte
	var requests []*proc.Request
	for shard, cells := range r.Shards {
		previous, next := (shard+shards-1)%shards, (shard+1)%shards
		last[shard] = cells[cellsPerShard-1]
		requests = append(requests,
			proc.Irecv(r.world, r.owner(previous), shard, before[shard:shard+1]),
			proc.Isend(r.world, r.owner(next), next, last[shard:shard+1]))
	}
	if err := proc.WaitAll(ctx, requests...); err != nil {
		return err
	}
	r.Step++
	for shard, cells := range r.Shards {
		carry := before[shard]
		for i := range cells {
			cells[i] = cells[i]*5 + (carry<<3 | carry>>5) + byte(r.Step)
			carry = cells[i]
		}
	}
	return nil
}

// checksum does not depend on which rank has which shard.
func (r *ring) checksum(ctx context.Context) (uint64, error) {
	var sum uint64
	for shard, cells := range r.Shards {
		h := fnv.New64a()
		h.Write(cells)
		sum += h.Sum64() * uint64(2*shard+1)
	}
	return coll.AllreduceOne(ctx, r.world, sum, proc.Sum)
}
