package proc_test

import (
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/osc/rdma"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// A checkedRank can mark the line that its mistake should be reported at.
type checkedRank struct {
	*testjob.Rank
	marked *sync.Map
}

func (r checkedRank) here() {
	_, _, line, _ := runtime.Caller(1)
	r.marked.Store(r.ID, fmt.Sprint(`check_test.go:`, line+1))
}

// checked runs three ranks, and wants a match for each pattern in their log, and no other mistake.
// In a pattern, @N stands for the line that rank N has marked.
func checked(t *testing.T, fn func(r checkedRank), patterns ...string) {
	t.Helper()
	for _, c := range []testjob.Config{{Path: testjob.Shm}, {Path: testjob.TCP}, {Path: testjob.Mixed, Shrunk: true}} {
		var log journal
		var marked sync.Map
		logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelError}))
		ctx, jobs := c.Start(t, 3, proc.WithCheck(true), proc.WithLogger(logger))
		closed := make([]error, len(jobs))
		testjob.Drive(ctx, t, c, jobs, func(r *testjob.Rank) {
			fn(checkedRank{r, &marked})
			closed[r.ID] = r.Job.Close(ctx)
		})
		text := string(log.bytes())
		var wanted []*regexp.Regexp
		for _, pattern := range patterns {
			for rank, line := range marked.Range {
				pattern = strings.ReplaceAll(pattern, fmt.Sprint("@", rank), line.(string))
			}
			if wanted = append(wanted, regexp.MustCompile(pattern)); !wanted[len(wanted)-1].MatchString(text) {
				t.Errorf("%v: the log lacks %s:\n%s", c, pattern, text)
			}
		}
		for line := range strings.Lines(text) {
			if !slices.ContainsFunc(wanted, func(re *regexp.Regexp) bool { return re.MatchString(line) }) {
				t.Errorf("%v: the log has %s", c, line)
			}
		}
		if err := errors.Join(closed...); (err != nil) != (len(patterns) > 0) {
			t.Errorf("%v: closing gives %v", c, err)
		}
	}
}

func TestCheckingFindsNothingInAProgramThatIsRight(t *testing.T) {
	t.Parallel()
	checked(t, func(r checkedRank) {
		next, previous := (r.ID+1)%r.Size, (r.ID+r.Size-1)%r.Size
		r.Together(3, func(tag int) {
			for i := range 200 {
				size := sizes(r.Config)[i%4]
				out, in := payload(i, size), blank(size)
				reqs := []*proc.Request{proc.Irecv(r.World, previous, tag, in), proc.Isend(r.World, next, tag, out), proc.Isend(r.World, proc.Null, tag, out)}
				switch i % 3 {
				case 0:
					r.Must(proc.WaitAll(r.Ctx, reqs...))
				case 1:
					<-reqs[0].Done()
					<-reqs[1].Done()
				default:
					for at, _, _ := proc.WaitAny(r.Ctx, reqs...); at != proc.Undefined; at, _, _ = proc.WaitAny(r.Ctx, reqs...) {
						reqs[at] = nil
					}
				}
				clear(out)
				clear(in)
			}
		})
		grid := make([]int64, 4)
		column, err := proc.Strided(2, 1, 2)
		r.Must(err)
		sent, received := proc.IsendLayout(r.World, r.ID, 0, grid, column), proc.IrecvLayout(r.World, r.ID, 0, grid[1:], column)
		r.Must(proc.WaitAll(r.Ctx, sent, received, coll.Iallreduce(r.World, grid[:0], grid[:0], proc.Sum)))
		r.Must(errOf(coll.Iallreduce(r.World, grid, grid, proc.Sum).Wait(r.Ctx)))
		equal(r.Rank, proc.Irecv(r.World, next, 99, grid).Cancel(), true)

		w, err := osc.Allocate[int64](r.Ctx, r.World, 4)
		r.Must(errors.Join(err, w.LockAll(r.Ctx), w.Put(next, 0, grid), w.Flush(r.Ctx, next)))
		grid[0]++
		w.Rput(next, 0, grid)
		r.Must(w.UnlockAll(r.Ctx))
		grid[0]++
		r.Must(w.Free(r.Ctx))

		revoked, err := r.World.Dup(r.Ctx)
		r.Must(errors.Join(err, proc.Send(r.Ctx, revoked, next, 0, grid[:1]), coll.Barrier(r.Ctx, r.World), revoked.Revoke()))
		r.Must(errOf(revoked.Agree(r.Ctx, true)))
		r.Must(coll.Bcast(r.Ctx, r.World, 0, grid)) // whose root leaves first
	})
}

