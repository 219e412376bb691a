package proc_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/proc"
)

func (e end) endpoint() *pt2pt.Endpoint { return (*pt2pt.Comm)(e.World).Endpoint() }

// frozen runs fn while the rank can neither read nor write, as if its process were stopped.
func (e end) frozen(fn func()) {
	e.endpoint().Engine.Lock()
	defer e.endpoint().Engine.Unlock()
	fn()
}

// until polls the links until the condition holds.
func (e end) until(holds func() bool) {
	for !holds() {
		e.Must(e.Ctx.Err())
		e.Must(errOf2(e.World.Iprobe(proc.Null, 0)))
		time.Sleep(100 * time.Microsecond)
	}
}

func errOf2(_ proc.Status, _ bool, err error) error { return err }

// pairConfigs are those that differ for two ranks.
func pairConfigs() []testjob.Config { return testjob.Configs()[:4] }

// onlyGaveUp checks that a receive has ended with its context's error and no other.
func (e end) onlyGaveUp(status proc.Status, err error) {
	e.Fails(err, context.Canceled)
	if errors.Is(err, proc.ErrTruncated) || errors.Is(err, proc.ErrType) || status != (proc.Status{}) {
		e.Fatalf("a receive that consumed nothing gave %+v, %v", status, err)
	}
}

func TestPollingReceiverGetsTheMessageOfAStoppedSender(t *testing.T) {
	t.Parallel()
	const size = 100 << 10
	bothTransports(t, func(t *testing.T, c testjob.Config) {
		job := c.Spawn(t, 2, roles(func(e end) {
			req := e.isend(0, payload(0, size))
			e.mark()
			e.wait(req)
		}, func(e end) {
			e.awaitMark()
			e.Signal("announced")
			e.Await("stopped")
			for {
				buf := make([]byte, size)
				status, err := proc.Recv(e.within(100*time.Millisecond), e.World, e.peer, 0, buf)
				if !errors.Is(err, context.DeadlineExceeded) {
					e.Must(err)
					e.got(status, buf, 0, payload(0, size))
					return
				}
				e.Signal("gave up")
			}
		}))
		job.Await("announced")
		job.Stop(0)
		job.Signal("stopped")
		job.Await("gave up")
		job.Continue(0)
		job.Wait()
	})
}

func TestReceiveThatGivesUpLeavesItsMessageInItsPlace(t *testing.T) {
	t.Parallel()
	// Each may write to mem until it returns.
	firsts := map[string]func(e end, mem []byte) (proc.Status, error){
		"Recv": func(e end, mem []byte) (proc.Status, error) {
			return proc.Recv(testjob.Ended(), e.World, e.peer, 1, mem[:long(e.Config)])
		},
		"truncating": func(e end, mem []byte) (proc.Status, error) {
			return proc.Recv(testjob.Ended(), e.World, proc.AnySource, 1, mem[:100])
		},
		"RecvAlloc": func(e end, _ []byte) (proc.Status, error) {
			_, status, err := proc.RecvAlloc[byte](testjob.Ended(), e.World, e.peer, 1)
			return status, err
		},
		"Sendrecv": func(e end, mem []byte) (proc.Status, error) {
			return proc.Sendrecv(testjob.Ended(), e.World, proc.Null, 0, nil, e.peer, 1, mem)
		},
	}
	// Each takes the message, and lets its sender go on before or after it has begun.
	seconds := map[string]func(e end, want []byte){
		"at once": func(e end, want []byte) {
			buf := make([]byte, len(want))
			req := proc.Irecv(e.World, proc.AnySource, proc.AnyTag, buf)
			e.Signal("go on")
			e.finish(req, buf, 1, want)
		},
		"later": func(e end, want []byte) {
			e.Signal("go on")
			e.Must(errOf(e.World.Probe(e.Ctx, e.peer, markTag)))
			e.expectBy(e.peer, proc.AnyTag, 1, want)
		},
		"truncating": func(e end, want []byte) {
			buf := make([]byte, 200)
			req := e.irecv(1, buf)
			e.Signal("go on")
			e.Fails(errOf(req.Wait(e.Ctx)), proc.ErrTruncated)
			e.same(buf, want[:200])
		},
	}
	cases := map[string]func(*testing.T){}
	for _, c := range pairConfigs() {
		for firstName, first := range firsts {
			for secondName, second := range seconds {
				cases[fmt.Sprint(c, "/", firstName, " then ", secondName)] = func(t *testing.T) {
					c.Run(t, 2, roles(func(e end) {
						reqs := []*proc.Request{e.isend(0, payload(0, 8)), e.isend(1, payload(1, long(c))), e.isend(1, payload(2, 8))}
						e.mark()
						e.Await("announced")
						e.frozen(func() { e.Signal("frozen"); e.Await("go on") })
						e.mark()
						e.wait(reqs...)
					}, func(e end) {
						e.awaitMark()
						e.Signal("announced")
						e.Await("frozen")
						mem := make([]byte, long(c))
						e.onlyGaveUp(first(e, mem))
						copy(mem, blank(len(mem)))
						status, err := e.World.Probe(e.Ctx, e.peer, 1)
						e.Must(err)
						equal(e.Rank, status.Bytes, int64(long(c)))
						e.expectBy(proc.AnySource, proc.AnyTag, 0, payload(0, 8))
						second(e, payload(1, long(c)))
						e.expect(1, payload(2, 8))
						e.awaitMark()
						e.same(mem, blank(len(mem)))
					}))
				}
			}
		}
	}
	together(t, cases)
}

