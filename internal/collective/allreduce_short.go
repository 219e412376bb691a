package collective

import (
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
)

// AllreduceShort is recursive doubling for a few elements, a predefined operator and
// a power of two of ranks, where setting up a reduction takes as long as a round. It
// sends the very messages that Allreduce would, or else does nothing and reports false.
//
// Cost: log p rounds of n bytes.
func AllreduceShort(k *pt2pt.Call, send, recv []byte, kernel elem.Kernel) bool {
	c, in := k.Comm(), elem.AsBytes(k.Scratch[:])
	me, size, ep := c.Rank(), c.Size(), c.Endpoint()
	if len(send) > len(in) || size&(size-1) != 0 || size == 1 || size > 2 && (ep.Oversubscribed || c.Hosts().Layered) ||
		ep.CollectiveBytes != 0 || elem.Overlap(send, recv) && !same(send, recv) {
		return false
	}
	in = in[:len(send)]
	for bit := 1; bit < size; bit, send = 2*bit, recv {
		k.Exchange(me^bit, send, me^bit, in)
		switch {
		case k.Failed():
		case me&bit == 0:
			kernel(recv, send, in)
		default:
			kernel(recv, in, send)
		}
	}
	return true
}
