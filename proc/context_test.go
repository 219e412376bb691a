package proc_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

// endings returns a context that has ended, one that will be cancelled and one
// that will expire.
func (e end) endings() []context.Context {
	cancelled, cancel := context.WithCancel(e.Ctx)
	time.AfterFunc(moment, cancel)
	return []context.Context{testjob.Ended(), cancelled, e.within(moment)}
}

// gaveUp checks that err is the error of ctx, which has ended.
func (e end) gaveUp(ctx context.Context, err error) {
	if ctx.Err() == nil {
		e.Fatalf("returned %v before its context ended", err)
	}
	e.Fails(err, ctx.Err())
}

func TestReceiveThatGivesUpConsumesNothing(t *testing.T) {
	t.Parallel()
	oneWay(t, func(e end) {
		e.Await("gave up")
		e.send(0, payload(0, 8))
	}, func(e end) {
		buf := blank(8)
		ctxs := e.endings()
		e.Together(len(ctxs), func(i int) {
			ctx := ctxs[i]
			e.Together(4, func(call int) {
				switch call {
				case 0:
					e.gaveUp(ctx, errOf(proc.Recv(ctx, e.World, e.peer, 0, buf)))
				case 1:
					e.gaveUp(ctx, errOf(proc.Sendrecv(ctx, e.World, proc.Null, 0, nil, proc.AnySource, 0, buf)))
				case 2:
					_, _, err := proc.RecvAlloc[byte](ctx, e.World, e.peer, proc.AnyTag)
					e.gaveUp(ctx, err)
				case 3:
					e.gaveUp(ctx, errOf(e.World.Probe(ctx, e.peer, 0)))
				}
			})
		})
		e.Signal("gave up")
		e.expect(0, payload(0, 8))
		e.same(buf, blank(8))
	})
}

func TestWaitThatGivesUpLeavesItsRequestsPending(t *testing.T) {
	t.Parallel()
	oneWay(t, func(e end) {
		req := proc.Issend(e.World, e.peer, 1, payload(1, 8))
		for _, ctx := range e.endings() {
			e.gaveUp(ctx, errOf(req.Wait(ctx)))
		}
		e.pending(req)
		e.Await("gave up")
		e.send(0, payload(0, 8))
		e.wait(req)
	}, func(e end) {
		buf := make([]byte, 8)
		req := e.irecv(0, buf)
		for _, ctx := range e.endings() {
			e.Together(3, func(call int) {
				switch call {
				case 0:
					e.gaveUp(ctx, errOf(req.Wait(ctx)))
				case 1:
					e.gaveUp(ctx, proc.WaitAll(ctx, req))
				case 2:
					_, _, err := proc.WaitAny(ctx, nil, req)
					e.gaveUp(ctx, err)
				}
			})
		}
		e.pending(req)
		e.Signal("gave up")
		e.finish(req, buf, 0, payload(0, 8))
		e.expect(1, payload(1, 8))
	})
}

func TestSendThatGivesUpIsWithdrawn(t *testing.T) {
	t.Parallel()
	oneWay(t, func(e end) {
		ctxs := e.endings()
		e.Together(len(ctxs), func(i int) {
			ctx := ctxs[i]
			e.Together(len(sizes(e.Config)), func(j int) {
				buf := payload(j, sizes(e.Config)[j])
				e.gaveUp(ctx, proc.Ssend(ctx, e.World, e.peer, 0, buf))
				clear(buf)
			})
			buf := payload(0, long(e.Config))
			e.gaveUp(ctx, proc.Send(ctx, e.World, e.peer, 0, buf))
			clear(buf)
		})
		e.mark()
		e.Await("checked")
		e.send(0, payload(9, long(e.Config)))
	}, func(e end) {
		e.awaitMark()
		e.nothingWaits()
		e.Signal("checked")
		e.expect(0, payload(9, long(e.Config)))
	})
}

