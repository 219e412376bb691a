package chaos

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testhost"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// Every 100 ms, a host answers all packets for a moment with a reset. That tells only their
// senders, and refuses dials as if the rank had ended.
func TestAFirewallThatResetsConnectionsCostsNoByteAndNoError(t *testing.T) {
	t.Parallel()
	resets := 15
	if testjob.Long() {
		resets = 150
	}
	var firewall *testhost.Process
	outputs := onHosts(t, func(hosts []*testhost.Host) {
		testenv.Program(t, "nft")
		filter(hosts[1], "input", "counter")
		firewall = hosts[1].Start(nil, "sh", "-ec", fmt.Sprintf(`for i in $(seq %d); do
			nft 'add rule inet cut c ip protocol tcp reject with tcp reset'; nft flush chain inet cut c; sleep 0.1; done`, resets))
	}, func(ctx context.Context, world *proc.Comm) error {
		const words = 100_000
		w, err := osc.Create(ctx, world, make([]uint64, words))
		exitOn(err)
		start, over := time.Now(), []bool{false}
		for round := 0; !over[0]; round++ {
			exitOn(passOn(ctx, world, w, uint64(round), words>>(round%14)))
			exitOn(coll.Allreduce(ctx, world, []bool{time.Since(start) > time.Duration(resets)*100*time.Millisecond}, over, proc.Or))
		}
		return w.Free(ctx)
	}, proc.WithLogLevel(slog.LevelInfo))
	firewall.Success()
	if !strings.Contains(outputs[1], "a link has resumed") {
		t.Errorf("no connection was reset: %s", outputs[1])
	}
}

// passOn gives the next rank a payload by message and through a window, and checks the previous one's.
func passOn(ctx context.Context, c *proc.Comm, w *osc.Window[uint64], round uint64, words int) error {
	next, previous := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
	own, received, read := fillPayload(make([]uint64, words), c.Rank(), round), make([]uint64, words), make([]uint64, words)
	_, err := proc.Sendrecv(ctx, c, next, 0, own, previous, 0, received)
	if err := errors.Join(err, w.Fence(ctx), w.Put(next, 0, own), w.Fence(ctx), w.Get(next, 0, read), w.Fence(ctx, osc.NoSucceed)); err != nil {
		return err
	}
	if received[0] != round || received[words-1] != checksum(received[:words-1], previous) || !slices.Equal(w.Local()[:words], received) || !slices.Equal(read, own) {
		return fmt.Errorf("the payload of round %d is torn", round)
	}
	return nil
}
