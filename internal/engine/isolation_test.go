package engine_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/proc"
)

func TestMalformedFrameFailsThatPeerAloneInAJob(t *testing.T) {
	testjob.Run(t, 3, func(r *testjob.Rank) {
		swap := func(peer int) {
			got := []int32{-1}
			_, err := proc.Sendrecv(r.Ctx, r.World, peer, 1, []int32{int32(r.ID)}, peer, 1, got)
			r.Must(err)
			if got[0] != int32(peer) {
				r.Fatalf("rank %d sent %d", peer, got[0])
			}
		}
		if r.ID == 2 {
			r.Meet("cut")
			swap(0)
			swap(1)
			return
		}
		other := 1 - r.ID
		if r.ID == 1 {
			world := (*pt2pt.Comm)(r.World)
			e := world.Endpoint().Engine
			e.Lock()
			world.Peer(0).Post(&header{Kind: engine.KindCredit, Size: 1 << 40}, nil, transport.Urgent)
			e.Unlock()
		}
		_, err := proc.Recv[byte](r.Ctx, r.World, other, 0, nil)
		want := []string{"malformed frame", transport.ErrEvicted.Error()}[r.ID]
		if gone, ok := errors.AsType[*proc.PeerError](err); !ok || gone.Rank != other || !strings.Contains(err.Error(), want) {
			r.Fatalf("got %v, want rank %d to have failed with %q", err, other, want)
		}
		r.Meet("cut")
		swap(2)
	})
}
