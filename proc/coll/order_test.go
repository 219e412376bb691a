package coll_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

func TestNoRankLeavesABarrierBeforeAllHaveEntered(t *testing.T) {
	for _, path := range paths {
		t.Run(string(path), func(t *testing.T) {
			var entered atomic.Int64
			shrunk(path).Run(t, 6, inWorld(func(m member) {
				for round := range 2 * m.size {
					if round == m.size {
						m.oversubscribe()
					}
					if m.me == round%m.size {
						time.Sleep(moment)
					}
					entered.Add(1)
					if round%2 == 0 {
						m.Must(coll.Barrier(m.Ctx, m.comm))
					} else {
						m.wait(coll.Ibarrier(m.comm))
					}
					if missing := int64((round+1)*m.size) - entered.Load(); missing > 0 {
						m.Fatalf("left barrier %d before %d ranks had entered", round, missing)
					}
				}
			}))
		})
	}
}

func TestCollectivesNeverMeetTheProgramsMessages(t *testing.T) {
	eachPath(t, []int{3}, func(m member) {
		next, previous := (m.me+1)%m.size, (m.me+m.size-1)%m.size
		buf := make([]int, 1)
		wildcard := proc.Irecv(m.comm, proc.AnySource, proc.AnyTag, buf)
		m.matchReference(0, few, many)
		m.nothingWaits()
		if !wildcard.Cancel() {
			m.Fatalf("a wildcard receive matched the traffic of a collective")
		}
		m.Meet("withdrawn")

		// The low tags are the likeliest to be a collective's own.
		fresh := m.dup()
		var sends []*proc.Request
		for tag := range 8 {
			sends = append(sends, proc.Isend(fresh.comm, next, tag, []int{tag}))
		}
		fresh.matchReference(few)
		for tag := range 8 {
			_, err := proc.Recv(m.Ctx, fresh.comm, previous, proc.AnyTag, buf)
			m.Must(err)
			m.Must(difference(buf, []int{tag}))
		}
		m.Must(proc.WaitAll(m.Ctx, sends...))
	})
}

func TestCallsDoNotMixWhenRanksRunFarAhead(t *testing.T) {
	eachPath(t, []int{4}, func(m member) {
		for _, c := range m.sample(rooted) {
			// Data flows from the root or to it, so one of these lets the others run ahead.
			for _, root := range []int{0, m.size - 1} {
				if m.me == m.size-1 {
					time.Sleep(moment)
				}
				for seed := range 40 {
					m.Must(m.try(c, trial{root: root, count: seed % 3, seed: seed}))
				}
			}
		}
	})
}

func TestGoroutinesOnDifferentCommunicatorsDoNotMix(t *testing.T) {
	eachPath(t, []int{4}, func(m member) {
		comms := []member{m, m.dup(), m.split(0, -m.me), m.split(m.me%2, 0)}
		m.Together(len(comms), func(i int) { comms[i].matchReference(1+i, many+i) })
	})
}

// A started is a nonblocking collective with what it must leave in its buffer.
type started struct {
	req       *proc.Request
	got, want []uint64
}

// startAll starts each nonblocking collective, short and long.
func (m member) startAll(seed int) []started {
	all := []started{{req: coll.Ibarrier(m.comm)}}
	for _, count := range []int{few, many} {
		a := trial{root: (seed + count) % m.size, count: count, operator: compose, seed: seed}
		shared, reduced := a.input(m.me, count), a.input(m.me, count)
		all = append(all,
			started{coll.Iallreduce(m.comm, reduced, reduced, compose.op), reduced, a.fold(m.size, count)},
			started{coll.Ibcast(m.comm, a.root, shared), shared, a.input(a.root, count)})
	}
	return all
}

func (m member) finish(all []started) {
	for _, s := range all {
		m.wait(s.req)
		m.Must(difference(s.got, s.want))
	}
}

func TestNonblockingCollectivesKeepTheirPlaceAndFinishInAnyOrder(t *testing.T) {
	eachPath(t, []int{1, 2, 5}, func(m member) {
		var all []started
		for seed, c := range collectives {
			all = append(all, m.startAll(seed)...)
			m.Must(m.try(c, trial{count: many, seed: seed}))
		}
		if m.me%2 == 1 {
			slices.Reverse(all)
		}
		m.finish(all)
	})
}

func TestNonblockingCollectivesAdvanceWithNoFurtherCall(t *testing.T) {
	unattended := inWorld(func(m member) {
		for idle := range m.size {
			all := m.startAll(idle)
			if m.me == idle {
				m.Meet("finished", idle)
				m.finish(all)
			} else {
				m.finish(all)
				m.Meet("finished", idle)
			}
		}
	})
	for _, path := range paths {
		t.Run(string(path), func(t *testing.T) { shrunk(path).Run(t, 5, unattended) })
	}
	t.Run("processes with one thread", func(t *testing.T) {
		t.Setenv("GOMAXPROCS", "1")
		shrunk(testjob.Mixed).Spawn(t, 4, unattended).Wait()
	})
}

func TestNonblockingCollectiveOutlivesAWaitThatGivesUp(t *testing.T) {
	eachPath(t, []int{3}, func(m member) {
		if m.me == 0 {
			m.Meet("started")
			m.finish(m.startAll(0))
			return
		}
		all := m.startAll(0)
		barrier := all[0].req
		m.Fails(waitFor(testjob.Ended(), barrier), context.Canceled)
		if barrier.Cancel() {
			m.Fatalf("Cancel withdrew a collective")
		}
		if _, done, err := barrier.Test(); done || err != nil {
			m.Fatalf("the barrier is not pending: %v", err)
		}
		m.Meet("started")
		m.finish(all)
	})
}

func TestFreeLetsStartedCollectivesFinishAndRefusesNewOnes(t *testing.T) {
	eachPath(t, []int{3}, func(m member) {
		d := m.dup()
		if m.me == 0 {
			m.Await("freed by", 1)
		}
		all := d.startAll(0)
		m.Must(d.comm.Free())
		m.Signal("freed by", m.me)
		for _, c := range collectives {
			m.Fails(d.try(c, trial{count: few}), proc.ErrClosed)
		}
		d.finish(all)
	})
}

func TestSecondBlockingCollectiveIsRefusedAndTakesNoPlace(t *testing.T) {
	eachPath(t, []int{3}, func(m member) {
		if m.me == 0 {
			// Whichever comes first cannot return until the other has.
			results := make(chan error)
			for range 2 {
				go func() { results <- coll.Barrier(m.Ctx, m.comm) }()
			}
			if err := <-results; !strings.Contains(fmt.Sprint(err), "blocking collective") {
				m.Fatalf("got error %q, want one about another blocking collective", fmt.Sprint(err))
			}
			m.Signal("refused")
			m.Must(<-results)
		} else {
			m.Await("refused")
			m.Must(coll.Barrier(m.Ctx, m.comm))
		}
		m.matchReference(few)
	})
}
