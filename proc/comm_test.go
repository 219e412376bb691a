package proc_test

import (
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

func TestWorldDescribesTheJob(t *testing.T) {
	t.Parallel()
	testjob.Run(t, 4, func(r *testjob.Rank) {
		equal(r, r.World.Size(), 4)
		for peer := range r.Size {
			want := "tcp"
			switch path := r.Config.Path; {
			case peer == r.ID:
				want = "self"
			case path == testjob.Shm, path == testjob.Mixed && peer/2 == r.ID/2:
				want = "shm"
			}
			equal(r, r.World.Transport(peer), want)
			equal(r, r.World.WorldRank(peer), peer)
			r.Must(r.World.Err(peer))
		}
		r.Meet("checked")
	})
}

func TestTransfersWithNullAreEmptyAndImmediate(t *testing.T) {
	t.Parallel()
	alone(t, func(e end) {
		ctx, buf := testjob.Ended(), blank(long(e.Config))
		for _, c := range sendCalls(buf) {
			e.Must(c.do(e.Ctx, e.World, proc.Null, 3))
		}
		empty := func(status proc.Status, err error) {
			e.Must(err)
			equal(e.Rank, status, proc.Status{Source: proc.Null, Tag: proc.AnyTag})
		}
		finished := func(status proc.Status, done bool, err error) {
			equal(e.Rank, done, true)
			empty(status, err)
		}
		empty(proc.Recv(ctx, e.World, proc.Null, 3, buf))
		empty(proc.Sendrecv(ctx, e.World, proc.Null, 3, buf, proc.Null, 3, buf))
		empty(e.World.Probe(ctx, proc.Null, 3))
		finished(e.World.Iprobe(proc.Null, proc.AnyTag))
		finished(proc.Irecv(e.World, proc.Null, 3, buf).Test())
		data, status, err := proc.RecvAlloc[byte](ctx, e.World, proc.Null, 3)
		empty(status, err)
		equal(e.Rank, len(data), 0)
		e.same(buf, blank(len(buf)))
		e.nothingWaits()
	})
}
