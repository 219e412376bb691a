package proc_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/weft/weft/proc"
)

func TestProbeReportsTheNextMessageAndConsumesNothing(t *testing.T) {
	t.Parallel()
	oneWay(t, func(e end) {
		var reqs []*proc.Request
		for tag, size := range sizes(e.Config) {
			reqs = append(reqs, e.isend(tag, payload(tag, size)))
		}
		e.mark()
		e.wait(reqs...)
		e.Await("checked")
	}, func(e end) {
		e.awaitMark()
		for tag, size := range sizes(e.Config) {
			want := proc.Status{Source: e.peer, Tag: tag, Bytes: int64(size)}
			for _, p := range []pattern{{e.peer, tag}, {proc.AnySource, tag}, {e.peer, proc.AnyTag}, {proc.AnySource, proc.AnyTag}} {
				status, err := e.World.Probe(e.Ctx, p.src, p.tag)
				e.Must(err)
				equal(e.Rank, status, want)
			}
			e.expect(tag, payload(tag, size))
		}
		e.nothingWaits()
		e.Signal("checked")
	})
}

func TestEveryProbeWakesOnALaterArrival(t *testing.T) {
	t.Parallel()
	oneWay(t, func(e end) {
		e.Await("probing")
		time.Sleep(moment)
		e.wait(e.isend(1, nil), e.isend(2, payload(0, long(e.Config))))
	}, func(e end) {
		e.Signal("probing")
		e.Together(4, func(i int) {
			status, err := e.World.Probe(e.Ctx, []int{e.peer, proc.AnySource}[i%2], 2)
			e.Must(err)
			equal(e.Rank, status, proc.Status{Source: e.peer, Tag: 2, Bytes: int64(long(e.Config))})
		})
		e.expect(1, nil)
		e.expect(2, payload(0, long(e.Config)))
	})
}

func TestProbeDoesNotSeeAMessageThatAReceiveTook(t *testing.T) {
	t.Parallel()
	oneWay(t, func(e end) {
		e.Await("posted")
		time.Sleep(moment)
		e.send(1, payload(1, long(e.Config)))
		e.send(1, payload(2, 8))
	}, func(e end) {
		buf := make([]byte, long(e.Config))
		req := e.irecv(1, buf)
		e.Signal("posted")
		status, err := e.World.Probe(e.Ctx, e.peer, 1)
		e.Must(err)
		equal(e.Rank, status.Bytes, 8)
		e.finish(req, buf, 1, payload(1, len(buf)))
		e.expect(1, payload(2, 8))
	})
}

func TestLoopOfIprobeAloneFindsAMessage(t *testing.T) {
	t.Parallel()
	oneWay(t, func(e end) {
		e.Await("probing")
		for tag, size := range sizes(e.Config) {
			e.Must(proc.Ssend(e.Ctx, e.World, e.peer, tag, payload(tag, size)))
		}
	}, func(e end) {
		e.Signal("probing")
		for tag, size := range sizes(e.Config) {
			for found := false; !found; {
				var err error
				_, found, err = e.World.Iprobe(proc.AnySource, tag)
				e.Must(err)
				e.Must(e.Ctx.Err())
			}
			e.expect(tag, payload(tag, size))
		}
	})
}

func TestRacingRecvAllocsGetDistinctWholeMessages(t *testing.T) {
	t.Parallel()
	const receivers, each = 4, 12
	data := func(e end, tag int) []byte { return payload(tag, sizes(e.Config)[tag%4]+tag/4) }
	oneWay(t, func(e end) {
		for tag := range receivers * each {
			e.send(tag, data(e, tag))
		}
	}, func(e end) {
		var results [receivers * each]atomic.Pointer[[]byte]
		e.Together(receivers, func(int) {
			for range each {
				got, status, err := proc.RecvAlloc[byte](e.Ctx, e.World, proc.AnySource, proc.AnyTag)
				e.Must(err)
				equal(e.Rank, status.Count, len(got))
				equal(e.Rank, results[status.Tag].Swap(&got), nil)
				// The caller owns the spare capacity too.
				clear(got[len(got):cap(got)])
			}
		})
		// By now a result that lay in a receive block would be overwritten.
		for tag := range results {
			e.same(*results[tag].Load(), data(e, tag))
		}
	})
}

func TestRecvAllocSizesItsResultInElements(t *testing.T) {
	t.Parallel()
	alone(t, func(e end) {
		req := proc.Isend(e.World, 0, 7, []float64{1, 2, 3})
		got, status, err := proc.RecvAlloc[float64](e.Ctx, e.World, 0, 7)
		e.Must(err)
		equal(e.Rank, status, proc.Status{Tag: 7, Count: 3, Bytes: 24})
		equal(e.Rank, len(got), 3)
		equal(e.Rank, [3]float64(got), [3]float64{1, 2, 3})
		e.wait(req)
	})
}
