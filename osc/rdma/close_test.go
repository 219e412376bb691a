package rdma_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc/rdma"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

func TestCloseFinishesTheCallersOperationsAndThenRefusesAll(t *testing.T) {
	eachPair(t, routes, func(p pair) {
		region, _ := p.fresh(p.long(), all)
		got := make([]byte, p.long())
		requests := []*proc.Request{rdma.Put(p.origin, region.Key(), 0, payload(1, p.long())), rdma.Get(p.origin, region.Key(), 0, got)}
		p.closeAll()
		for _, request := range requests {
			if _, done, err := request.Test(); !done || err != nil {
				p.Fatalf("after Close a request is done: %v, with the error %v", done, err)
			}
		}
		p.same(got, payload(1, p.long()))

		p.refuses(region.Key(), 8, proc.ErrClosed)
		_, _, err := p.source.make(p.owner, 8, all)
		p.fails(err, proc.ErrClosed)
		p.fails(region.Release(), proc.ErrClosed)
		p.fails(p.owner.Close(p.ctx), proc.ErrClosed)
	})
}

func TestCloseServesTheOthersUntilAllHaveEntered(t *testing.T) {
	eachPair(t, remoteRoutes, func(p pair) {
		region, _ := p.fresh(8, all)
		closed := make(chan error, 1)
		go func() { closed <- p.owner.Close(p.ctx) }()
		select {
		case err := <-closed:
			p.Fatalf("Close returned %v before the other rank had called it", err)
		case <-time.After(moment):
		}
		p.must(p.add(region.Key(), 0, 1))
		p.must(p.put(region.Key(), 0, payload(1, 8)))
		p.must(p.origin.Close(p.ctx))
		p.must(<-closed)
	})
}

func TestACloseThatGivesUpReleasesEverythingAndHangsNobody(t *testing.T) {
	eachPair(t, remoteRoutes, func(p pair) {
		region, _ := p.region(8, all)
		p.fails(p.owner.Close(testjob.Ended()), context.Canceled)
		p.fails(region.Release(), proc.ErrClosed)
		p.refuses(region.Key(), 8, rdma.ErrKey)
		if err := p.origin.Close(p.ctx); err != nil {
			p.fails(err, proc.ErrCanceled)
		}
	})
}

func TestADomainKeepsTheRanksOfACommunicatorThatIsFreed(t *testing.T) {
	testjob.Each(t, func(t *testing.T, c testjob.Config) {
		c.Run(t, 5, func(r *testjob.Rank) {
			half, err := r.World.Split(r.Ctx, r.ID%2, -r.ID)
			r.Must(err)
			d, err := rdma.Open(r.Ctx, half)
			r.Must(err)
			r.Must(half.Free())
			_, mem, keys := expose(r, d, allocated, 8)
			for rank, key := range keys {
				for range 2 {
					_, err := d.FetchAdd(r.Ctx, key, 0, 1)
					if rank%2 == r.ID%2 {
						r.Must(err)
					} else {
						r.Fails(err, rdma.ErrKey)
					}
				}
			}
			r.Must(coll.Barrier(r.Ctx, r.World))
			if got, want := *wordAt(mem, 0), uint64(2*(3-r.ID%2)); got != want {
				r.Fatalf("the word holds %d, want %d", got, want)
			}
			r.Must(d.Close(r.Ctx))
		})
	})
}

func TestAllocMemoryOutlastsTheJobUntilItIsReleased(t *testing.T) {
	eachPair(t, routes, func(p pair) {
		first, mem := p.region(p.long(), all)
		second, _ := p.region(8, all)
		p.must(p.put(first.Key(), 0, payload(1, p.long())))
		pending := rdma.Get(p.origin, first.Key(), 0, make([]byte, p.long()))
		for rank := len(p.jobs) - 1; rank >= 0; rank-- {
			p.must(p.jobs[rank].Close(p.ctx))
		}
		if err := p.wait(pending); err != nil {
			p.fails(err, proc.ErrClosed)
		}
		p.refuses(first.Key(), 8, proc.ErrClosed)
		_, _, err := p.source.make(p.owner, 8, all)
		p.fails(err, proc.ErrClosed)

		p.same(mem, payload(1, p.long()))
		clear(mem)
		p.must(first.Release())
		p.must(p.owner.Close(p.ctx))
		p.fails(second.Release(), proc.ErrClosed)
	})
}

