package proc_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

// With fewBlocks, each of two ranks is granted 4096 bytes, which is so many messages of 8.
const grantedMessages = 4096 / (8 + 128)

// flood starts n sends of 8 bytes, each of which holds its number.
func (e end) flood(c *proc.Comm, tag, n int) (reqs []*proc.Request) {
	for i := range n {
		reqs = append(reqs, proc.Isend(c, e.peer, tag, []int64{int64(i)}))
	}
	return reqs
}

// drain receives what flood has sent.
func (e end) drain(c *proc.Comm, tag, n int) {
	var got [1]int64
	for i := range n {
		e.Must(errOf(proc.Recv(e.Ctx, c, e.peer, tag, got[:])))
		equal(e.Rank, got[0], int64(i))
	}
}

func (e end) dup() *proc.Comm {
	c, err := e.World.Dup(e.Ctx)
	e.Must(err)
	return c
}

func TestHeldMessagesNeverStopShorterOnesThatFit(t *testing.T) {
	t.Parallel()
	const held, messages = 14, 30 // which leaves 512 bytes, an eighth of the grant
	twoRanks(t, func(e end) {
		for range held {
			e.send(1, payload(1, 128))
		}
		for i := range messages {
			e.send(0, payload(i, 8))
			e.Signal("sent", i)
			e.Await("received", i)
		}
	}, func(e end) {
		for i := range messages {
			e.Await("sent", i)
			e.expect(0, payload(i, 8))
			e.Signal("received", i)
		}
	}, fewBlocks...)
}

func TestSendThatFitsTheCreditPassesLongerOnesThatWait(t *testing.T) {
	t.Parallel()
	for name, messages := range map[string]int{"few": 20, "many": 200} {
		t.Run(name, func(t *testing.T) {
			twoRanks(t, func(e end) {
				var reqs []*proc.Request
				for i := range messages {
					reqs = append(reqs, e.isend(0, payload(i, 100))) // 17 leave 220 bytes
				}
				e.send(0, payload(messages, 8))
				e.Signal("sent")
				e.wait(reqs...)
			}, func(e end) {
				e.Await("sent")
				for i := range messages {
					e.expect(0, payload(i, 100))
				}
				e.expect(0, payload(messages, 8))
			}, fewBlocks...)
		})
	}
}

func TestBacklogWaitsAtItsSenderWhileOtherTrafficGoesOn(t *testing.T) {
	t.Parallel()
	const messages = 1000
	twoRanks(t, func(e end) {
		other := e.dup()
		reqs := e.flood(e.World, 0, messages)
		e.Must(proc.Send(e.Ctx, other, e.peer, 0, payload(0, 8)))
		e.dup()
		e.wait(reqs...)
		e.send(1, nil)
	}, func(e end) {
		other := e.dup()
		last := proc.Irecv[byte](e.World, proc.AnySource, 1, nil)
		e.Must(errOf(proc.Recv(e.Ctx, other, e.peer, proc.AnyTag, make([]byte, 8))))
		e.dup()
		if held := e.Job.Stats().Unexpected; held > grantedMessages {
			e.Fatalf("holds %d messages, and has granted credit for %d", held, grantedMessages)
		}
		e.drain(e.World, 0, messages)
		e.wait(last)
	}, fewBlocks...)
}

func TestEveryKindOfReceiveFindsALateTagBehindABacklog(t *testing.T) {
	t.Parallel()
	const messages = 100
	finders := []func(e end){
		func(e end) { e.Must(errOf(e.World.Probe(e.Ctx, e.peer, 1))) },
		func(e end) { e.Must(errOf(e.World.Probe(e.Ctx, proc.AnySource, 1))) },
		func(e end) {
			e.until(func() bool {
				_, found, _ := e.World.Iprobe(proc.AnySource, 1)
				return found
			})
		},
		func(end) {},
	}
	twoRanks(t, func(e end) {
		for round := range 2 * len(finders) {
			e.Await("ready", round)
			reqs := append(e.flood(e.World, 0, messages), e.isend(1, payload(round, 8)))
			e.Signal("started", round)
			e.Await("found", round) // with no further call
			e.wait(reqs...)
		}
	}, func(e end) {
		for round := range 2 * len(finders) {
			e.Signal("ready", round)
			if round%2 == 0 {
				e.Await("started", round)
			}
			finders[round/2](e)
			e.expectBy(proc.AnySource, 1, 1, payload(round, 8))
			e.drain(e.World, proc.AnyTag, messages)
			e.Signal("found", round)
		}
	}, fewBlocks...)
}

