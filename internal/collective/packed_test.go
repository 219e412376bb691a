package collective

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"slices"
	"testing"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/test/testwire"
)

// alone returns the world of a job of one rank.
func alone(t testing.TB) *pt2pt.Comm {
	e, errEngine := engine.New(engine.Config{Size: 1, Logger: slog.New(slog.DiscardHandler)})
	blocks, errBlocks := pt2pt.NewBlocks(4, 4096)
	if err := errors.Join(errEngine, errBlocks); err != nil {
		t.Fatal(err)
	}
	ep := pt2pt.New(e, blocks, []pt2pt.Terms{{EagerBytes: 128, Credit: 4096}}, false, "", pt2pt.Observers{})
	ep.HostOf = []int{0}
	if err := e.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = e.Close(context.Background()) })
	return ep.World()
}

// receive has the rank send itself a message, and take it for a batch of n packed parts.
func receive(t *testing.T, world *pt2pt.Comm, message []byte, n int) ([]packedPart, error) {
	k, err := world.Begin(t.Context(), "test", &pt2pt.Shape{Type: elem.Of[byte]()})
	if err != nil {
		t.Fatal(err)
	}
	self, packed := *new(team).everyone(k), make([]packedPart, n)
	self.startSend(0, message)
	self.recvBatch(0, packed)
	return packed, k.End()
}

func TestBatchLongerThanItsPartsCanBeIsNotAllocated(t *testing.T) {
	world, message := alone(t), make([]byte, 8<<20)
	testwire.Frugal(t, 0, func() {
		if _, err := receive(t, world, message, 4); !errors.Is(err, errs.ErrCount) {
			t.Error(err)
		}
	})
}

func FuzzABatchIsRefusedOrHoldsWhatItStates(f *testing.F) {
	longest := packedPart{hostPartBytes - 1, make([]byte, hostPartBytes-1)}
	f.Add(encodeBatch([]packedPart{{2, []byte("hi")}, {}, {size: 1 << 62}}), uint8(3))
	f.Add(encodeBatch([]packedPart{longest, longest}), uint8(2))
	f.Add(encodeBatch([]packedPart{{3, []byte("hi")}}), uint8(1))
	f.Add(encodeBatch([]packedPart{{size: -1}}), uint8(1))
	f.Add(bytes.Repeat([]byte{0xFF}, binary.MaxVarintLen64+1), uint8(1))
	f.Fuzz(func(t *testing.T, message []byte, n uint8) {
		world := alone(t)
		var packed []packedPart
		var err error
		testwire.Frugal(t, len(message), func() { packed, err = receive(t, world, message, int(n)) })
		if err != nil {
			if !errors.Is(err, errs.ErrCount) {
				t.Fatal(err)
			}
			return
		}
		for _, p := range packed {
			if p.size < 0 || p.size < hostPartBytes && int64(len(p.data)) != p.size || p.size >= hostPartBytes && p.data != nil {
				t.Fatalf("a part states %d bytes and holds %d", p.size, len(p.data))
			}
		}
		passed, err := receive(t, world, encodeBatch(packed), int(n))
		if err != nil || !slices.EqualFunc(passed, packed, func(a, b packedPart) bool { return a.size == b.size && bytes.Equal(a.data, b.data) }) {
			t.Fatalf("passed on, %v becomes %v, %v", packed, passed, err)
		}
	})
}