func lost(err error, rank int) bool {
	peer, ok := errors.AsType[*proc.PeerError](err)
	return ok && peer.Rank == rank
}

func TestOperationsOnAnOwnerThatGoesNameIt(t *testing.T) {
	for name, leaves := range map[string]bool{"leaving": true, "dying": false} {
		t.Run(name, func(t *testing.T) {
			eachPair(t, remoteRoutes, func(p pair) {
				region, _ := p.region(p.long(), all)
				ctx := testjob.Ended()
				if leaves {
					ctx = p.ctx
				}
				closed := make(chan error)
				go func() { closed <- p.jobs[0].Close(ctx) }()
				var err error
				for buf := make([]byte, p.long()); err == nil; {
					if err = p.put(region.Key(), 0, buf); err == nil {
						err = p.get(region.Key(), 0, buf)
					}
				}
				closeErr := <-closed
				if leaves {
					p.must(closeErr)
				}
				for _, err := range []error{err, p.add(region.Key(), 0, 1), p.origin.Close(p.ctx)} {
					if !lost(err, 0) || errors.Is(err, proc.ErrLeft) != leaves {
						p.Errorf("got %v, want the departure of rank 0", err)
					}
				}
			})
		})
	}
}

func TestAKilledRankFailsOnlyItsOwnKeysAndClose(t *testing.T) {
	for _, path := range []testjob.Path{testjob.Shm, testjob.TCP} {
		t.Run(string(path), func(t *testing.T) {
			// The folder is inherited, and takes the files of the dead with it.
			inheritedShmDir(t)
			job := testjob.Config{Path: path}.Spawn(t, 3, func(r *testjob.Rank) {
				const size = 100 << 10
				d := open(r)
				_, _, mapped := expose(r, d, allocated, size)
				_, _, streamed := expose(r, d, registered, size)
				// Rank 1 makes no call that waits, if it shares memory with the victim.
				victim := [][]rdma.Key{streamed, mapped, streamed}[r.ID][2]
				if r.ID == 2 {
					victim = streamed[0]
				}
				err := proc.WaitAll(r.Ctx, rdma.Put(d, victim, 0, payload(1, size)))
				r.Signal("busy", r.ID)
				for err == nil && r.Ctx.Err() == nil {
					err = proc.WaitAll(r.Ctx, rdma.Put(d, victim, 0, payload(1, size)))
				}
				if !lost(err, 2) {
					r.Fatalf("got %v, want the death of rank 2", err)
				}
				for _, key := range []rdma.Key{mapped[1-r.ID], streamed[1-r.ID]} {
					r.Must(proc.WaitAll(r.Ctx, rdma.Put(d, key, 0, payload(1, size))))
				}
				r.Signal("done", r.ID)
				r.Await("done", 1-r.ID)
				if err := d.Close(r.Ctx); !lost(err, 2) {
					r.Fatalf("Close gave %v, want the death of rank 2", err)
				}
			})
			for rank := range 3 {
				job.Await("busy", rank)
			}
			job.Kill(2)
			job.Wait()
		})
	}
}

// With shrunk thresholds, the domain's first collective also waits for its board.
func TestCloseThatGivesUpOnAnOperationReturnsWithoutTheOthers(t *testing.T) {
	f := start(t, testjob.Config{Path: testjob.Shm, Shrunk: true}, 2, nil)
	region, err := rdma.Register(f.domains[1], make([]byte, 8), rdma.Write)
	f.must(err)
	target := (*pt2pt.Comm)(f.jobs[1].World()).Endpoint().Engine
	target.Lock() // so that it serves nothing
	defer target.Unlock()
	rdma.Put(f.domains[0], region.Key(), 0, make([]byte, 8))
	f.fails(f.domains[0].Close(testjob.Ended()), context.Canceled)
}
