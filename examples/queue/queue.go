package main

import (
	"context"
	"encoding/binary"

	"github.com/weft/weft/osc/rdma"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// Each rank has one region. The consumer's holds the count of tickets drawn and
// then the ring of slots, and a producer's holds only its permit:
//
//	consumer:  tickets | sequence, item | sequence, item | ...
//	producer:  permit
//
// Ticket t uses slot t mod the capacity, and its sequence number is t+1. A permit is the
// first ticket whose slot may still be full.
const (
	consumerRank = 0
	wordBytes    = 8
	ticketsAt    = 0
	permitAt     = 0
	slotsAt      = wordBytes
)

// An item is what the queue carries.
type item struct{ Producer, Serial, Value uint64 }

var slotBytes = wordBytes + binary.Size(item{})

// A queue is one rank's end of a bounded queue with many producers and one
// consumer. It belongs to one goroutine.
type queue struct {
	domain   *rdma.Domain
	region   *rdma.Region
	mem      []byte
	keys     []rdma.Key // by rank
	capacity uint64

	permit uint64 // the last that the producer has seen, or the consumer has sent
	head   uint64 // the ticket that the consumer takes next
}

// open is collective.
func open(ctx context.Context, world *proc.Comm, capacity int) (q *queue, err error) {
	q = &queue{capacity: uint64(capacity), keys: make([]rdma.Key, world.Size())}
	if q.domain, err = rdma.Open(ctx, world); err != nil {
		return nil, err
	}
	size := wordBytes
	if world.Rank() == consumerRank {
		size += capacity * slotBytes
	}
	if q.region, q.mem, err = rdma.Alloc[byte](q.domain, size, rdma.Write|rdma.Atomic); err != nil {
		return nil, err
	}
	return q, coll.Allgather(ctx, world, []rdma.Key{q.region.Key()}, q.keys)
}

// close is collective.
func (q *queue) close(ctx context.Context) error { return q.domain.Close(ctx) }

func (q *queue) slotAt(ticket uint64) int64 {
	return slotsAt + int64(ticket%q.capacity)*int64(slotBytes)
}

// push adds an item, and sleeps while the queue is full.
func (q *queue) push(ctx context.Context, it item) error {
	ring := q.keys[consumerRank]
	ticket, err := q.domain.FetchAdd(ctx, ring, ticketsAt, 1)
	for err == nil && ticket >= q.permit {
		q.permit, err = q.region.Wait(ctx, permitAt, q.permit)
	}
	if err != nil {
		return err
	}
	// One origin's operations apply in order, so the sequence number never shows before the item.
	at := q.slotAt(ticket)
	return proc.WaitAll(ctx,
		rdma.Put(q.domain, ring, at+wordBytes, []item{it}),
		rdma.Put(q.domain, ring, at, []uint64{ticket + 1}))
}

// pop removes the item with the oldest ticket, and sleeps until that has arrived.
func (q *queue) pop(ctx context.Context) (it item, err error) {
	// Permits go out for half the ring at a time, which spares most items the cost.
	if q.permit-q.head <= q.capacity/2 {
		if err := q.sendPermits(ctx); err != nil {
			return it, err
		}
	}
	at, sequence := q.slotAt(q.head), uint64(0)
	if q.head >= q.capacity {
		sequence = q.head - q.capacity + 1 // from the lap before
	}
	if _, err := q.region.Wait(ctx, at, sequence); err != nil {
		return it, err
	}
	q.head++
	_, err = binary.Decode(q.mem[at+wordBytes:], binary.NativeEndian, &it)
	return it, err
}

func (q *queue) sendPermits(ctx context.Context) error {
	q.permit = q.head + q.capacity
	var puts []*proc.Request
	for _, key := range q.keys[consumerRank+1:] {
		puts = append(puts, rdma.Put(q.domain, key, permitAt, []uint64{q.permit}))
	}
	return proc.WaitAll(ctx, puts...)
}