func TestSendRacingWithItsContextIsReceivedOnlyIfItSucceeds(t *testing.T) {
	t.Parallel()
	// Deadlines from none to a few transfers long end sends at every stage.
	const messages = 60
	size := func(e end, tag int) int { return []int{8, long(e.Config), min(huge(e.Config), 1<<20)}[tag%3] }
	oneWay(t, func(e end) {
		var succeeded [messages]bool
		for tag := range messages {
			buf := payload(tag, size(e, tag))
			ctx := e.within(time.Duration(tag*tag) * time.Microsecond / 4)
			send := proc.Send[byte]
			if tag%2 == 0 {
				send = proc.Ssend[byte]
			}
			if err := send(ctx, e.World, e.peer, tag, buf); err != nil {
				e.gaveUp(ctx, err)
			} else {
				succeeded[tag] = true
			}
			clear(buf)
		}
		e.mark()
		e.Must(proc.Send(e.Ctx, e.World, e.peer, 0, succeeded[:]))
	}, func(e end) {
		var received, succeeded [messages]bool
		buf := make([]byte, size(e, 2))
		for last := -1; ; {
			status, err := proc.Recv(e.Ctx, e.World, proc.AnySource, proc.AnyTag, buf)
			if err != nil {
				e.Fails(err, proc.ErrCanceled)
			}
			if status.Source != e.peer || status.Tag <= last {
				e.Fatalf("got %+v, %v after tag %d", status, err, last)
			}
			last = status.Tag
			if last == markTag {
				break
			}
			if err == nil {
				e.got(status, buf, last, payload(last, size(e, last)))
				received[last] = true
			}
		}
		e.Must(errOf(proc.Recv(e.Ctx, e.World, e.peer, 0, succeeded[:])))
		equal(e.Rank, received, succeeded)
	})
}

func TestSendGivesUpWhileItsReceiverIsStopped(t *testing.T) {
	t.Parallel()
	testjob.Each(t, func(t *testing.T, c testjob.Config) {
		job := c.Spawn(t, 2, roles(func(e end) {
			e.Await("stopped")
			for tag, size := range []int{8, long(c)} {
				buf, ctx := payload(tag, size), e.within(moment)
				e.gaveUp(ctx, proc.Ssend(ctx, e.World, e.peer, tag, buf))
				clear(buf)
			}
			e.Signal("gave up")
			e.send(2, payload(2, long(c)))
		}, func(e end) {
			reqs := []*proc.Request{e.irecv(0, make([]byte, 8)), e.irecv(1, make([]byte, long(c)))}
			e.Signal("posted")
			e.expect(2, payload(2, long(c)))
			for tag, req := range reqs {
				if req.Cancel() {
					continue // the message was withdrawn before it went out
				}
				status, err := req.Wait(e.Ctx)
				e.Fails(err, proc.ErrCanceled)
				equal(e.Rank, pattern{status.Source, status.Tag}, pattern{e.peer, tag})
			}
		}))
		job.Await("posted")
		job.Stop(1)
		job.Signal("stopped")
		job.Await("gave up")
		job.Continue(1)
		job.Wait()
	})
}

func TestPollingWithShortDeadlinesLosesNoMessage(t *testing.T) {
	t.Parallel()
	const messages = 24
	data := func(e end, i int) []byte { return payload(i, sizes(e.Config)[i%4]) }
	oneWay(t, func(e end) {
		for i := range messages {
			e.send(i, data(e, i))
		}
	}, func(e end) {
		buf := make([]byte, long(e.Config))
		for i, tries := 0, 0; i < messages; tries++ {
			status, err := proc.Recv(e.within(time.Duration(tries%50)*time.Microsecond), e.World, e.peer, proc.AnyTag, buf)
			if errors.Is(err, context.DeadlineExceeded) && e.Ctx.Err() == nil {
				continue
			}
			e.Must(err)
			e.got(status, buf, i, data(e, i))
			i++
		}
	})
}

func TestSendrecvThatGivesUpFinishesBothHalves(t *testing.T) {
	t.Parallel()
	twoRanks(t, func(e end) {
		send, recv, ctx := payload(0, long(e.Config)), blank(8), e.within(moment)
		e.gaveUp(ctx, errOf(proc.Sendrecv(ctx, e.World, e.peer, 0, send, e.peer, 0, recv)))
		clear(send)
		e.mark()
		e.expect(0, payload(1, 8))
		e.same(recv, blank(8))
		e.Await("checked")
	}, func(e end) {
		e.awaitMark()
		e.nothingWaits()
		e.Signal("checked")
		e.send(0, payload(1, 8))
	})
}
