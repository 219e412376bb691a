package collective

import (
	"context"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
)

// gather returns every rank's value of a small type.
func gather[T any](k *pt2pt.Call, own T) []T {
	t := everyone(k)
	all := make([]T, t.size)
	all[t.me] = own
	t.allgatherBruck(elem.AsBytes(all))
	return all
}

// Found makes a private duplicate of c, for an object such as a window that its
// ranks create together, and gives each rank the card of every other. A card's
// layout must not depend on the word size.
func Found[Card any](ctx context.Context, c *pt2pt.Comm, name string, own Card) (*pt2pt.Comm, []Card, error) {
	k, err := c.Begin(ctx, name, &pt2pt.Shape{Kind: KindShare, Type: elem.Of[Card]()})
	if err != nil {
		return nil, nil, err
	}
	type entry struct {
		context uint64
		card    Card
	}
	entries := gather(k, entry{c.ProposeContext(), own})
	if k.Failed() {
		return nil, nil, k.End()
	}
	cards := make([]Card, len(entries))
	for rank := range entries {
		cards[rank] = entries[rank].card
	}
	return c.Derive(entries[0].context, nil), cards, k.End()
}

// Meet is a barrier that is a call of its own.
func Meet(ctx context.Context, c *pt2pt.Comm, name string) error {
	k, err := c.Begin(ctx, name, &pt2pt.Shape{Kind: KindBarrier, Type: elem.Byte})
	if err != nil {
		return err
	}
	Barrier(k)
	return k.End()
}
