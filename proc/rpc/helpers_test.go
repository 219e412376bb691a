package rpc_test

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/rpc"
)

type handlers = map[string]rpc.Handler

var silent = proc.WithLogger(slog.New(slog.DiscardHandler))

func echo(_ context.Context, _ int, request []byte) ([]byte, error) { return request, nil }

func open(r *testjob.Rank, h handlers, opts ...rpc.Option) *rpc.Endpoint {
	e, err := rpc.Open(r.Ctx, r.World, h, opts...)
	r.Must(err)
	return e
}

func errorOf[T any](_ T, err error) error { return err }

func pattern(seed, size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(b)
	return b
}

// A gauge counts what is under way, and keeps the most that was.
type gauge struct{ now, peak atomic.Int64 }

func (g *gauge) enter() (leave func()) {
	n := g.now.Add(1)
	for peak := g.peak.Load(); n > peak && !g.peak.CompareAndSwap(peak, n); {
		peak = g.peak.Load()
	}
	return func() { g.now.Add(-1) }
}