func TestCheckingFindsABufferThatChangesInFlight(t *testing.T) {
	t.Parallel()
	const changed = "a buffer changed while in flight: that of "
	checked(t, func(r checkedRank) {
		buf := []int32{1}
		switch r.ID {
		case 0: // although the send is over by then
			r.here()
			req := proc.Isend(r.World, 1, 0, buf)
			buf[0]++
			r.Must(errOf(req.Wait(r.Ctx)))
			r.Await("changed")
			r.Must(proc.Send(r.Ctx, r.World, 2, 0, buf))
		case 1:
			r.Must(errOf(proc.Recv(r.Ctx, r.World, 0, 0, buf)))
		case 2: // although the message then covers the change
			r.here()
			req := proc.Irecv(r.World, 0, 0, buf)
			buf[0] = 7
			r.Signal("changed")
			r.Must(proc.WaitAll(r.Ctx, req))
		}
	}, changed+`Isend at @0" rank=0`, changed+`Irecv at @2" rank=2`)

	checked(t, func(r checkedRank) {
		in, out := []int32{1}, []int32{0}
		r.here()
		req := coll.Iallreduce(r.World, in, out, proc.Sum)
		r.Must(coll.Barrier(r.Ctx, r.World))
		for strings.Contains(r.Job.Report(), "under way Iallreduce") { // so that the change is no data race
			runtime.Gosched()
		}
		switch r.ID {
		case 1:
			in[0]++
		case 2:
			out[0]++
		}
		r.Must(proc.WaitAll(r.Ctx, req))
	}, changed+`Iallreduce at @1" rank=1`, changed+`Iallreduce at @2" rank=2`)

	checked(t, func(r checkedRank) {
		buf := []int32{1}
		w, err := osc.Allocate[int32](r.Ctx, r.World, 1)
		r.Must(errors.Join(err, w.Fence(r.Ctx)))
		if r.ID == 1 {
			r.here()
			r.Must(w.Put(0, 0, buf))
			buf[0]++
		}
		r.Must(errors.Join(w.Fence(r.Ctx), w.Free(r.Ctx)))
	}, changed+`Window.Put at @1" rank=1`)
}

func TestCheckingFindsARequestThatIsNeverWaitedFor(t *testing.T) {
	t.Parallel()
	checked(t, func(r checkedRank) {
		buf := []byte{1}
		d, err := rdma.Open(r.Ctx, r.World)
		r.Must(err)
		region, _, err := rdma.Alloc[byte](d, 1, rdma.Write)
		r.Must(err)
		rdma.Put(d, region.Key(), 0, buf) // Close completes it
		r.Must(d.Close(r.Ctx))
		for range 3 {
			switch r.ID {
			case 0:
				r.here()
				proc.Isend(r.World, 1, 0, buf)
			case 1:
				r.Must(errOf(proc.Recv(r.Ctx, r.World, 0, 0, buf)))
			case 2:
				r.here()
				proc.Irecv(r.World, 0, 0, buf)
			}
		}
	}, `a request was never waited for: that of Isend at @0" rank=0`, `a request was never waited for: that of Irecv at @2" rank=2`)
}

func TestCheckingFindsAMessageThatIsNeverReceivedWhicheverRankLeavesFirst(t *testing.T) {
	t.Parallel()
	const never = "a message was never received: rank 0 sent 3 bytes at @0 to rank 2 with tag 5"
	checked(t, func(r checkedRank) {
		if r.ID == 0 {
			r.here()
			r.Must(proc.Send(r.Ctx, r.World, 2, 5, []byte("abc")))
			r.Must(r.Job.Close(r.Ctx))
			r.Signal("left")
		}
		r.Await("left")
	}, never)

	for range 10 { // The receiver leaves as the message is sent. That fails if it is too late.
		var sendErr error
		var log journal
		c := testjob.Config{Path: testjob.TCP}
		ctx, jobs := c.Start(t, 3, proc.WithCheck(true), proc.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
		testjob.Drive(ctx, t, c, jobs, func(r *testjob.Rank) {
			if r.ID == 0 {
				sendErr = proc.Send(ctx, r.World, 2, 5, []byte("abc"))
			}
			_ = r.Job.Close(ctx) // the log says more
		})
		if text := string(log.bytes()); (sendErr == nil) != (strings.Count(text, "never received: rank 0 sent 3 bytes at check_test.go") == 1) {
			t.Fatalf("the send gives %v, and the log has:\n%s", sendErr, text)
		}
	}

	checked(t, func(r checkedRank) {
		c, err := r.World.Dup(r.Ctx)
		r.Must(err)
		if r.ID == 0 {
			r.here()
			r.Must(proc.Send(r.Ctx, c, 2, 5, []byte("abc")))
		}
		r.Must(errors.Join(c.Free(), coll.Barrier(r.Ctx, r.World)))
	}, never+" on communicator [0-9a-f]{6}")
}

func TestCheckingFindsCollectivesThatDisagreeAlthoughNobodyWaits(t *testing.T) {
	t.Parallel()
	checked(t, func(r checkedRank) {
		r.here()
		r.Must(coll.Bcast(r.Ctx, r.World, r.ID, []int32{1}))
		r.Meet("called")
	}, `they differ in the root: as collective 1 on the world, rank . calls Bcast \(root ., .*\) at @0, and rank . calls Bcast \(root ., .*\) at @1`)

	checked(t, func(r checkedRank) {
		// A communicator that has failed excuses its own calls, long after, and no others.
		failed, err := r.World.Dup(r.Ctx)
		r.Must(err)
		if r.ID == 0 {
			lone := coll.Ibcast(failed, 0, []int32{1})
			r.Must(failed.Revoke())
			_, _ = lone.Wait(r.Ctx) // it may have ended first
		}
		r.Must(errors.Join(errOf(failed.Agree(r.Ctx, true)), failed.Free()))
		for range 20 {
			c, err := r.World.Dup(r.Ctx)
			r.Must(errors.Join(err, c.Free()))
		}
		if r.ID != 1 {
			r.here()
			r.Must(coll.Bcast(r.Ctx, r.World, 0, []int32{1}))
		}
		r.Meet("called")
	}, `a collective was skipped: rank 1 never reached collective 22 on the world, as which rank [02] calls Bcast .* at @0`)
}
