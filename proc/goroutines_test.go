package proc_test

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// inProcesses runs fn as n ranks over each transport. Each has a process to itself, since
// ranks that share one hardly spin, and so never reach most of the ways to wait.
func inProcesses(t *testing.T, n int, fn func(*testjob.Rank), opts ...proc.Option) {
	t.Helper()
	paths := []testjob.Path{testjob.Shm, testjob.TCP}
	if n > 2 {
		paths = append(paths, testjob.Mixed)
	}
	for _, path := range paths {
		t.Run(string(path), func(t *testing.T) { testjob.Config{Path: path}.Spawn(t, n, fn, opts...).Wait() })
	}
}

// pingPong makes round trips, which the lower rank begins, and checks every message.
func (e end) pingPong(tag, rounds, size int) {
	for i := range 2 * rounds {
		if data := payload(1000*tag+i, size); (i%2 == 0) == (e.ID < e.peer) {
			e.send(tag, data)
		} else {
			e.expect(tag, data)
		}
	}
}

// awaitPosted returns when n receives wait, and have had the time to fall asleep.
func (e end) awaitPosted(n int) {
	for e.Job.Stats().Posted < n {
		e.Must(e.Ctx.Err())
		runtime.Gosched()
	}
	time.Sleep(moment)
}

func TestGoroutinesInTheirOwnPingPongsAllFinish(t *testing.T) {
	for _, n := range []int{4, 64} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			inProcesses(t, 2, func(r *testjob.Rank) {
				e := with(r, 1-r.ID)
				// Each goroutine that ends may be the one that polls for the rest.
				for batch := range 1600 / n {
					e.Together(n, func(tag int) { e.pingPong(tag, 1+(batch+3*tag)%8, 8) })
				}
				// Only a long run gives a goroutine a long turn.
				e.Together(n, func(tag int) { e.pingPong(tag, (4000+8000*tag/n)/n, 8) })
				e.Meet("finished")
			})
		})
	}
}

func TestSleepersAreWokenAfterABusyGoroutineStops(t *testing.T) {
	const rounds = 4
	inProcesses(t, 2, roles(func(e end) {
		for round := range rounds {
			e.Together(3, func(tag int) {
				if tag == 0 {
					e.awaitPosted(2)
					e.pingPong(0, 500, 8)
				} else {
					e.expect(tag, payload(round, 8))
				}
				e.Signal("done", round, tag)
			})
		}
	}, func(e end) {
		for round := range rounds {
			e.pingPong(0, 500, 8)
			if round%2 == 0 { // otherwise the first message races with the stop
				e.Await("done", round, 0)
			}
			for tag := 1; tag <= 2; tag++ {
				e.send(tag, payload(round, 8))
				e.Await("done", round, tag)
			}
		}
	}))
}

func TestServerMayAnswerFromNewGoroutines(t *testing.T) {
	const clients, calls = 4, 200
	inProcesses(t, 2, roles(func(e end) {
		var answering sync.WaitGroup
		for range clients * calls {
			question := make([]byte, 8)
			status, err := proc.Recv(e.Ctx, e.World, proc.AnySource, proc.AnyTag, question)
			e.Must(err)
			answering.Go(func() { e.send(status.Tag, question) })
		}
		answering.Wait()
	}, func(e end) {
		e.Together(clients, func(tag int) {
			for i := range calls {
				e.send(tag, payload(clients*i+tag, 8))
				e.expect(tag, payload(clients*i+tag, 8))
			}
		})
	}))
}

func TestReceiveObeysItsContextWhileOthersLoopOnIprobe(t *testing.T) {
	inProcesses(t, 2, roles(func(e end) {
		var over atomic.Bool
		e.Together(3, func(i int) {
			for i > 0 && !over.Load() {
				e.nothingWaits()
			}
			if i == 0 {
				defer over.Store(true)
				for _, d := range []time.Duration{moment / 100, moment / 10, moment} {
					e.Fails(errOf(proc.Recv[byte](e.within(d), e.World, e.peer, 0, nil)), context.DeadlineExceeded)
				}
			}
		})
		e.Signal("gave up")
	}, func(e end) { e.Await("gave up") }))
}