func TestReceiveThatGivesUpHalfWayLosesNoByte(t *testing.T) {
	t.Parallel()
	cases := map[string]func(*testing.T){}
	for _, c := range pairConfigs() {
		size := huge(c)
		if c.Path == testjob.TCP {
			size = 24 << 20 // more than the sockets hold
		}
		cases[c.String()] = func(t *testing.T) {
			c.Run(t, 2, roles(func(e end) {
				req := e.isend(0, payload(0, size/2*2))
				e.mark()
				e.Await("announced")
				e.frozen(func() { e.Signal("frozen"); e.Await("accepted") })
				e.until(func() bool { return e.Job.Stats().Peers[e.peer].BytesSent > 0 })
				e.frozen(func() { e.Signal("begun"); e.Await("gave up") })
				e.wait(req)
			}, func(e end) {
				e.awaitMark()
				e.Signal("announced")
				e.Await("frozen")
				halves, err := proc.Strided(2, size/2, size/2+1)
				e.Must(err)
				mem := make([]byte, size+1)
				e.Together(2, func(i int) {
					if i == 0 {
						e.onlyGaveUp(proc.RecvLayout(testjob.Ended(), e.World, e.peer, 0, mem, halves))
						return
					}
					e.until(func() bool { return e.Job.Stats().Unexpected == 0 })
					e.frozen(func() { e.Signal("accepted"); e.Await("begun") })
				})
				clear(mem)
				e.Signal("gave up")
				e.left(e.awaitLoss())
				e.expect(0, payload(0, size/2*2))
			}))
		}
	}
	together(t, cases)
}

func TestKeptMessageGoesToAPostedReceiveOrEndsWithItsSend(t *testing.T) {
	t.Parallel()
	cases := map[string]func(*testing.T){}
	for _, c := range pairConfigs() {
		// The sender's part runs while a receive that has given up leaves it unanswered.
		run := func(name string, send func(e end, ctx context.Context), meanwhile, after func(e end)) {
			cases[fmt.Sprint(c, "/", name)] = func(t *testing.T) {
				c.Run(t, 2, roles(func(e end) {
					ctx, cancel := context.WithCancel(e.Ctx)
					defer cancel()
					e.Together(2, func(i int) {
						if i == 0 {
							send(e, ctx)
							return
						}
						e.Await("announced")
						e.frozen(func() { e.Signal("frozen"); e.Await("gave up"); cancel() })
					})
				}, func(e end) {
					e.Must(errOf(e.World.Probe(e.Ctx, e.peer, 0)))
					e.Signal("announced")
					e.Await("frozen")
					e.Together(2, func(i int) {
						if i == 0 {
							e.onlyGaveUp(proc.Recv(testjob.Ended(), e.World, e.peer, 0, make([]byte, 8)))
							e.Signal("gave up")
						} else {
							meanwhile(e)
						}
					})
					after(e)
				}))
			}
		}
		nothing, data := func(end) {}, payload(0, long(c))
		run("posted", func(e end, _ context.Context) { e.send(0, data) }, func(e end) {
			e.until(func() bool { return e.Job.Stats().Unexpected == 0 })
			e.expect(0, data)
		}, nothing)
		run("withdrawn", func(e end, ctx context.Context) {
			e.gaveUp(ctx, proc.Send(ctx, e.World, e.peer, 0, data))
			e.mark()
		}, nothing, func(e end) {
			e.awaitMark()
			equal(e.Rank, e.Job.Stats().Unexpected, 0)
		})
		run("died", func(e end, ctx context.Context) {
			e.isend(0, data)
			<-ctx.Done()
			e.die()
		}, nothing, func(e end) {
			e.died(e.awaitLoss())
			equal(e.Rank, e.Job.Stats().Unexpected, 0)
		})
	}
	together(t, cases)
}

func TestTruncatedSendFinishesWhileItsReceiverMakesNoCall(t *testing.T) {
	t.Parallel()
	twoRanks(t, func(e end) {
		e.Await("posted")
		e.send(0, payload(0, long(e.Config)))
		e.Signal("sent")
	}, func(e end) {
		req := e.irecv(0, make([]byte, 8))
		e.Signal("posted")
		e.Await("sent")
		e.Fails(errOf(req.Wait(e.Ctx)), proc.ErrTruncated)
	})
}

func TestAnOfferFromOutsideTheCommunicatorHarmsNoReceive(t *testing.T) {
	testjob.Config{Path: testjob.Shm}.Run(t, 2, func(r *testjob.Rank) {
		e := with(r, 1-r.ID)
		alone, err := r.World.Subset([]int{0})
		r.Must(err)
		if r.ID == 0 {
			recv := proc.Irecv(alone, proc.AnySource, 0, make([]byte, 8))
			scope := reflect.ValueOf(alone).Elem().FieldByName("context").Uint()
			e.Must(proc.Send(e.Ctx, e.World, 1, 0, []uint64{scope}))
			e.Fails(errOf(recv.Wait(e.Ctx)), proc.ErrCanceled)
			return
		}
		scope := []uint64{0}
		e.Must(errOf(proc.Recv(e.Ctx, e.World, 0, 0, scope)))
		e.frozen(func() {
			peer := e.endpoint().Engine.Peer(0)
			peer.Post(&engine.Header{Kind: engine.KindOffer, ID: 7, Scope: scope[0], Size: 8}, nil, transport.Urgent)
			peer.Post(&engine.Header{Kind: engine.KindWithdraw, ID: 7}, nil, transport.Urgent)
		})
	})
}
