package proc_test

import (
	"encoding/json"
	"expvar"
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/proctest"
)

func TestStatsCountMessagesAndBytesByPeerAndTransport(t *testing.T) {
	testjob.Run(t, 3, func(r *testjob.Rank) {
		// Rank a sends each size a+1 times to every rank, so no two directions count alike.
		lengths, total := append(sizes(r.Config), huge(r.Config)), 0
		for _, size := range lengths {
			total += size
		}
		r.Together(2*r.Size, func(i int) {
			e, sending := with(r, i/2), i%2 == 0
			for _, size := range lengths {
				for n := 0; sending && n <= r.ID; n++ {
					e.send(0, payload(0, size))
				}
				for n := 0; !sending && n <= e.peer; n++ {
					r.Must(errOf(proc.Recv(r.Ctx, r.World, e.peer, 0, make([]byte, size))))
				}
			}
		})
		stats, totals := r.Job.Stats(), map[string]proc.Traffic{}
		equal(r, [4]int{stats.Rank, len(stats.Peers), stats.Posted, stats.Unexpected}, [4]int{r.ID, r.Size})
		for rank, peer := range stats.Peers {
			out, in := int64(r.ID+1), int64(rank+1)
			equal(r, peer.Rank, rank)
			equal(r, peer.Transport, r.World.Transport(rank))
			equal(r, peer.Address != "", peer.Transport == "tcp")
			equal(r, peer.Traffic, proc.Traffic{
				MessagesSent: out * int64(len(lengths)), MessagesReceived: in * int64(len(lengths)),
				BytesSent: out * int64(total), BytesReceived: in * int64(total),
			})
			sum := totals[peer.Transport]
			totals[peer.Transport] = proc.Traffic{
				MessagesSent: sum.MessagesSent + peer.MessagesSent, MessagesReceived: sum.MessagesReceived + peer.MessagesReceived,
				BytesSent: sum.BytesSent + peer.BytesSent, BytesReceived: sum.BytesReceived + peer.BytesReceived,
			}
		}
		if !reflect.DeepEqual(stats.Transports, totals) {
			r.Fatalf("the totals are %v, want %v", stats.Transports, totals)
		}
		r.Meet("counted")
	})
}

func TestStatsCountWaitingReceivesAndMessages(t *testing.T) {
	oneWay(t, func(e end) {
		requests := []*proc.Request{e.isend(1, payload(0, 8)), e.isend(2, payload(0, long(e.Config)))}
		e.mark()
		e.Must(proc.WaitAll(e.Ctx, requests...))
	}, func(e end) {
		queues := func(posted, unexpected int) {
			stats := e.Job.Stats()
			equal(e.Rank, [2]int{stats.Posted, stats.Unexpected}, [2]int{posted, unexpected})
		}
		e.awaitMark()
		queues(0, 2)
		requests := []*proc.Request{e.irecv(3, nil), e.irecv(3, nil), proc.Irecv[byte](e.World, proc.AnySource, 4, nil)}
		queues(3, 2)
		e.Must(errOf(proc.Recv(e.Ctx, e.World, proc.AnySource, proc.AnyTag, make([]byte, 8))))
		queues(3, 1)
		for _, request := range requests {
			equal(e.Rank, request.Cancel(), true)
		}
		queues(0, 1)
		e.Must(errOf(proc.Recv(e.Ctx, e.World, e.peer, 2, make([]byte, long(e.Config)))))
		queues(0, 0)
	})
}

func TestStatsTellWhoHasGoneAndOutlastClose(t *testing.T) {
	testjob.Each(t, func(t *testing.T, c testjob.Config) {
		ctx, jobs := c.Start(t, 4)
		must(t, proc.Send(ctx, jobs[0].World(), 3, 0, []int64{7}))
		must(t, errOf(proc.Recv(ctx, jobs[3].World(), 0, 0, []int64{0})))
		must(t, jobs[1].Close(ctx))
		must(t, mentions(errOf(proc.Recv[byte](ctx, jobs[0].World(), 1, 0, nil)), "left"))
		jobs[2].Close(testjob.Ended())
		must(t, mentions(errOf(proc.Recv[byte](ctx, jobs[0].World(), 2, 0, nil)), "died"))
		must(t, jobs[0].Close(ctx))

		var stats proc.Stats
		must(t, json.Unmarshal([]byte(expvar.Func(func() any { return jobs[0].Stats() }).String()), &stats))
		for rank, want := range []string{"", "rank 1 left", "rank 2 died", ""} {
			if got := stats.Peers[rank].Gone; !strings.HasPrefix(got, want) || (got == "") != (want == "") {
				t.Errorf("rank %d is described as %q, want %q", rank, got, want)
			}
		}
		if got := stats.Peers[3].Traffic; got.MessagesSent != 1 || got.MessagesReceived != 0 {
			t.Errorf("the traffic with rank 3 is %+v, want one message sent", got)
		}
		must(t, jobs[0].World().Err(3))
	})
}