func TestBacklogsOfManyCommunicatorsArriveInOrderAndReturnTheirCredit(t *testing.T) {
	t.Parallel()
	const comms, tags, messages = 12, 3, 1500
	type message struct{ comm, tag, size int }
	random, plan := rand.New(rand.NewPCG(1, 2)), make([]message, messages)
	for i := range plan {
		plan[i] = message{random.IntN(comms), random.IntN(tags), random.IntN(140)}
	}
	// The receiver takes them in another order, except where communicator and tag are the same.
	order, next := random.Perm(messages), func(taken []bool, like message) (i int) {
		for taken[i] || plan[i].comm != like.comm || plan[i].tag != like.tag {
			i++
		}
		taken[i] = true
		return i
	}
	testjob.Run(t, 2, func(r *testjob.Rank) {
		e := with(r, 1-r.ID)
		var cs [comms]*proc.Comm
		for i := range cs {
			cs[i] = e.dup()
		}
		var reqs []*proc.Request
		for i, m := range plan {
			reqs = append(reqs, proc.Isend(cs[m.comm], e.peer, m.tag, payload(i, m.size)))
		}
		taken := make([]bool, messages)
		for _, like := range order {
			i := next(taken, plan[like])
			got, _, err := proc.RecvAlloc[byte](e.Ctx, cs[plan[i].comm], e.peer, plan[i].tag)
			e.Must(err)
			e.same(got, payload(i, plan[i].size))
		}
		e.wait(reqs...)
		e.Meet("idle")
		mine := e.credit()
		equal(r, mine.Held, 0)
		// A synchronous send costs no credit, and follows all that has been returned.
		theirs := []int64{0}
		req := proc.Issend(e.World, e.peer, 0, []int64{int64(mine.Grant - mine.Freed)})
		e.Must(errOf(proc.Recv(e.Ctx, e.World, e.peer, 0, theirs)))
		e.wait(req)
		if left := e.credit().Left; int64(left) < theirs[0] || left > mine.Grant {
			e.Fatalf("has %d of a grant of %d, and should have at least %d", left, mine.Grant, theirs[0])
		}
	}, fewBlocks...)
}

func (e end) credit() (c pt2pt.Credit) {
	e.frozen(func() { c = e.endpoint().Credit(e.peer) })
	return c
}

func TestOffersToACommunicatorThatIsThenFreedAreRefused(t *testing.T) {
	t.Parallel()
	twoRanks(t, func(e end) {
		c := e.dup()
		reqs := []*proc.Request{proc.Isend(c, e.peer, 0, payload(0, long(e.Config))), proc.Issend(c, e.peer, 0, payload(0, 8))}
		e.mark()
		for _, req := range reqs {
			err := errOf(req.Wait(e.Ctx))
			e.Fails(err, proc.ErrClosed)
			e.Must(mentions(err, "the receiver has freed"))
		}
		e.mark()
	}, func(e end) {
		c := e.dup()
		e.awaitMark()
		e.Must(c.Free())
		e.awaitMark()
	})
}

func TestTrafficOnAnotherCommunicatorDoesNotKeepASendThatFitsWaiting(t *testing.T) {
	t.Parallel()
	twoRanks(t, func(e end) {
		other := e.dup()
		for i := range 200 {
			e.isend(0, payload(i, 100))
		}
		for fits, done := e.isend(0, payload(0, 8)), false; !done; time.Sleep(moment) {
			_, done, _ = fits.Test()
			e.Must(proc.Send(e.Ctx, other, e.peer, 0, []bool{done}))
		}
	}, func(e end) {
		other := e.dup()
		for done := []bool{false}; !done[0]; {
			e.Must(errOf(proc.Recv(e.Ctx, other, e.peer, 0, done)))
		}
	}, fewBlocks...)
}

func TestTheLastOfALongLineCanBeReceivedFirst(t *testing.T) {
	t.Parallel()
	const ahead = 5000
	twoRanks(t, func(e end) {
		reqs := e.flood(e.World, 0, ahead)
		e.mark()
		e.Must(proc.WaitAll(e.Ctx, reqs...))
	}, func(e end) {
		e.awaitMark()
		e.drain(e.World, 0, ahead)
	}, fewBlocks...)
}
