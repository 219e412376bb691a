package coll_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/internal/transport/board"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// boardJobs have a board for all their ranks.
var boardJobs = []testjob.Config{{Path: testjob.Shm}, shrunk(testjob.Shm)}

// everySum returns what each reduction makes of send. The last rank is the root.
func everySum[T any](m member, send []T) map[string][]T {
	ctx, c, block := m.Ctx, m.comm, len(send)/m.size
	results := map[string][]T{}
	recv := func(name string, n int) []T {
		results[name] = make([]T, n)
		return results[name]
	}
	m.Must(coll.Allreduce(ctx, c, send, recv("Allreduce", len(send)), proc.Sum))
	m.Must(coll.Reduce(ctx, c, m.size-1, send, recv("Reduce", len(send)), proc.Sum))
	m.Must(coll.Scan(ctx, c, send, recv("Scan", len(send)), proc.Sum))
	m.Must(coll.Exscan(ctx, c, send, recv("Exscan", len(send)), proc.Sum))
	m.Must(coll.ReduceScatter(ctx, c, send[:block*m.size], recv("ReduceScatter", block), proc.Sum))
	return results
}

// refusedABoard returns a communicator that has come too late for one, and those that took the budget.
func (m member) refusedABoard() (refused member, others []member) {
	const budgetBytes = 12 << 20
	local := m.size
	if m.Config.Path == testjob.Mixed {
		local /= 2
	}
	for len(others)*board.Bytes(local, board.DataBytes(local)) <= budgetBytes {
		d := m.dup().warm()
		if !d.usesBoard() {
			return d, others
		}
		others = append(others, d)
	}
	m.Fatalf("%d communicators all have boards", len(others))
	return member{}, nil
}

func TestSumsHaveTheSameBitsWithAndWithoutABoard(t *testing.T) {
	if !board.Supported {
		t.Skip("this system has no boards")
	}
	check := func(m member) {
		refused, others := m.refusedABoard()
		for _, d := range others {
			m.Must(d.comm.Free())
		}
		counts := []int{m.size, 100, 700, 5003}
		if m.size == 5 || testjob.Long() {
			counts = append(counts, 70001)
		}
		if testjob.Long() {
			counts = append(counts, 300007)
		}
		for _, count := range counts {
			send, d := tellingFloats(m.me, count), m.dup()
			if d.usesBoard() {
				m.Fatalf("a new communicator has a board already")
			}
			want := everySum(d, send)
			d.warm().mustUseBoard()
			for i, other := range []member{d, m, refused} {
				results := everySum(other, send)
				for name := range want {
					if err := difference(bitsOf(results[name]), bitsOf(want[name])); err != nil {
						m.Fatalf("%s of %d elements %s: %v", name, count, []string{"with the board", "on the world", "with none to be had"}[i], err)
					}
				}
			}
			m.Must(d.comm.Free())
		}
	}
	jobs := map[testjob.Path][]int{testjob.Shm: {3, 5, 6}, testjob.Mixed: {8}}
	if testjob.Long() {
		jobs[testjob.Shm] = []int{2, 3, 4, 5, 6, 7, 8, 9, 17}
	}
	for path, sizes := range jobs {
		for _, n := range sizes {
			t.Run(fmt.Sprint(path, "-", n), func(t *testing.T) {
				testjob.Config{Path: path}.Run(t, n, inWorld(check), func(g *settings.Given) { g.NeverOversubscribed = n%2 == 0 })
			})
		}
	}
}