func TestStatsShowWaitingBacklogCreditAndWhenAPeerWasHeard(t *testing.T) {
	t.Parallel()
	twoRanks(t, func(e end) {
		equal(e.Rank, e.World.Job(), e.Job)
		peer := func() proc.PeerStats { return e.Job.Stats().Peers[e.peer] }
		whole := peer().Credit
		var sends []*proc.Request
		for len(sends) < 4 || peer().Backlog < 3 {
			sends = append(sends, e.isend(1, payload(0, short(e.Config))))
		}
		for peer().Credit > whole/2 && e.Ctx.Err() == nil { // a link that is not yet open holds them back too
			sends = append(sends, e.isend(1, payload(0, short(e.Config))))
		}
		before := time.Now()
		e.Signal("full")
		e.send(1, nil)
		e.wait(sends...)
		e.awaitMark()
		if p := peer(); p.Backlog != 0 || p.LastHeard.Before(before) || p.LastHeard.After(time.Now()) {
			e.Fatalf("after %v: %+v", before, p)
		}
		// Time counts while a call still waits.
		waited := e.Job.Stats().Waited
		e.Together(2, func(i int) {
			for i == 0 && e.Job.Stats().Waited < waited+5*time.Millisecond {
				e.Must(e.Ctx.Err())
				time.Sleep(time.Millisecond)
			}
			if i == 0 {
				e.mark()
			} else {
				e.awaitMark()
			}
		})
	}, func(e end) {
		e.Await("full")
		for buf := blank(short(e.Config)); ; {
			status, err := proc.Recv(e.Ctx, e.World, e.peer, 1, buf)
			if e.Must(err); status.Count == 0 {
				break
			}
		}
		e.mark()
		e.awaitMark()
		e.mark()
	})
}

func TestANeighbourThatIsSilentIsNotHeard(t *testing.T) {
	t.Parallel()
	ctx, jobs := testjob.Config{Path: testjob.Shm}.Start(t, 2)
	must(t, proc.Send(ctx, jobs[1].World(), 0, 0, []byte{1}))
	must(t, errOf(proc.Recv(ctx, jobs[0].World(), 1, 0, []byte{0})))
	if first, second := jobs[0].Stats().Peers[1].LastHeard, jobs[0].Stats().Peers[1].LastHeard; first.IsZero() || !second.Equal(first) {
		t.Errorf("it was last heard at %v, and then at %v", first, second)
	}
}

func TestAReconnectionAndADeathAreCountedAndLoggedAsWarnings(t *testing.T) {
	t.Parallel()
	var log journal
	cluster := proctest.NewCluster(t, 1, 1)
	cluster.Configure(0, proc.WithLogger(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))))
	jobs, ctx := cluster.Start(), deadline(t)
	for reconnections := range 2 {
		must(t, proc.Send(ctx, jobs[1].World(), 0, 0, []byte{1}))
		must(t, errOf(proc.Recv(ctx, jobs[0].World(), 1, 0, []byte{0})))
		if got := jobs[0].Stats().Peers[1].Reconnections; got != reconnections {
			t.Fatalf("%d reconnections, want %d", got, reconnections)
		}
		cluster.Reset(0, 1)
	}
	_ = jobs[1].Close(testjob.Ended()) // its error says only that the context has ended
	if _, err := proc.Recv(ctx, jobs[0].World(), 1, 0, []byte{0}); err == nil {
		t.Fatal("a dead rank has sent a message")
	}
	log.find(t, `WARN msg="a link has resumed.*(peer=1)`)
	log.find(t, `WARN msg="a peer has died".*(peer=1)`)
}
