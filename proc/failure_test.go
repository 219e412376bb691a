package proc_test

import (
	"errors"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

// eachDeparture runs fn with a rank that leaves and with one that dies. It gets
// the way to depart, and the check of the error that peers must then see.
func eachDeparture(t *testing.T, fn func(t *testing.T, depart func(end), gone func(end, error))) {
	t.Run("leaves", func(t *testing.T) { fn(t, end.leave, end.left) })
	t.Run("dies", func(t *testing.T) { fn(t, end.die, end.died) })
}

// awaitLoss waits until the peer is known to be gone, and returns why.
func (e end) awaitLoss() error { return errOf(e.World.Probe(e.Ctx, e.peer, proc.MaxTag)) }

func TestWhateverNeedsADepartedRankFails(t *testing.T) {
	t.Parallel()
	eachDeparture(t, func(t *testing.T, depart func(end), gone func(end, error)) {
		twoRanks(t, func(e end) {
			data := payload(0, long(e.Config))
			started := []*proc.Request{e.irecv(0, nil), e.isend(0, data), proc.Issend[byte](e.World, e.peer, 0, nil)}
			calls := append(sendCalls(data), waitingCalls()...)
			e.Signal("waiting")
			e.Together(len(calls), func(i int) { gone(e, calls[i].do(e.Ctx, e.World, e.peer, 0)) })
			for _, req := range started {
				gone(e, errOf(req.Wait(e.Ctx)))
			}

			gone(e, e.World.Err(e.peer))
			e.Must(e.World.Err(e.ID))
			for _, c := range allCalls([]byte{1}) {
				gone(e, c.do(e.Ctx, e.World, e.peer, 0))
			}
		}, func(e end) {
			e.Await("waiting")
			time.Sleep(moment)
			depart(e)
		})
	})
}

func TestWholeMessagesOutliveTheirSender(t *testing.T) {
	t.Parallel()
	eachDeparture(t, func(t *testing.T, depart func(end), gone func(end, error)) {
		twoRanks(t, func(e end) {
			e.send(1, payload(1, 100))
			e.isend(2, payload(2, long(e.Config)))
			e.send(3, payload(3, 8))
			e.mark()
			e.Await("arrived")
			depart(e)
		}, func(e end) {
			e.awaitMark()
			e.Signal("arrived")
			gone(e, e.awaitLoss())
			e.Must(errOf(e.World.Probe(e.Ctx, e.peer, 3)))
			e.expect(3, payload(3, 8))
			e.expectBy(proc.AnySource, 1, 1, payload(1, 100))
			gone(e, errOf(proc.Recv(e.Ctx, e.World, e.peer, 2, make([]byte, long(e.Config)))))
		})
	})
}

// survive has every rank but the victim see it go, then talk among themselves.
func survive(r *testjob.Rank, victim int, gone func(end, error)) {
	e := with(r, victim)
	if r.ID%2 == 0 {
		gone(e, e.awaitLoss())
	} else {
		gone(e, proc.Ssend[byte](e.Ctx, e.World, victim, 0, nil))
	}
	r.Together(r.Size, func(peer int) {
		if peer != victim {
			buf := payload(r.ID, 1000)
			status, err := proc.Sendrecv(r.Ctx, r.World, peer, 0, buf, peer, 0, buf)
			r.Must(err)
			with(r, peer).got(status, buf, 0, payload(peer, len(buf)))
		}
	})
}

func TestRanksThatNeverSpokeLearnOfADepartureAndGoOn(t *testing.T) {
	t.Parallel()
	eachDeparture(t, func(t *testing.T, depart func(end), gone func(end, error)) {
		for name, late := range map[string]bool{"before they ask": true, "while they wait": false} {
			t.Run(name, func(t *testing.T) {
				testjob.Each(t, func(t *testing.T, c testjob.Config) {
					c.Run(t, 6, func(r *testjob.Rank) {
						const victim = 4
						if r.ID == victim {
							time.Sleep(moment)
							depart(with(r, victim))
							r.Signal("gone")
							return
						}
						if late {
							r.Await("gone")
						}
						survive(r, victim, gone)
					})
				})
			})
		}
	})
}

func TestKilledRankIsNoticedByRanksThatNeverSpokeToIt(t *testing.T) {
	t.Parallel()
	for name, victim := range map[string]int{"first": 0, "middle": 3} {
		t.Run(name, func(t *testing.T) {
			testjob.Each(t, func(t *testing.T, c testjob.Config) {
				job := c.Spawn(t, 6, func(r *testjob.Rank) {
					r.Meet("joined")
					switch r.ID {
					case victim:
						r.Signal("ready")
						<-r.Ctx.Done()
					case 1, 2:
						r.Await("killed")
					}
					survive(r, victim, end.died)
				})
				job.Await("ready")
				job.Kill(victim)
				job.Signal("killed")
				job.Wait()
			})
		})
	}
}

func TestKillIsNoticedWithinTwoSecondsWithNoCall(t *testing.T) {
	t.Parallel()
	testjob.Each(t, func(t *testing.T, c testjob.Config) {
		job := c.Spawn(t, 2, roles(func(e end) {
			e.Signal("joined")
			e.Await("killed")
			for start := time.Now(); e.World.Err(e.peer) == nil; time.Sleep(time.Millisecond) {
				if time.Since(start) > 2*time.Second {
					break
				}
			}
			e.died(e.World.Err(e.peer))
		}, func(e end) {
			e.Await("joined")
			e.Signal("ready")
			<-e.Ctx.Done()
		}))
		job.Await("ready")
		job.Kill(1)
		job.Signal("killed")
		job.Wait()
	})
}

func TestKillDuringTransfersHangsNothingAndCorruptsNothing(t *testing.T) {
	t.Parallel()
	stream := func(e end) {
		data := payload(0, huge(e.Config))
		e.Together(2, func(direction int) {
			buf := make([]byte, len(data))
			for i := 0; ; i++ {
				var err error
				if direction == 0 {
					err = proc.Send(e.Ctx, e.World, e.peer, 0, data)
				} else if _, err = proc.Recv(e.Ctx, e.World, e.peer, 0, buf); err == nil {
					e.same(buf, data)
					clear(buf)
				}
				if err != nil {
					e.died(err)
					return
				}
				if i == 0 {
					e.Signal("streaming", e.ID, direction)
				}
			}
		})
	}
	testjob.Each(t, func(t *testing.T, c testjob.Config) {
		job := c.Spawn(t, 2, roles(stream, stream))
		job.Await("streaming", 0, 1)
		job.Kill(1)
		job.Wait()
	})
}

func TestDeathFailsTheAnySourceCallsThenWaiting(t *testing.T) {
	t.Parallel()
	testjob.Run(t, 4, func(r *testjob.Rank) {
		victim, survivor := with(r, 2), with(r, 1)
		switch r.ID {
		case 0:
			wild := []*proc.Request{proc.Irecv[byte](r.World, proc.AnySource, 1, nil), proc.Irecv[byte](r.World, proc.AnySource, proc.AnyTag, nil)}
			named := survivor.irecv(2, nil)
			r.Meet("posted")
			for _, req := range wild {
				victim.died(errOf(req.Wait(r.Ctx)))
			}
			later := proc.Irecv[byte](r.World, proc.AnySource, 1, nil)
			survivor.pending(named, later)
			r.Signal("failed")
			survivor.wait(named, later)
		case victim.peer:
			r.Meet("posted")
			victim.die()
		default:
			r.Meet("posted")
			r.Await("failed")
			if r.ID == survivor.peer {
				with(r, 0).send(1, nil)
				with(r, 0).send(2, nil)
			}
		}
	})
}

func TestDeathFailsTheNextAnySourceCallToFindNoMessage(t *testing.T) {
	t.Parallel()
	for _, next := range []call{recvCalls[byte]()[0], probeCall, iprobeCall} {
		t.Run(next.name, func(t *testing.T) {
			testjob.Each(t, func(t *testing.T, c testjob.Config) {
				c.Run(t, 3, func(r *testjob.Rank) {
					survivor, victim := with(r, 1), with(r, 2)
					switch r.ID {
					case 0:
						survivor.awaitMark()
						victim.died(victim.awaitLoss())
						survivor.expectBy(proc.AnySource, 1, 1, payload(1, 8))
						victim.died(next.do(r.Ctx, r.World, proc.AnySource, 1))
						r.Signal("failed")
						survivor.expectBy(proc.AnySource, 1, 1, payload(2, 8))
					case 1:
						root := with(r, 0)
						root.wait(root.isend(1, payload(1, 8)), root.isend(markTag, nil))
						r.Await("failed")
						time.Sleep(moment)
						root.send(1, payload(2, 8))
					case 2:
						victim.die()
					}
				})
			})
		})
	}
}

func TestDeathWakesABlockedAnySourceProbe(t *testing.T) {
	t.Parallel()
	testjob.Run(t, 3, func(r *testjob.Rank) {
		r.Meet("joined")
		victim := with(r, 2)
		switch r.ID {
		case 2:
			time.Sleep(moment)
			victim.die()
		default:
			victim.died(errOf(r.World.Probe(r.Ctx, proc.AnySource, proc.AnyTag)))
			r.Signal("woke", r.ID)
			r.Await("woke", 1-r.ID)
		}
	})
}

func TestLeavingFailsAnySourceOnlyWhenNoOtherRankRemains(t *testing.T) {
	t.Parallel()
	testjob.Run(t, 6, func(r *testjob.Rank) {
		const last = 3
		switch r.ID {
		case 0:
			first := proc.Irecv[byte](r.World, proc.AnySource, 0, nil)
			second := proc.Irecv[byte](r.World, proc.AnySource, 0, nil)
			r.Meet("posted")
			// Rank 0 never names ranks 2 and 4, so only the wildcard can need them.
			for _, peer := range []int{1, 5} {
				with(r, peer).left(with(r, peer).awaitLoss())
			}
			with(r, last).pending(first, second)
			r.Signal("checked")
			with(r, last).finish(first, nil, 0, nil)

			errs := []error{errOf(second.Wait(r.Ctx))}
			for _, c := range waitingCalls() {
				errs = append(errs, c.do(r.Ctx, r.World, proc.AnySource, 0))
			}
			for _, err := range errs {
				r.Fails(err, proc.ErrLeft)
				_, ok := errors.AsType[*proc.PeerError](err)
				equal(r, ok, true)
			}
		case last:
			r.Meet("posted")
			r.Await("checked")
			with(r, 0).send(0, nil)
		default:
			r.Meet("posted")
		}
	})
}
