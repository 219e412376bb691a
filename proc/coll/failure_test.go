package coll_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// An isolatedCall is one call with a communicator to itself, which it may break.
type isolatedCall struct {
	member
	collective
	trial trial
}

// isolatedCalls returns a short and a long call of each collective from each of the roots.
func (m member) isolatedCalls(roots ...int) []isolatedCall {
	var all []isolatedCall
	for _, c := range m.sample(0) {
		for i, root := range roots {
			if i == 0 || c.has(rooted) {
				all = append(all, isolatedCall{m.dup(), c, trial{root: root, count: few}}, isolatedCall{m.dup(), c, trial{root: root, count: many}})
			}
		}
	}
	return all
}

func (l isolatedCall) run() error { return l.try(l.collective, l.trial) }

func TestGivingUpBreaksOnlyLaterCollectivesOfThatCommunicator(t *testing.T) {
	const quitter, late = 1, 3
	eachPath(t, []int{5}, func(m member) {
		isolatedCalls := slices.DeleteFunc(m.isolatedCalls(quitter, late), func(l isolatedCall) bool { return l.has(nonblocking) })
		errs := make([]error, len(isolatedCalls))
		m.Meet("ready")
		if m.me == late {
			m.Await("gave up")
		}
		earlier := make([][]started, len(isolatedCalls))
		for i, l := range isolatedCalls {
			if l.has(needsAll) {
				earlier[i] = l.startAll(i)
			}
		}
		if m.me == quitter {
			ctx, cancel := context.WithTimeout(m.Ctx, moment)
			defer cancel()
			m.Together(len(isolatedCalls), func(i int) {
				isolatedCalls[i].trial.ctx = ctx
				errs[i] = isolatedCalls[i].run()
			})
			m.Signal("gave up")
		} else {
			m.Together(len(isolatedCalls), func(i int) { errs[i] = isolatedCalls[i].run() })
		}

		for i, l := range isolatedCalls {
			switch {
			case m.me == quitter && (errs[i] != nil || l.has(needsAll)):
				m.Fails(errs[i], context.DeadlineExceeded)
			case errs[i] != nil:
				m.Fails(errs[i], proc.ErrCanceled)
			}
			l.finish(earlier[i])
			// The quitter may have finished without waiting, and then nothing is broken.
			if m.anywhere(errs[i] != nil) {
				m.Fails(coll.Barrier(m.Ctx, l.comm), proc.ErrCanceled)
				m.Fails(waitFor(m.Ctx, coll.Ibarrier(l.comm)), proc.ErrCanceled)
			} else {
				m.Must(coll.Barrier(m.Ctx, l.comm))
			}
			l.passRound()
			m.Must(l.comm.Free())
		}
	})
}

// passRound checks that messages go round a ring of the members.
func (m member) passRound() {
	previous, token := (m.me+m.size-1)%m.size, []int{m.me}
	_, err := proc.Sendrecv(m.Ctx, m.comm, (m.me+1)%m.size, 0, token, previous, 0, token)
	m.Must(err)
	m.Must(difference(token, []int{previous}))
}

// The context ends at no set point, so over the calls it meets every stage of a call.
func TestGivingUpMidwayNeverGivesAWrongResult(t *testing.T) {
	eachPath(t, []int{4}, func(m member) {
		for i, l := range m.isolatedCalls(0) {
			if !l.has(needsAll) || l.has(nonblocking) {
				continue
			}
			if m.me != i%m.size {
				m.Fails(l.runUntilFailure(), proc.ErrCanceled)
				continue
			}
			ctx, cancel := context.WithTimeout(m.Ctx, time.Duration(i)*50*time.Microsecond)
			l.trial.ctx = ctx
			m.Fails(l.runUntilFailure(), context.DeadlineExceeded)
			cancel()
		}
	})
}

func (l isolatedCall) runUntilFailure() error {
	for ; ; l.trial.seed++ {
		if err := l.run(); err != nil {
			return err
		}
	}
}

