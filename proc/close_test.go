package proc_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

func TestCloseDeliversEveryCompletedSend(t *testing.T) {
	t.Parallel()
	// The sender fills all the room it is given and leaves, with input unread.
	// Only then does the receiver make its first call. Over TCP, ranks 0 and 2
	// have not spoken before.
	data := func(e end, i int) []byte { return payload(i, short(e.Config)) }
	testjob.Run(t, 4, func(r *testjob.Rank) {
		e := with(r, 2-r.ID)
		switch r.ID {
		case 0:
			completed := 0
			for ; ; completed++ {
				ctx := e.within(4 * moment)
				if err := proc.Send(ctx, e.World, e.peer, 0, data(e, completed)); err != nil {
					e.gaveUp(ctx, err)
					break
				}
			}
			e.Signal("completed", completed)
			e.Signal("closing")
		case 1:
			with(r, 0).isend(0, data(e, 0))
			e.Await("closing")
		case 2:
			e.Await("closing")
			e.left(e.awaitLoss())
			for received := 0; ; received++ {
				got, _, err := proc.RecvAlloc[byte](e.Ctx, e.World, e.peer, 0)
				if err != nil {
					e.left(err)
					e.Await("completed", received)
					break
				}
				e.same(got, data(e, received))
			}
		}
	})
}

func TestCloseStraightAfterSendingLosesNothing(t *testing.T) {
	t.Parallel()
	testjob.Run(t, 5, func(r *testjob.Rank) {
		if r.ID > 0 {
			// Unread input makes a careless close reset the connection.
			with(r, 0).send(0, payload(r.ID, sizes(r.Config)[r.ID-1]))
			return
		}
		for peer := 1; peer < r.Size; peer++ {
			with(r, peer).isend(0, payload(0, short(r.Config)))
		}
		for peer := r.Size - 1; peer > 0; peer-- {
			with(r, peer).expect(0, payload(peer, sizes(r.Config)[peer-1]))
		}
	})
}

func TestCloseWaitsForNoCallOfThePeer(t *testing.T) {
	t.Parallel()
	twoRanks(t, func(e end) {
		e.send(0, payload(0, 8))
		e.isend(1, payload(1, long(e.Config)))
		e.Await("sent")
		e.leave()
		e.Signal("closed")
	}, func(e end) {
		e.send(0, payload(0, 8))
		req := e.isend(1, payload(1, long(e.Config)))
		e.Signal("sent")
		e.Await("closed")
		e.expect(0, payload(0, 8))
		e.left(errOf(req.Wait(e.Ctx)))
	})
}

func TestCloseFailsPendingAndLaterCalls(t *testing.T) {
	t.Parallel()
	eachDeparture(t, func(t *testing.T, depart func(end), _ func(end, error)) {
		twoRanks(t, func(e end) {
			send, recv := payload(0, long(e.Config)), blank(8)
			var started []*proc.Request
			for peer := range e.Size {
				started = append(started, with(e.Rank, peer).isend(1, send), with(e.Rank, peer).irecv(0, recv))
			}
			done := started[0].Done()
			calls := append(sendCalls(send), waitingCalls()...)
			e.Together(len(calls)+1, func(i int) {
				if i < len(calls) {
					e.Fails(calls[i].do(e.Ctx, e.World, e.peer, 0), proc.ErrClosed)
					return
				}
				time.Sleep(moment)
				depart(e)
			})
			clear(send)
			<-done
			for _, req := range started {
				equal(e.Rank, req.Cancel(), false)
				e.Fails(errOf(req.Wait(e.Ctx)), proc.ErrClosed)
			}
			for peer := range e.Size {
				e.rejects(allCalls([]byte{1}), peer, 0, proc.ErrClosed)
			}
			e.same(recv, blank(8))
			equal(e.Rank, e.World.Rank(), 0)
			equal(e.Rank, e.World.Size(), 2)
			e.Signal("checked")
		}, func(e end) {
			e.Await("checked")
		})
	})
}

func TestCloseMayBeRepeatedAndRaceWithAnyCall(t *testing.T) {
	t.Parallel()
	busy := func(e end) {
		const closers = 2
		all := sizes(e.Config)
		e.Together(len(all)+closers, func(tag int) {
			if tag >= len(all) {
				e.Await("busy", e.ID)
				time.Sleep(time.Duration(tag) * 100 * time.Microsecond)
				e.leave()
				return
			}
			want := payload(tag, all[tag])
			send, recv := make([]byte, len(want)), make([]byte, len(want))
			for round := 0; ; round++ {
				copy(send, want)
				_, err := proc.Sendrecv(e.Ctx, e.World, e.peer, tag, send, e.peer, tag, recv)
				if round == 0 && tag == 0 {
					e.Signal("busy", e.ID)
				}
				if err == nil {
					e.same(recv, want)
				}
				clear(send)
				clear(recv)
				if errors.Is(err, proc.ErrClosed) || errors.Is(err, proc.ErrLeft) {
					return
				}
				e.Must(err)
			}
		})
		e.leave()
	}
	alone(t, busy)
	twoRanks(t, busy, busy)
}

func TestCloseWithAnEndedContextIsADeath(t *testing.T) {
	t.Parallel()
	testjob.Each(t, func(t *testing.T, c testjob.Config) {
		ctx, jobs := c.Start(t, 2)
		if err := jobs[1].Close(testjob.Ended()); !errors.Is(err, context.Canceled) {
			t.Errorf("Close gave %v, want the context's error", err)
		}
		_, err := jobs[0].World().Probe(ctx, 1, 0)
		if peer, ok := errors.AsType[*proc.PeerError](err); !ok || peer.Rank != 1 || errors.Is(err, proc.ErrLeft) {
			t.Errorf("the peer got %v, want the death of rank 1", err)
		}
		must(t, jobs[0].Close(ctx))
	})
}
