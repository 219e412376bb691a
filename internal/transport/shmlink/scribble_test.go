package shmlink_test

import (
	"errors"
	"testing"

	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/internal/transport/shmlink"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/shm"
)

func TestScribbledRingFailsThatPeerAlone(t *testing.T) {
	job := func(r *testjob.Rank) {
		swap := func(peer int) {
			got := []int32{-1}
			_, err := proc.Sendrecv(r.Ctx, r.World, peer, 1, []int32{int32(r.ID)}, peer, 1, got)
			r.Must(err)
			if got[0] != int32(peer) {
				r.Fatalf("rank %d sent %d", peer, got[0])
			}
		}
		r.Meet("joined")
		if r.ID == 2 {
			r.Meet("cut")
			swap(0)
			swap(1)
			return
		}
		if r.ID == 1 {
			world := (*pt2pt.Comm)(r.World)
			e := world.Endpoint().Engine
			e.Lock()
			shmlink.Scribble(world.Peer(0), 1)
			e.Unlock()
		}
		_, err := proc.Recv[byte](r.Ctx, r.World, 1-r.ID, 0, nil)
		r.Fails(err, []error{shm.ErrCorrupt, transport.ErrEvicted}[r.ID])
		if gone, ok := errors.AsType[*proc.PeerError](err); !ok || gone.Rank != 1-r.ID {
			r.Fatalf("got %v, want rank %d to have failed", err, 1-r.ID)
		}
		r.Meet("cut")
		swap(2)
	}
	t.Run("goroutines", func(t *testing.T) { testjob.Config{Path: testjob.Shm, Shrunk: true}.Run(t, 3, job) })
	t.Run("processes", func(t *testing.T) { testjob.Config{Path: testjob.Shm}.Spawn(t, 3, job).Wait() })
}