func TestRankThatNeverComesHangsNobody(t *testing.T) {
	// On mixed hosts the first leads a host and the second does not.
	for _, victim := range []int{0, 4} {
		for way, left := range map[string]bool{"dies": false, "leaves": true} {
			t.Run(fmt.Sprint("rank ", victim, " ", way), func(t *testing.T) {
				eachPath(t, []int{5}, func(m member) { m.loseRank(victim, left) })
			})
		}
	}
}

// loseRank has the victim go while the others are inside every collective.
func (m member) loseRank(victim int, left bool) {
	isolatedCalls := m.isolatedCalls(victim, 2)
	color := 0
	if m.me == victim {
		color = proc.Undefined
	}
	survivors := m.split(color, 0)
	m.Meet("ready")
	if m.me == victim {
		time.Sleep(moment)
		if left {
			m.Must(m.Job.Close(m.Ctx))
		} else {
			_ = m.Job.Close(testjob.Ended()) // its error says only that the context has ended
		}
		return
	}
	m.Together(len(isolatedCalls), func(i int) {
		l := isolatedCalls[i]
		if err := l.run(); err != nil || l.has(needsAll) {
			m.Must(lost(err, victim, left))
		}
		m.Must(lost(coll.Barrier(m.Ctx, l.comm), victim, left))
	})
	survivors.finish(survivors.startAll(0))
	m.Must(coll.Barrier(m.Ctx, survivors.comm))
	for _, l := range isolatedCalls {
		m.Must(l.comm.Free())
	}
}

// The root hears of the death elsewhere, and goes on without ever calling Bcast.
func TestSurvivorThatNeverComesAfterADeathHangsNobody(t *testing.T) {
	const root, victim = 1, 2
	eachPath(t, []int{3}, func(m member) {
		m.Meet("ready")
		switch m.me {
		case victim:
			_ = m.Job.Close(testjob.Ended()) // its error says only that the context has ended
		case root:
			m.Await("failed")
		default:
			m.Must(lost(coll.Bcast(m.Ctx, m.comm, root, make([]byte, 1)), victim, false))
			m.Signal("failed")
		}
	})
}

// Each survivor exits as soon as it knows, and must not be taken for the cause.
func TestKilledProcessIsNamedByEverySurvivor(t *testing.T) {
	const victim = 3
	for _, path := range paths {
		t.Run(string(path), func(t *testing.T) {
			job := shrunk(path).Spawn(t, 6, inWorld(func(m member) {
				calls := having(needsAll)
				for seed := 0; ; seed++ {
					if m.me == victim && seed == 2*len(calls) {
						m.Signal("under way")
					}
					if err := m.try(calls[seed%len(calls)], trial{count: []int{few, many}[seed/len(calls)%2], seed: seed}); err != nil {
						m.Must(lost(err, victim, false))
						return
					}
				}
			}))
			job.Await("under way")
			job.Kill(victim)
			job.Wait()
		})
	}
}

// Every rank leaves the moment that its call returns, while one is behind.
func TestRankThatFinishesAndLeavesFailsNobody(t *testing.T) {
	t.Parallel() // it mostly sleeps
	for i, c := range collectives {
		t.Run(c.name, func(t *testing.T) {
			for turn, count := range []int{few, many} {
				if turn != i%2 && !testjob.Long() {
					continue
				}
				shrunk(paths[(i+turn)%len(paths)]).Run(t, 5, inWorld(func(m member) {
					if m.me == []int{2, 4, 3}[(i/3+turn)%3] {
						time.Sleep(moment)
					}
					m.Must(m.try(c, trial{root: 2, count: count}))
				}))
			}
		})
	}
}

func TestClosingTheJobEndsItsCollectives(t *testing.T) {
	eachPath(t, []int{2}, func(m member) {
		if m.me == 1 {
			m.Await("closed")
			return
		}
		pending := coll.Ibarrier(m.comm)
		m.Together(2, func(i int) {
			if i == 0 {
				m.Fails(coll.Barrier(m.Ctx, m.comm), proc.ErrClosed)
				return
			}
			time.Sleep(moment)
			m.Must(m.Job.Close(m.Ctx))
		})
		m.Fails(waitFor(m.Ctx, pending), proc.ErrClosed)
		for _, c := range collectives {
			m.Fails(m.try(c, trial{count: few}), proc.ErrClosed)
		}
		m.Signal("closed")
	})
}
