package proc_test

import (
	"testing"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/proctest"
)

// BenchmarkUnpacedSends streams messages of 8 bytes, and waits for no Isend until all have begun.
func BenchmarkUnpacedSends(b *testing.B) {
	for _, transport := range []string{"shm", "tcp"} {
		for _, call := range []string{"Send", "Isend"} {
			b.Run(transport+"/"+call, func(b *testing.B) {
				jobs := proctest.Start(b, 2, proc.WithTransport(transport))
				ctx, w, out := b.Context(), jobs[0].World(), make([]byte, 8)
				reqs, received := make([]*proc.Request, b.N), make(chan error)
				b.ResetTimer()
				go func() {
					var err error
					for i, in := 0, make([]byte, 8); i < b.N && err == nil; i++ {
						_, err = proc.Recv(ctx, jobs[1].World(), 0, 0, in)
					}
					received <- err
				}()
				for i := range reqs {
					if call == "Isend" {
						reqs[i] = proc.Isend(w, 1, 0, out)
					} else if err := proc.Send(ctx, w, 1, 0, out); err != nil {
						b.Fatal(err)
					}
				}
				for _, err := range []error{proc.WaitAll(ctx, reqs...), <-received} {
					if err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
