package collective

import "github.com/weft/weft/internal/elem"

// width is the number of ranks that one level of the wide tree brings together.
const width = 8

// Allreduce up and down a wide tree, for ranks that outnumber their processors.
// There, each round of doubling waits until every rank has had its turn on one,
// and this needs most ranks to have only a single turn.
//
// Cost: 2⌈log₈ p⌉ rounds, in which a rank has at most 7 messages of n bytes.
func (x *reduction) allreduceWide(acc, own []byte) {
	step := 1
	for ; step < x.size && x.me%(step*width) == 0; step *= width {
		for child := x.me + step; child < min(x.me+step*width, x.size); child += step {
			x.recvCombine(child, acc, own)
			own = acc
		}
	}
	if x.me != 0 {
		parent := x.me - x.me%(step*width)
		x.send(parent, own)
		x.recv(parent, acc)
	}
	for step /= width; step > 0; step /= width {
		for child := x.me + step; child < min(x.me+step*width, x.size); child += step {
			x.startSend(child, acc)
		}
	}
	x.call.Wait()
}

// oversubscribed reports whether the wide tree suits the team. All its members agree.
func (t *team) oversubscribed() bool { return t.size > 2 && t.call.Comm().Endpoint().Oversubscribed }

var noOperator elem.Reducer

// barrierWide is a barrier by the same tree.
func (t *team) barrierWide() {
	x := reduction{team: *t, op: &noOperator}
	x.allreduceWide(nil, nil)
}
