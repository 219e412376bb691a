package coll_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// A pending is a trial of a nonblocking collective that has been started.
type pending struct {
	req   *proc.Request
	check func() error // waits for the request, and compares the result with the reference
}

// begin runs a trial as far as the wait for its request.
func (m member) begin(c collective, a trial) pending {
	started, resume, result := make(chan *proc.Request), make(chan struct{}), make(chan error, 1)
	a.await = func(req *proc.Request) error {
		started <- req
		select {
		case <-resume:
		case <-m.Ctx.Done():
		}
		return waitFor(m.Ctx, req)
	}
	go func() { result <- m.try(c, a) }()
	select {
	case req := <-started:
		return pending{req, func() error {
			close(resume)
			return <-result
		}}
	case err := <-result:
		m.Fatalf("%s has not started: %v", c.name, err)
		return pending{}
	}
}

// beginEach starts every nonblocking and persistent collective, with both kinds of operator.
// The counts take turns.
func (m member) beginEach(seed int, counts ...int) (all []pending) {
	for _, c := range having(nonblocking) {
		for _, op := range operatorsOf(c) {
			seed++
			a := trial{root: seed % m.size, count: counts[seed%len(counts)], operator: op, overlap: overlaps[seed%len(overlaps)], seed: seed}
			all = append(all, m.begin(c, a))
		}
	}
	return all
}

func (m member) checkAll(all []pending) {
	for _, p := range all {
		m.Must(p.check())
	}
}

func TestDozensUnderWayFinishInAnyOrder(t *testing.T) {
	eachPath(t, []int{1, 2, 3, 4, 5}, member.dozens)
	for i, n := range []int{6, 7, 8, 9, 17} {
		for j, path := range paths {
			if (i+1)%len(paths) == j || testjob.Long() {
				t.Run(fmt.Sprint(path, "-", n), func(t *testing.T) { shrunk(path).Run(t, n, inWorld(member.dozens)) })
			}
		}
	}
}

func (m member) dozens() {
	counts := []int{0, few, 9, many}
	if m.size < 5 || testjob.Long() {
		counts = append(counts, lots)
	}
	all := m.beginEach(m.size, counts...)
	m.Must(m.try(named("Allreduce"), trial{count: many}))
	rand.New(rand.NewPCG(uint64(m.me), 0)).Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	m.checkAll(all)
}

// With default settings, the calls that are under way lie on both sides of the making of a board.
func TestGoroutinesEachKeepDozensUnderWayOnTheirOwnCommunicators(t *testing.T) {
	testjob.Each(t, func(t *testing.T, c testjob.Config) {
		c.Run(t, 4, inWorld(func(m member) {
			comms := []member{m, m.dup(), m.split(0, -m.me), m.split(m.me%2, 0)}
			m.Together(len(comms), func(i int) { m.checkAll(comms[i].beginEach(i, few, many, 300)) })
		}))
	})
}

func TestPersistentCollectivesReadTheirBuffersAtEachStart(t *testing.T) {
	eachPath(t, []int{1, 2, 5}, func(m member) {
		for _, count := range []int{few, many, 600} {
			restarts := 10
			if count == few || testjob.Long() {
				restarts = 70 // five calls each, which is more than a board has cells for
			}
			m.restart(trial{root: m.size / 2, count: count}, restarts)
		}
	})
}

func (m member) restart(a trial, times int) {
	keep := func(req *proc.Request, err error) *proc.Request {
		m.Must(err)
		return req
	}
	blocks := func(n int) []uint64 { return make([]uint64, n*a.count) }
	own, shared, summed, composed, gathered, swapped := blocks(1), blocks(1), blocks(1), blocks(1), blocks(m.size), blocks(m.size)
	reqs := []*proc.Request{
		keep(coll.BcastInit(m.comm, a.root, shared)),
		keep(coll.AllreduceInit(m.comm, own, summed, proc.Sum)),
		keep(coll.AllreduceInit(m.comm, composed, composed, compose.op)),
		keep(coll.AllgatherInit(m.comm, own, gathered)),
		keep(coll.AlltoallInit(m.comm, swapped, swapped)),
	}
	for a.seed = range times {
		for _, buf := range [][]uint64{own, shared, composed, swapped} {
			copy(buf, a.input(m.me, len(buf)))
		}
		m.Must(proc.StartAll(reqs...))
		m.Must(proc.WaitAll(m.Ctx, reqs...))
		m.Must(difference(shared, a.input(a.root, a.count)))
		a.operator = sum
		m.Must(difference(summed, a.fold(m.size, a.count)))
		a.operator = compose
		m.Must(difference(composed, a.fold(m.size, a.count)))
		for rank := range m.size {
			m.Must(difference(a.block(gathered, rank), a.input(rank, a.count)))
			m.Must(difference(a.block(swapped, rank), a.block(a.input(rank, len(swapped)), m.me)))
		}
	}
}