func TestEndlessStreamDoesNotKeepAnotherRanksMessageFromASleeper(t *testing.T) {
	const more, last = 0, 1 // the stream ends only once the sleeper has its message
	inProcesses(t, 3, func(r *testjob.Rank) {
		e := with(r, 0)
		var over atomic.Bool
		switch r.ID {
		case 0:
			r.Together(2, func(i int) {
				e := with(r, 1+i)
				if e.peer == 2 {
					e.expect(7, payload(7, 8))
					e.Signal("woken")
					return
				}
				e.awaitPosted(1)
				e.mark()
				for n, buf := 0, []int{0}; ; n++ {
					status, err := proc.Recv(e.Ctx, e.World, e.peer, proc.AnyTag, buf)
					e.Must(err)
					equal(r, buf[0], n)
					if n == 1000 {
						e.Signal("streaming")
					}
					if status.Tag == last {
						return
					}
				}
			})
		case 1:
			e.awaitMark()
			r.Together(2, func(i int) {
				if i == 0 {
					defer over.Store(true)
					e.Await("woken")
					return
				}
				buf := []int{0}
				for ; !over.Load(); buf[0]++ {
					e.Must(proc.Send(e.Ctx, e.World, 0, more, buf))
				}
				e.Must(proc.Send(e.Ctx, e.World, 0, last, buf))
			})
		case 2:
			e.Await("streaming")
			e.send(7, payload(7, 8))
			e.Await("woken")
		}
	})
}

func TestDoneMayBeAskedOfACollectiveThatOutlastsClose(t *testing.T) {
	// Rank 0's operator keeps its collective pending, and the one behind it too.
	reduce := func(e end, operator func()) *proc.Request {
		return coll.Iallreduce(e.World, []int{1}, []int{0}, proc.NewOp(true, func(_, _ []int) { operator() }))
	}
	eachDeparture(t, func(t *testing.T, depart func(end), _ func(end, error)) {
		inProcesses(t, 2, roles(func(e end) {
			held := reduce(e, func() {
				e.Signal("held")
				e.Await("asked")
			})
			behind := coll.Ibarrier(e.World)
			e.Signal("started")
			e.Await("held")
			e.irecv(0, nil).Done() // the rank is asking for wake-ups as it closes
			depart(e)
			channels := []<-chan struct{}{held.Done(), behind.Done()}
			equal(e.Rank, isClosed(channels[0]), false)
			e.Signal("asked")
			for _, done := range channels {
				e.awaitClosed(done)
			}
			e.Fails(errOf(behind.Wait(e.Ctx)), proc.ErrClosed)
		}, func(e end) {
			e.Await("started")
			reduce(e, func() {})
			e.Await("asked")
		}))
	})
}

func TestCloseEndsEveryGoroutinesPingPong(t *testing.T) {
	const n = 32
	// play calls warm once it is well under way, and returns the error that stops it.
	play := func(e end, tag int, warm func()) (err error) {
		for i, buf := 0, blank(8); err == nil; i++ {
			if data := payload(1000*tag+i, 8); i%2 == e.ID {
				err = proc.Send(e.Ctx, e.World, e.peer, tag, data)
			} else if _, err = proc.Recv(e.Ctx, e.World, e.peer, tag, buf); err == nil {
				e.same(buf, data)
			}
			if i == 100 {
				warm()
			}
		}
		return err
	}
	eachDeparture(t, func(t *testing.T, depart func(end), gone func(end, error)) {
		inProcesses(t, 2, roles(func(e end) {
			var warming sync.WaitGroup
			warming.Add(n)
			e.Together(n+1, func(tag int) {
				if tag < n {
					e.Fails(play(e, tag, warming.Done), proc.ErrClosed)
					return
				}
				warming.Wait()
				depart(e)
			})
		}, func(e end) {
			e.Together(n, func(tag int) { gone(e, play(e, tag, func() {})) })
		}))
	})
}

func TestExchangesFinishAndContextsHoldWhetherOrNotRanksSpin(t *testing.T) {
	for _, when := range []string{"never", "always"} {
		t.Run(when, func(t *testing.T) {
			inProcesses(t, 2, func(r *testjob.Rank) {
				e, all := with(r, 1-r.ID), sizes(r.Config)
				unanswered := func() {
					e.Fails(errOf(proc.Recv[byte](e.within(moment), e.World, e.peer, 100, nil)), context.DeadlineExceeded)
				}
				e.Together(len(all)+2, func(tag int) {
					switch tag {
					case len(all):
						unanswered()
					case len(all) + 1:
						for i := range 20 {
							buf := blank(long(e.Config))
							recv, send := e.irecv(tag, buf), proc.Issend(e.World, e.peer, tag, payload(i, len(buf)))
							e.finish(recv, buf, tag, payload(i, len(buf)))
							e.wait(send)
						}
					default:
						e.pingPong(tag, 20, all[tag])
					}
				})
				e.Meet("quiet")
				e.Together(2, func(int) { unanswered() })
				e.Meet("finished")
			}, proc.WithSpin(when))
		})
	}
}
