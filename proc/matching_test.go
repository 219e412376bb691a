package proc_test

import (
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

func TestReceivePicksByTag(t *testing.T) {
	t.Parallel()
	tags := []int{0, 1, 1 << 8, 1 << 16, 1 << 24, proc.MaxTag}
	oneWay(t, func(e end) {
		var reqs []*proc.Request
		for i, tag := range tags {
			reqs = append(reqs, e.isend(tag, payload(i, sizes(e.Config)[i%4])))
		}
		e.wait(reqs...)
	}, func(e end) {
		for i := len(tags) - 1; i >= 0; i-- {
			e.expect(tags[i], payload(i, sizes(e.Config)[i%4]))
		}
	})
}

func TestReceivePicksBySource(t *testing.T) {
	t.Parallel()
	testjob.Run(t, 4, func(r *testjob.Rank) {
		root := with(r, 0)
		req := root.isend(1, payload(r.ID, 40))
		root.mark()
		if r.ID == 0 {
			for src := range r.Size {
				with(r, src).awaitMark()
			}
			for _, src := range []int{2, 0, 3, 1} {
				with(r, src).expect(1, payload(src, 40))
			}
		}
		root.wait(req)
	})
}

func TestMatchingIgnoresSizeAndType(t *testing.T) {
	t.Parallel()
	oneWay(t, func(e end) {
		e.wait(e.isend(1, payload(0, 100)), proc.Isend(e.World, e.peer, 1, []float32{1}),
			proc.Isend(e.World, e.peer, 1, []int32{7}), e.isend(markTag, nil))
	}, func(e end) {
		// Only the third message suits this buffer, yet they match in order.
		e.awaitMark()
		buf := make([]int32, 1)
		e.Fails(errOf(proc.Recv(e.Ctx, e.World, e.peer, 1, buf)), proc.ErrTruncated)
		e.Fails(errOf(proc.Recv(e.Ctx, e.World, e.peer, 1, buf)), proc.ErrType)
		e.Must(errOf(proc.Recv(e.Ctx, e.World, e.peer, 1, buf)))
		equal(e.Rank, buf[0], 7)
	})
}

func TestMessagesMatchInTheOrderStarted(t *testing.T) {
	t.Parallel()
	const messages = 24
	data := func(e end, i int) []byte { return payload(i, sizes(e.Config)[(messages-i)%4]) }
	sendAll := func(e end) (reqs []*proc.Request) {
		for i := range messages {
			if i%3 == 0 {
				reqs = append(reqs, proc.Issend(e.World, e.peer, i%2, data(e, i)))
			} else {
				reqs = append(reqs, e.isend(i%2, data(e, i)))
			}
		}
		return reqs
	}
	oneWay(t, func(e end) {
		reqs := sendAll(e)
		e.mark()
		e.wait(reqs...)

		e.Await("posted")
		e.wait(sendAll(e)...)
	}, func(e end) {
		e.awaitMark()
		for i := range messages {
			e.expectBy(e.peer, proc.AnyTag, i%2, data(e, i))
		}

		var bufs [messages][]byte
		var reqs [messages]*proc.Request
		for i := range messages {
			bufs[i] = make([]byte, long(e.Config))
			reqs[i] = e.irecv(proc.AnyTag, bufs[i])
		}
		e.Signal("posted")
		for i := range messages {
			e.finish(reqs[i], bufs[i], i%2, data(e, i))
		}
	})
}

func TestArrivingMessageTakesTheEarliestReceive(t *testing.T) {
	t.Parallel()
	// Each form of receive gets a turn at being the earliest.
	const forms = 4
	oneWay(t, func(e end) {
		e.Await("posted")
		for i := range forms * forms {
			e.send(5, payload(i, 16))
		}
	}, func(e end) {
		otherTag := e.irecv(6, nil)
		var bufs [][]byte
		var reqs []*proc.Request
		for i := range forms * forms {
			form := (i + i/forms) % forms
			src, tag := []int{e.peer, proc.AnySource}[form%2], []int{5, proc.AnyTag}[form/2]
			bufs = append(bufs, make([]byte, 16))
			reqs = append(reqs, proc.Irecv(e.World, src, tag, bufs[i]))
		}
		equal(e.Rank, otherTag.Cancel(), true)
		e.Signal("posted")
		for i, req := range reqs {
			e.finish(req, bufs[i], 5, payload(i, 16))
		}
	})
}

func TestAnySourceTakesTheEarliestMessage(t *testing.T) {
	t.Parallel()
	arrivals := []int{2, 0, 3, 1, 0, 2}
	testjob.Run(t, 4, func(r *testjob.Rank) {
		var reqs []*proc.Request
		for turn, src := range arrivals {
			if r.ID == 0 {
				r.Signal("turn", turn)
			}
			if r.ID == src {
				r.Await("turn", turn)
				reqs = append(reqs, with(r, 0).isend(turn, payload(turn, sizes(r.Config)[turn%4])))
			}
			if r.ID == 0 {
				r.Must(errOf(r.World.Probe(r.Ctx, src, turn)))
			}
		}
		if r.ID == 0 {
			for turn, src := range arrivals {
				with(r, src).expectBy(proc.AnySource, proc.AnyTag, turn, payload(turn, sizes(r.Config)[turn%4]))
			}
		}
		r.Must(proc.WaitAll(r.Ctx, reqs...))
	})
}

func TestWildcardsNeverMatchInternalTraffic(t *testing.T) {
	t.Parallel()
	twoRanks(t, func(e end) {
		// These sends bring back acknowledgements, grants and credit.
		wild := proc.Irecv(e.World, proc.AnySource, proc.AnyTag, make([]byte, 64))
		for i := range 40 {
			e.Must(proc.Ssend(e.Ctx, e.World, e.peer, 0, payload(i, sizes(e.Config)[i%4])))
			e.send(0, payload(i, short(e.Config)))
		}
		e.pending(wild)
		equal(e.Rank, wild.Cancel(), true)
		e.nothingWaits()
		e.Signal("checked")
	}, func(e end) {
		for i := range 40 {
			e.expect(0, payload(i, sizes(e.Config)[i%4]))
			e.expect(0, payload(i, short(e.Config)))
		}
		e.Await("checked")
	})
}

func TestJobsInOneProcessDoNotMix(t *testing.T) {
	t.Parallel()
	testjob.Each(t, func(t *testing.T, c testjob.Config) {
		ctx, first := c.Start(t, 2)
		_, second := c.Start(t, 2)
		toFirst := proc.Isend(first[0].World(), 1, 0, []int{1})
		toSecond := proc.Isend(second[0].World(), 1, 0, []int{2})
		got := make([]int, 2)
		must(t, errOf(proc.Recv(ctx, second[1].World(), proc.AnySource, proc.AnyTag, got[1:])))
		must(t, errOf(proc.Recv(ctx, first[1].World(), proc.AnySource, proc.AnyTag, got[:1])))
		must(t, proc.WaitAll(ctx, toFirst, toSecond))
		if got[0] != 1 || got[1] != 2 {
			t.Errorf("the jobs received %v, want [1 2]", got)
		}
	})
}
