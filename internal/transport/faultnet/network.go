// Package faultnet relays the TCP connections between ranks on loopback, so that a test
// can reset, freeze and delay them.
//
// A fault belongs to an ordered pair of ranks, and applies to every connection between
// the two, present or future, whichever end dialled. A [Network] sees only the connections
// dialled through its own detours, so ranks in separate processes each have one, and all
// are told the same faults. Those connections end with the process that relays them, which
// loses what it held, as a host's failure would.
//
// One mutex, the Network's, guards everything. Nothing waits for a socket while holding it.
package faultnet

import (
	"context"
	"sync"
	"time"
)

// A Network carries connections between ranks. Its methods may be called from any
// goroutine, and after Close.
type Network struct {
	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	faults  map[direction]fault
	relays  map[*relay]struct{}
	changed sync.Cond // wakes the dials that wait for a fault to end
}

type direction struct{ from, to int }

func (d direction) reverse() direction { return direction{d.to, d.from} }

// A fault is what ails one direction. The zero value lets everything pass at once.
type fault struct {
	frozen       bool
	longestBytes int // a longer chunk is held; zero means no limit
	delay        time.Duration
}

func (f fault) holds(bytes int) bool {
	return f.frozen || f.longestBytes > 0 && bytes > f.longestBytes
}

// New returns a network with no faults.
func New() *Network {
	n := &Network{faults: map[direction]fault{}, relays: map[*relay]struct{}{}}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.changed.L = &n.mu
	return n
}

// Reset resets the present connections between two ranks. Both ends are told, even across
// a freeze, and the bytes on their way are lost. New dials are not affected.
func (n *Network) Reset(a, b int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for r := range n.relays {
		if r.carries(direction{a, b}) {
			r.reset()
		}
	}
}

// Freeze holds the bytes and closes that one rank sends to another, until Heal. Dials
// between the two wait too, whoever makes them, since a handshake needs both directions.
func (n *Network) Freeze(from, to int) {
	n.change(direction{from, to}, func(f *fault) { f.frozen = true })
}

// FreezeLong imitates a path that drops long packets. Until Heal, a connection stops in
// that direction at the first chunk of more than the given number of bytes, which must
// be positive. A chunk is what one read finds, up to 32 KiB. Other connections go on.
func (n *Network) FreezeLong(from, to, bytes int) {
	n.change(direction{from, to}, func(f *fault) { f.longestBytes = min(bytes, chunkBytes-1) })
}

// Delay sets the time that bytes and closes take from one rank to another. A dial takes
// the time of both directions.
func (n *Network) Delay(from, to int, d time.Duration) {
	n.change(direction{from, to}, func(f *fault) { f.delay = d })
}

// Heal ends every fault from one rank to another, and lets what was held go on.
func (n *Network) Heal(from, to int) {
	n.change(direction{from, to}, func(f *fault) { *f = fault{} })
}

// HealAll ends every fault.
func (n *Network) HealAll() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.faults)
	n.wakeAll()
}

func (n *Network) change(d direction, edit func(*fault)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	f := n.faults[d]
	edit(&f)
	n.faults[d] = f
	n.wakeAll()
}

func (n *Network) wakeAll() {
	n.changed.Broadcast()
	for r := range n.relays {
		r.wake()
	}
}

// Close resets every connection, fails every dial, and waits for the network's goroutines.
func (n *Network) Close() {
	n.mu.Lock()
	n.cancel()
	for r := range n.relays {
		r.reset()
	}
	n.mu.Unlock()
	n.running.Wait()
}

// waitAtMost is c.Wait, but also returns after d.
func waitAtMost(c *sync.Cond, d time.Duration) {
	defer time.AfterFunc(d, func() { broadcast(c) }).Stop()
	c.Wait()
}

// broadcast takes c's lock, so that it cannot come between a waiter's test and its wait.
func broadcast(c *sync.Cond) {
	c.L.Lock()
	defer c.L.Unlock()
	c.Broadcast()
}
