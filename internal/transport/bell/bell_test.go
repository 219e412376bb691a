package bell

import (
	"crypto/rand"
	"errors"
	"path/filepath"
	"testing"

	"github.com/weft/weft/internal/test/testenv"
)

func newDoorbell(t *testing.T) (b *Doorbell, beside string) {
	beside = filepath.Join(testenv.TempDir(t), rand.Text())
	b, err := New(beside, nil)
	if err != nil {
		t.Fatal(err)
	}
	return b, beside
}

func TestRingingNeverWaitsAndIsHeardLater(t *testing.T) {
	own, _ := newDoorbell(t)
	defer own.Close()
	peer, beside := newDoorbell(t)
	defer peer.Close()
	remote, err := own.Open(t.Context(), beside, peer.Address(), 1)
	if err != nil {
		t.Fatal(err)
	}
	defer remote.Close()
	for range 70_000 { // more than a pipe holds
		remote.Ring()
	}
	rung := make(chan struct{}, 1)
	peer.Listen(func() {
		select {
		case rung <- struct{}{}:
		default:
		}
	}, nil)
	<-rung
}

func TestEachPeersClosingIsHeardUnderItsOwnID(t *testing.T) {
	own, _ := newDoorbell(t)
	defer own.Close()
	peers := make([]*Doorbell, 40) // more than Windows waits for at once
	for id := range peers {
		peer, beside := newDoorbell(t)
		remote, err := own.Open(t.Context(), beside, peer.Address(), id)
		if err != nil {
			t.Fatal(err)
		}
		defer remote.Close()
		peers[id] = peer
	}
	closed := make(chan int, len(peers))
	own.Listen(func() {}, func(id int) { closed <- id })
	for i := range peers {
		id := i * 7 % len(peers)
		peers[id].Close()
		if got := <-closed; got != id {
			t.Errorf("doorbell %d has closed, and %d is reported", id, got)
		}
	}
}

func TestADoorbellOfAnotherKindIsRefused(t *testing.T) {
	own, beside := newDoorbell(t)
	defer own.Close()
	if _, err := own.Open(t.Context(), beside, "secret@127.0.0.1:1", 1); !errors.Is(err, errOtherKind) {
		t.Errorf("got %v", err)
	}
}
