package proc

import (
	"context"
	"errors"
	"log/slog"
	"math/bits"
	"testing"
	"time"

	"github.com/weft/weft/internal/bootstrap"
	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/test/testenv"
)

func TestARankThatDiesBeforeItsRingsAreAttachedIsNamedAsDead(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute) // only turns a hang into a failure
	defer cancel()
	secret, dir := []byte("secret"), testenv.TempDir(t)
	server, err := bootstrap.Serve(bootstrap.ServerConfig{Size: 2, Secret: secret, Address: "127.0.0.1:0"})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	own := rankInfo{WordBits: bits.UintSize, Transport: settings.Shm}
	newJoiner := func(rank int) *joiner {
		return &joiner{Settings: &settings.Settings{
			Rank: rank, Size: 2, Root: server.Addr(), Secret: secret, Served: true,
			Transport: settings.Shm, ShmDir: dir, Logger: slog.New(slog.DiscardHandler),
		}}
	}
	survivor, victim := newJoiner(0), newJoiner(1)

	// The victim's rings are gone before the survivor looks, yet it has a part in the round after that.
	died := make(chan error)
	go func() {
		died <- func() error {
			if err := victim.meet(ctx); err != nil {
				return err
			}
			defer victim.session.Close()
			info := own
			victim.makeProof(&info)
			defer victim.proof.Close()
			infos, infoErr := bootstrap.Exchange(ctx, victim.session, info, false)
			if infoErr != nil {
				return infoErr
			}
			victim.infos = infos
			contact := victim.makeRings([]int{0})
			victim.undo()
			_, contactErr := bootstrap.Exchange(ctx, victim.session, contact, false)
			_, reachErr := bootstrap.Exchange(ctx, victim.session, []int{0}, false)
			return errors.Join(contactErr, reachErr)
		}()
	}()
	if err = survivor.meet(ctx); err == nil {
		err = survivor.link(ctx, own)
		survivor.session.Close()
		survivor.proof.Close()
		survivor.undo()
	}
	if err := <-died; err != nil {
		t.Fatal(err)
	}
	if gone, ok := errors.AsType[*PeerError](err); !ok || gone.Rank != 1 {
		t.Errorf("rank 1 has died, but the error is: %v", err)
	}
}
