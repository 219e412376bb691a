package proc_test

import (
	"context"
	"testing"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
	"github.com/weft/weft/proc/proctest"
)

// BenchmarkProfiling times the software in a call, without a profile and with one. One goroutine
// drives both ranks, so no call waits.
func BenchmarkProfiling(b *testing.B) {
	ctx, buf := context.Background(), make([]int64, 1)
	for _, pattern := range []struct {
		name  string
		calls int
		round func(a, b *proc.Comm) error
	}{
		{"Send,Recv", 2, func(a, b *proc.Comm) error {
			_ = proc.Send(ctx, a, 1, 0, buf) // or else the receive fails
			return errOf(proc.Recv(ctx, b, 0, 0, buf))
		}},
		{"Irecv,Isend,WaitAll", 4, func(a, b *proc.Comm) error {
			received := proc.Irecv(b, 0, 0, buf)
			_ = proc.WaitAll(ctx, proc.Isend(a, 1, 0, buf)) // likewise
			return proc.WaitAll(ctx, received)
		}},
		{"Bcast", 2, func(a, b *proc.Comm) error {
			_ = coll.Bcast(ctx, a, 0, buf) // likewise
			return coll.Bcast(ctx, b, 0, buf)
		}},
	} {
		for _, state := range []string{"off", "on"} {
			b.Run(pattern.name+"/"+state, func(b *testing.B) {
				var opts []proc.Option
				if state == "on" {
					opts = append(opts, proc.WithProfile(b.TempDir()))
				}
				jobs := proctest.Start(b, 2, opts...)
				for b.Loop() {
					if err := pattern.round(jobs[0].World(), jobs[1].World()); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*pattern.calls), "ns/call")
			})
		}
	}
}
