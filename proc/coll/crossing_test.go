package coll_test

import (
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

func TestThePayloadReachesAHostOnceAndNotOnceARank(t *testing.T) {
	const count, payload = 8 << 10, 8 * (8 << 10)
	testjob.Config{Path: testjob.Mixed}.Run(t, 8, func(r *testjob.Rank) {
		send, recv := make([]int64, count), make([]int64, count)
		for _, c := range []struct {
			name      string
			crossings int64
			run       func() error
		}{
			{"Bcast", 1, func() error { return coll.Bcast(r.Ctx, r.World, 2, recv) }},
			{"Reduce", 1, func() error { return coll.Reduce(r.Ctx, r.World, 5, send, recv, proc.Sum) }},
			{"Allreduce", 2, func() error { return coll.Allreduce(r.Ctx, r.World, send, recv, proc.Sum) }},
		} {
			sent := []int64{-r.Job.Stats().Transports["tcp"].BytesSent}
			r.Must(c.run())
			sent[0] += r.Job.Stats().Transports["tcp"].BytesSent
			r.Must(coll.Allreduce(r.Ctx, r.World, sent, sent, proc.Sum))
			if sent[0]/payload != c.crossings {
				r.Fatalf("%s sent %d bytes over TCP for a payload of %d", c.name, sent[0], payload)
			}
		}
	})
}
