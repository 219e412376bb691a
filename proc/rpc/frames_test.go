package rpc_test

import (
	"context"
	"errors"
	"testing"

	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/service"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/proc"
)

// The fuzzer speaks as rank 1, while rank 0 has a call to it pending. Each frame is six bytes: its
// kind, flags, code, ID, whether its method exists, and what its body is.
func FuzzFramesEndAtMostTheirOwnLink(f *testing.F) {
	const request, response, cancel, data = 0, 1, 2, 3
	for _, script := range [][]byte{
		{request, 0, 0, 9, 1, 0, cancel, 0, 1, 9, 0, 0, request, 0, 3, 8, 0, 0},
		{request, 0, 0, 9, 1, 0, request, 0, 0, 9, 1, 0},
		{request, 1, 0, 9, 1, 1, data, 0, 0, 7, 0, 1, data, 0, 0, 7, 0, 1, data, 0, 0, 7, 0, 1},
		{request, 1, 0, 9, 1, 1, request, 1, 0, 8, 1, 1},
		{request, 1, 0, 9, 1, 1, cancel, 0, 0, 9, 0, 0, data, 0, 0, 7, 0, 1},
		{request, 1, 0, 9, 1, 2},
		{request, 0, 255, 9, 1, 0},
		{response, 0, 2, 1, 0, 1, response, 0, 0, 1, 0, 0},
		{response, 1, 0, 1, 0, 1, response, 1, 0, 1, 0, 1},
		{response, 0, 99, 1, 0, 0},
	} {
		f.Add(script)
	}
	kinds := []transport.Kind{engine.KindRequest, engine.KindResponse, engine.KindCancel, transport.Data}
	bodies := []string{"", "\x07\x00\x00\x00\x10\x00\x00\x00", "\x07\x00\x00\x00\xff\xff\xff\xff", "short"}
	const hashOfNoName = 14695981039346656037
	f.Fuzz(func(t *testing.T, script []byte) {
		testjob.Config{Path: testjob.Shm}.Run(t, 2, func(r *testjob.Rank) {
			began := make(chan struct{}, 1)
			e := open(r, handlers{"echo": echo, "": func(ctx context.Context, _ int, _ []byte) ([]byte, error) {
				select {
				case began <- struct{}{}:
				default:
				}
				<-ctx.Done()
				return nil, nil
			}})
			switch r.ID {
			case 0:
				_, _ = e.Call(r.Ctx, 1, "", nil) // its result is the fuzzer's
				if _, gone := errors.AsType[*proc.PeerError](errorOf(proc.Recv(r.Ctx, r.World, 1, 0, []byte{}))); !gone {
					r.Fatalf("rank 1 has not gone")
				}
				r.Must(errorOf(e.Call(r.Ctx, 0, "echo", nil)))
			case 1:
				<-began
				scope, own := (*service.Endpoint)(e).Comm().Context(), (*pt2pt.Comm)(r.World).Endpoint().Engine
				own.Lock()
				for b := script; len(b) >= 6; b = b[6:] {
					h := engine.Header{Kind: kinds[b[0]%4], Flags: b[1], Code: uint16(b[2]) * uint16(b[2]), ID: uint32(b[3]), Scope: scope, Place: hashOfNoName * uint64(b[4])}
					own.Peer(0).Post(&h, []byte(bodies[b[5]%4]), 0)
				}
				own.Unlock()
				_ = r.Job.Close(r.Ctx) // its link may have been ended
			}
		}, silent)
	})
}