func TestWriterHundredsOfCallsAheadOfASleepingReaderLosesNothing(t *testing.T) {
	const calls, sleeper = 300, 2
	for _, c := range append([]testjob.Config{{Path: testjob.TCP}, shrunk(testjob.Mixed)}, boardJobs...) {
		t.Run(c.String(), func(t *testing.T) {
			c.Run(t, 3, inWorld(func(m member) {
				counts := []int{few, 100, 4500}
				if c.Shrunk {
					counts = []int{few, 7, 150}
				} else if c.Path == testjob.TCP && !testjob.Long() {
					counts = counts[:2]
				}
				for _, count := range counts {
					for i, name := range []string{"Bcast", "Reduce", "ScattervInto", "GathervInto"} {
						if m.me == sleeper {
							time.Sleep(2 * moment)
						}
						for seed := range calls {
							m.Must(m.try(named(name), trial{root: i % 2 * sleeper, count: count, seed: seed}))
						}
					}

					// Here every call has begun before the reader's first.
					if m.me == sleeper {
						m.Await("ahead", count, 0)
					}
					var all []pending
					for seed := range calls {
						all = append(all, m.begin(named("Ibcast"), trial{count: count, seed: seed}))
					}
					m.Signal("ahead", count, m.me)
					m.checkAll(all)
				}
			}))
		})
	}
}

// waitOnBoards has ranks 0 and 1 wait for rank 2, each call on a communicator that has its board.
func (m member) waitOnBoards(ctx func() context.Context, absent func(), check func(error)) {
	calls := []isolatedCall{
		{collective: named("Barrier")},
		{collective: named("Bcast"), trial: trial{root: 2, count: few}},
		{collective: named("Allreduce"), trial: trial{count: 20000}},
		{collective: named("Allgather"), trial: trial{count: few}},
		{collective: named("Bcast"), trial: trial{count: 100000}}, // the root waits for room
	}
	for i := range calls {
		calls[i].member = m.dup().warm()
		calls[i].mustUseBoard()
	}
	m.Meet("ready")
	if m.me == 2 {
		absent()
		return
	}
	m.Together(len(calls), func(i int) {
		calls[i].trial.ctx = ctx()
		check(calls[i].run())
	})
}

func TestWaitersOnABoardNameTheMemberThatHasGone(t *testing.T) {
	for _, c := range boardJobs {
		for way, left := range map[string]bool{"dies": false, "leaves": true} {
			t.Run(fmt.Sprint(c, " ", way), func(t *testing.T) {
				c.Run(t, 3, inWorld(func(m member) {
					m.waitOnBoards(func() context.Context { return m.Ctx }, func() {
						time.Sleep(4 * moment)
						if !left {
							_ = m.Job.Close(testjob.Ended()) // its error says only that the context has ended
						}
					}, func(err error) { m.Must(lost(err, 2, left)) })
				}))
			})
		}
	}
}

func TestWaitersOnABoardObeyTheirContexts(t *testing.T) {
	for _, c := range boardJobs {
		t.Run(c.String(), func(t *testing.T) {
			c.Run(t, 3, inWorld(func(m member) {
				m.waitOnBoards(func() context.Context {
					if m.me == 1 {
						return m.Ctx
					}
					ctx, cancel := context.WithCancel(m.Ctx)
					time.AfterFunc(4*moment, cancel)
					return ctx
				}, func() {}, func(err error) { m.Fails(err, []error{context.Canceled, proc.ErrCanceled}[m.me]) })
				m.Meet("all have returned")
			}))
		})
	}
}

// The others run ahead of one rank and leave, before, while and after the board is made.
func TestLeavingAtAnyEarlyCallOfACommunicatorFailsNobody(t *testing.T) {
	t.Parallel() // it mostly sleeps
	for last := 1; last <= callsToABoard; last++ {
		t.Run(fmt.Sprint("call ", last), func(t *testing.T) {
			for turn, name := range []string{"Ibcast", "Gather", "Bcast"} {
				testjob.Config{Path: []testjob.Path{testjob.Shm, testjob.Shm, testjob.Mixed}[turn]}.Run(t, 4, inWorld(func(m member) {
					d, late := m.dup(), (last+turn)%m.size
					a := trial{root: late, count: few}
					if named(name).has(fromRoot) {
						a.root = (late + 1) % m.size
					}
					for a.seed = 1; a.seed <= last; a.seed++ {
						if m.me == late && (a.seed == 1 || a.seed == last) {
							time.Sleep(moment / 2)
						}
						m.Must(d.try(named(name), a))
					}
				}))
			}
		})
	}
}
