package collective

import (
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
)

// pairsAtOnce is how many exchanges are under way together: enough that one slow
// rank does not hold up the rest, and few enough not to swamp any.
const pairsAtOnce = 8

// All-to-all by pairwise exchange, for bandwidth, of one piece of every block. In step i
// every rank sends to the one i ahead and receives from the one i behind, so each block
// travels once and no rank is everyone's target at the same time. The buffers are the
// same or do not overlap.
//
// Cost: p-1 messages, n bytes in all, and no copy unless in place.
func (t *team) alltoallPairwise(send, recv []byte, p pt2pt.Span) {
	block, n := len(send)/t.size, p.Len()
	send, recv, stride := send[p.At:], recv[p.At:], block
	if n > 0 && same(send, recv) {
		send, stride = t.call.Scratch(t.size*n), n
		for member := range t.size {
			t.call.Copy(send[member*n:][:n], recv[member*block:])
		}
	}
	for i := 1; i < t.size; i++ {
		dst, src := t.wrap(t.me+i), t.wrap(t.me-i)
		t.startSend(dst, send[dst*stride:][:n])
		t.recvInTurn(i, src, elem.Raw(recv[src*block:][:n]))
	}
	t.call.Copy(recv[t.me*block:][:n], send[t.me*stride:])
}

// recvInTurn starts the ith of a receive from every other member. Some of them wait for
// every transfer so far, as the last does.
func (t *team) recvInTurn(i, src int, buf elem.Buffer) {
	if i%pairsAtOnce == 0 || i == t.size-1 {
		t.call.Recv(t.rank(src), buf)
	} else {
		t.call.StartRecv(t.rank(src), buf)
	}
}
