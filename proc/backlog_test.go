package proc_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

func liveHeap() int {
	runtime.GC()
	runtime.GC() // a pool keeps its buffers through one
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// grewAtMost checks the heap of a rank that has a process to itself.
func (e end) grewAtMost(limit, idle int, what string) {
	if grown := liveHeap() - idle; grown > limit {
		e.Fatalf("%s: the heap has grown by %d bytes, over the limit of %d", what, grown, limit)
	}
}

func TestBacklogIsSmallAndLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	const each, slack = 255, 1 << 20
	n := 49_200 // just after the indexes have doubled
	if testjob.Long() {
		n = 790_000
	} else if testing.Short() {
		n /= 4
	}
	bothTransports(t, func(t *testing.T, c testjob.Config) {
		if testjob.Long() {
			c.Timeout = 5 * time.Minute // each Issend takes a round trip
		}
		unacknowledged := 0
		if c.Path == testjob.TCP { // the link keeps the frames that lie unread in its sockets
			unacknowledged = min(n*(40+8), 12<<20)
		}
		c.Spawn(t, 2, func(r *testjob.Rank) {
			e, reqs, buf := with(r, 1-r.ID), make([]*proc.Request, n), make([]byte, 8)
			sends := map[int]func(*proc.Comm, int, int, []byte) *proc.Request{0: proc.Isend[byte], 1: proc.Issend[byte]}
			e.mark()
			e.awaitMark()
			idle := liveHeap()
			for round, what := range []string{"Isends", "Issends", "Irecvs"} {
				early := r.ID == 0 && round < 2 || r.ID == 1 && round == 2
				if !early {
					e.Await("started", round)
				}
				for i := range reqs {
					switch {
					case round == 2 && early:
						reqs[i] = e.irecv(markTag+n-i, buf)
					case round == 2:
						e.send(markTag+1+i, buf)
					case early:
						reqs[i] = sends[round](e.World, e.peer, 0, buf)
					default:
						if i == 0 {
							e.grewAtMost(n*each+slack, idle, "waiting "+what)
						}
						e.Must(errOf(proc.Recv(e.Ctx, e.World, e.peer, 0, buf)))
					}
				}
				if early {
					e.grewAtMost(n*each+unacknowledged, idle, "pending "+what)
					e.Signal("started", round)
				}
				e.wait(reqs...)
				clear(reqs)
				e.mark()
				e.awaitMark() // which acknowledges all that this rank has sent
				e.grewAtMost(slack, idle, "after "+what)
				e.Meet("measured", round)
			}
			runtime.KeepAlive(reqs)
		}).Wait()
	})
}

// A lateContext ends as soon as a call has looked at it twice, and so has begun to wait.
type lateContext struct {
	context.Context
	looks atomic.Int32
}

func (c *lateContext) Err() error {
	if c.looks.Add(1) == 1 {
		return nil
	}
	return c.Context.Err()
}

func TestSendsThatGiveUpOnAStalledPeerLeaveNothingAndAreNotCounted(t *testing.T) {
	t.Parallel()
	const sends = 20_000
	c := testjob.Config{Path: testjob.Shm, Shrunk: true}
	c.Spawn(t, 2, roles(func(e end) {
		e.Await("frozen")
		idle, ended := liveHeap(), testjob.Ended()
		for range sends {
			e.Fails(proc.Ssend(&lateContext{Context: ended}, e.World, e.peer, 0, noise[:8]), context.Canceled)
		}
		e.grewAtMost(256<<10, idle, "after the sends")
		equal(e.Rank, e.Job.Stats().Peers[e.peer].MessagesSent, 0)
		e.Signal("gave up")
		e.mark()
	}, func(e end) {
		e.frozen(func() { e.Signal("frozen"); e.Await("gave up") })
		e.awaitMark()
		stats := e.Job.Stats()
		equal(e.Rank, [2]int64{int64(stats.Unexpected), stats.Peers[e.peer].MessagesReceived}, [2]int64{0, 1})
	})).Wait()
}

func TestCloseFailsSendsAtEveryStage(t *testing.T) {
	t.Parallel()
	const messages = 2000
	for _, c := range pairConfigs() {
		t.Run(c.String(), func(t *testing.T) {
			c.Run(t, 2, roles(func(e end) {
				reqs := e.stalledSends(messages, long(c))
				e.die()
				e.Signal("closed")
				for _, req := range reqs {
					if _, done, err := req.Test(); !done {
						e.Fatalf("a send is pending after Close")
					} else if err != nil {
						e.Fails(err, proc.ErrClosed)
					}
				}
			}, func(e end) { e.stall(messages, long(c)) }), fewBlocks...)
		})
	}
}

// stalledSends returns n sends that a peer in [end.stall] has accepted, n that are offered
// to it or wait for the link, and n that wait for credit.
func (e end) stalledSends(n, size int) (reqs []*proc.Request) {
	data := payload(0, size)
	for range n {
		reqs = append(reqs, e.isend(0, data))
	}
	e.mark()
	e.Await("offered")
	e.frozen(func() { e.Signal("frozen"); e.Await("accepted") })
	for range n {
		reqs = append(reqs, e.isend(1, data))
	}
	return append(reqs, e.flood(e.World, 2, n)...)
}

func (e end) stall(n, size int) {
	e.awaitMark()
	e.Signal("offered")
	e.Await("frozen")
	buf := make([]byte, size)
	for range n {
		e.irecv(0, buf)
	}
	e.frozen(func() { e.Signal("accepted"); e.Await("closed") })
}
