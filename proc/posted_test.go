package proc_test

import (
	"context"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

// A posted receive waits in its source's queue, in that of the wildcards, or in the index
// of either. These tests check that nobody can tell which.

// inPair runs a sender and a receiver over both transports.
func inPair(t *testing.T, sender, receiver func(end)) {
	t.Helper()
	bothTransports(t, func(t *testing.T, c testjob.Config) { c.Run(t, 2, roles(sender, receiver)) })
}

// sendWhenAsked sends a numbered message of 8 bytes for each tag, once the peer calls ask.
func (e end) sendWhenAsked(tags ...int) {
	e.awaitMark()
	for i, tag := range tags {
		e.send(tag, payload(i, 8))
	}
}

// ask has the peer go on from [end.sendWhenAsked], and receives nothing itself.
func (e end) ask() { e.mark() }

// A row is receives of 8 bytes, in the order started.
type row struct {
	end
	reqs []*proc.Request
	bufs [][]byte
}

func (e end) row(tags ...int) *row {
	r := &row{end: e}
	for _, tag := range tags {
		r.add(e.peer, tag)
	}
	return r
}

func (r *row) add(src, tag int) {
	buf := blank(8)
	r.reqs, r.bufs = append(r.reqs, proc.Irecv(r.World, src, tag, buf)), append(r.bufs, buf)
}

// gets waits for receive i, and checks that it has the message of the given tag and number.
func (r *row) gets(i, tag, number int) { r.finish(r.reqs[i], r.bufs[i], tag, payload(number, 8)) }

func TestIrecvKeepsItsPlaceAmongWildcardAndLaterBlockingReceives(t *testing.T) {
	// The digits of a round, in base 3, choose three receives. Half the rounds wait in Recv first.
	const mixes = 27
	inPair(t, func(e end) {
		for round := range 2 * mixes {
			e.sendWhenAsked(5, 5, 5, 5)
			e.Signal("sent", round)
		}
	}, func(e end) {
		for round := range 2 * mixes {
			r := e.row()
			for _, digit := range []int{round % 3, round / 3 % 3, round / 9 % 3} {
				r.add([]int{e.peer, proc.AnySource, e.peer}[digit], []int{5, 5, proc.AnyTag}[digit])
			}
			e.ask()
			e.Await("sent", round)
			if round < mixes {
				e.expect(5, payload(3, 8))
			}
			for i := range slices.Backward(r.reqs) {
				r.gets(i, 5, i)
			}
			if round >= mixes {
				e.expect(5, payload(3, 8))
			}
		}
	})
}

func TestIrecvFollowsAnEarlierBlockingReceive(t *testing.T) {
	inPair(t, func(e end) { e.sendWhenAsked(5, 5) }, func(e end) {
		e.Together(2, func(i int) {
			if i == 0 {
				e.expect(5, payload(0, 8))
				return
			}
			for e.Job.Stats().Posted == 0 {
				e.Must(e.Ctx.Err())
				runtime.Gosched()
			}
			r := e.row(5)
			e.ask()
			r.gets(0, 5, 1)
		})
	})
}

func TestPostedReceivesTakeTagsInAnyOrderAndLeaveTheRestToProbes(t *testing.T) {
	inPair(t, func(e end) { e.sendWhenAsked(1, 3, 9, 2, 1, 2) }, func(e end) {
		r := e.row(1, 2, 3, 2, 1)
		e.ask()
		status, err := e.World.Probe(e.Ctx, e.peer, proc.AnyTag)
		e.Must(err)
		equal(e.Rank, status.Tag, 9)
		r.gets(0, 1, 0)
		r.gets(1, 2, 3)
		r.gets(2, 3, 1)
		r.gets(3, 2, 5)
		r.gets(4, 1, 4)
		e.expect(9, payload(2, 8))
	})
}

func TestManyReceivesMatchedOutOfOrderStillGoEarliestFirst(t *testing.T) {
	// Each wave adds to the receives that earlier ones have left, so a message may fit
	// some in an index and others behind it.
	const waves, perWave, tags = 12, 40, 24
	bothTransports(t, func(t *testing.T, c testjob.Config) {
		c.Run(t, 2, func(rank *testjob.Rank) {
			e, random := with(rank, 1-rank.ID), rand.New(rand.NewPCG(1, 2)) // both ranks draw alike
			r := e.row()
			var asked, open []int // the tag of each receive, and those that are unmatched
			for range waves {
				for range perWave {
					src, tag := []int{e.peer, proc.AnySource}[random.IntN(2)], random.IntN(tags)
					if random.IntN(10) == 0 {
						tag = proc.AnyTag
					}
					open, asked = append(open, len(asked)), append(asked, tag)
					if e.ID == 1 {
						r.add(src, tag)
					}
				}
				var sent, takers []int
				for range perWave - 4 {
					tag := max(asked[open[random.IntN(len(open))]], 0)
					first := slices.IndexFunc(open, func(i int) bool { return asked[i] == tag || asked[i] == proc.AnyTag })
					sent, takers = append(sent, tag), append(takers, open[first])
					open = slices.Delete(open, first, first+1)
				}
				if e.ID == 0 {
					e.sendWhenAsked(sent...)
					continue
				}
				e.ask()
				for number, i := range takers {
					r.gets(i, sent[number], number)
				}
			}
		})
	})
}

func TestThousandsOfPostedReceivesMatchInOrder(t *testing.T) {
	tags := slices.Repeat([]int{5}, 2500)
	inPair(t, func(e end) { e.sendWhenAsked(tags...) }, func(e end) {
		r := e.row(tags...)
		e.ask()
		for i := range slices.Backward(tags) {
			r.gets(i, 5, i)
		}
	})
}

func TestCancelInTheMiddleOfTheQueuePassesItsMessageOn(t *testing.T) {
	inPair(t, func(e end) { e.sendWhenAsked(5, 5, 5) }, func(e end) {
		r := e.row(5, 5, 5)
		equal(e.Rank, r.reqs[1].Cancel(), true)
		r.add(e.peer, 5)
		e.ask()
		r.gets(3, 5, 2)
		r.gets(2, 5, 1)
		r.gets(0, 5, 0)
		e.Fails(errOf(r.reqs[1].Wait(e.Ctx)), proc.ErrCanceled)
		e.same(r.bufs[1], blank(8))
	})
}

func TestWaitThatGivesUpInTheMiddleOfTheQueueKeepsItsPlace(t *testing.T) {
	inPair(t, func(e end) { e.sendWhenAsked(5, 5, 5, 5) }, func(e end) {
		r := e.row(5, 5, 5)
		err := errOf(r.reqs[1].Wait(testjob.Ended()))
		e.Fails(err, context.Canceled)
		e.Must(mentions(err, "Irecv from rank 0 with tag 5"))
		r.add(e.peer, 5)
		e.ask()
		for i := range slices.Backward(r.reqs) {
			r.gets(i, 5, i)
		}
	})
}

func TestDoneAndWaitAnyHearOfAPostedReceive(t *testing.T) {
	const rounds = 3 // later ones reuse what earlier ones needed for waiting
	inPair(t, func(e end) {
		for range rounds {
			e.sendWhenAsked(5, 5)
			e.sendWhenAsked(5)
		}
	}, func(e end) {
		for range rounds {
			r := e.row(5, 5, 5)
			done := r.reqs[1].Done()
			e.ask()
			select {
			case <-done:
			case <-e.Ctx.Done():
				e.Fatalf("Done was never closed")
			}
			r.gets(0, 5, 0)
			r.gets(1, 5, 1)
			e.ask()
			i, _, err := proc.WaitAny(e.Ctx, nil, r.reqs[2])
			e.Must(err)
			equal(e.Rank, i, 1)
			r.gets(2, 5, 0)
		}
	})
}

func TestPostedReceivesFailWhenTheirSourceDiesOrTheirJobCloses(t *testing.T) {
	inPair(t, func(e end) {
		e.awaitMark()
		r := e.row(5, 5)
		e.die()
		e.Fails(errOf(r.reqs[1].Wait(e.Ctx)), proc.ErrClosed)
	}, func(e end) {
		r := e.row(5, 5)
		e.ask()
		e.died(errOf(r.reqs[1].Wait(e.Ctx)))
		e.died(errOf(r.reqs[0].Wait(e.Ctx)))
	})
}

func TestStatusIsExactOnBothSidesOf64KiB(t *testing.T) {
	sizes := []int{65535, 65536, 65537}
	inPair(t, func(e end) {
		for _, size := range sizes {
			e.awaitMark()
			e.send(5, payload(size, size))
			e.Signal("sent", size)
			e.awaitMark()
			early := e.isend(6, payload(size, size))
			e.mark()
			e.wait(early)
		}
	}, func(e end) {
		for _, size := range sizes {
			buf := blank(70000)
			req := e.irecv(5, buf)
			e.mark()
			e.Await("sent", size)
			e.finish(req, buf, 5, payload(size, size))

			e.mark()
			e.awaitMark() // so this message comes before its receive
			buf = blank(70000)
			e.finish(e.irecv(6, buf), buf, 6, payload(size, size))
		}
	})
}