func TestRefusedInitOrStartTakesNoPlaceInTheOrder(t *testing.T) {
	eachPath(t, []int{3}, func(m member) {
		buf := []int{m.me}
		req, err := coll.AllreduceInit(m.comm, buf, buf, proc.Sum)
		m.Must(err)
		if m.me == 0 {
			_, err = coll.BcastInit(m.comm, m.size, buf)
			m.Fails(err, proc.ErrRank)
			m.Must(req.Start())
			if req.Start() == nil {
				m.Fatalf("a request that is under way was started again")
			}
			m.Signal("refused")
		} else {
			m.Await("refused")
			m.Must(req.Start())
		}
		m.wait(req)
		m.Must(difference(buf, []int{3}))
		m.Must(coll.Barrier(m.Ctx, m.comm))
	})
}

// The starter is frozen, so nothing in the background can send for it.
func TestFirstRoundLeavesInsideTheCall(t *testing.T) {
	pairs := [][2]string{
		{"Ibarrier", "Barrier"}, {"Ibcast", "Bcast"}, {"Iallreduce", "Allreduce"}, {"AllreduceInit", "Allreduce"},
		{"Iallgather", "Allgather"}, {"Ialltoall", "Alltoall"}, {"Iscan", "Scan"}, {"IalltoallvInto", "AlltoallvInto"},
	}
	for _, path := range []testjob.Path{testjob.Shm, testjob.TCP} {
		t.Run(string(path), func(t *testing.T) {
			job := testjob.Config{Path: path}.Spawn(t, 2, inWorld(func(m member) {
				m.warm().passRound()
				for i, pair := range pairs {
					if m.me == 0 {
						p := m.begin(named(pair[0]), trial{count: few})
						m.Signal("started", i)
						m.Await("finished", i)
						m.Must(p.check())
					} else {
						m.Await("stopped", i)
						m.Must(m.try(named(pair[1]), trial{count: few}))
						m.Signal("finished", i)
					}
				}
			}))
			for i := range pairs {
				job.Await("started", i)
				job.Stop(0)
				job.Signal("stopped", i)
				job.Await("finished", i)
				job.Continue(0)
			}
			job.Wait()
		})
	}
}

func TestHundredsOfQueuedCollectivesFinishWithNoFurtherCall(t *testing.T) {
	unattended := inWorld(func(m member) {
		for _, idle := range []int{0, m.size - 1} {
			all := m.beginEach(idle, many, lots)
			for seed := range 5 {
				all = append(all, m.beginEach(seed, few, 9, many)...)
			}
			if m.me == idle {
				m.Meet("finished", idle)
				m.checkAll(all)
			} else {
				m.checkAll(all)
				m.Meet("finished", idle)
			}
		}
	})
	testjob.Each(t, func(t *testing.T, c testjob.Config) { c.Run(t, 3, unattended) })
	for _, path := range paths {
		t.Run("one thread over "+string(path), func(t *testing.T) {
			t.Setenv("GOMAXPROCS", "1")
			shrunk(path).Spawn(t, 3, unattended).Wait()
		})
	}
}

func TestALoopOfTestAloneFinishesCollectives(t *testing.T) {
	for _, path := range paths {
		t.Run(string(path), func(t *testing.T) {
			t.Setenv("GOMAXPROCS", "1") // so the loop must make way for an operator's goroutine
			shrunk(path).Spawn(t, max(2, slices.Index(paths, path)+1), inWorld(func(m member) {
				all := m.beginEach(0, few, 9, many)
				for _, p := range slices.Backward(all) {
					for done := false; !done; {
						var err error
						_, done, err = p.req.Test()
						m.Must(errors.Join(err, m.Ctx.Err()))
					}
				}
				m.checkAll(all)
			})).Wait()
		})
	}
}

func TestDoneFiresWithNoFurtherCall(t *testing.T) {
	eachPath(t, []int{1, 3}, func(m member) {
		all := m.beginEach(0, few, many, lots)
		for i, p := range slices.Backward(all) {
			select {
			case <-p.req.Done():
			case <-m.Ctx.Done():
				m.Fatalf("request %d is never done", i)
			}
			if _, done, err := p.req.Test(); !done || err != nil {
				m.Fatalf("Done has fired, and Test gives %t, %v", done, err)
			}
		}
		m.checkAll(all)
	})
}

func TestCollectivesAdvanceWhileTheRankPlaysPingPong(t *testing.T) {
	testjob.Each(t, func(t *testing.T, c testjob.Config) {
		var finished atomic.Bool
		c.Run(t, 3, inWorld(func(m member) {
			all := m.beginEach(0, few, many, lots)
			if m.me == 2 {
				m.checkAll(all)
				finished.Store(true)
				return
			}
			for stop := []bool{false}; !stop[0]; {
				if m.me == 0 {
					m.Must(proc.Send(m.Ctx, m.comm, 1, 0, []bool{finished.Load()}))
				}
				_, err := proc.Recv(m.Ctx, m.comm, 1-m.me, 0, stop)
				m.Must(errors.Join(err, m.Ctx.Err()))
				if m.me == 1 {
					m.Must(proc.Send(m.Ctx, m.comm, 0, 0, stop))
				}
			}
			m.checkAll(all)
		}))
	})
}
