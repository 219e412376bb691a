package collective

import (
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
)

// Bcastv gives every rank the root's buf, whose length only the root knows. That goes first.
//
// Cost: that of two broadcasts.
func Bcastv(k *pt2pt.Call, root int, buf []byte, alloc Allocator) {
	if k.Halted() {
		return
	}
	t, length := new(team).everyone(k), []int64{int64(len(buf))}
	t.bcastAcrossHosts(root, elem.AsBytes(length))
	if t.me != root {
		buf = t.allocate(alloc, root, length[0])
	}
	t.bcastInPieces(root, elem.Raw(buf))
}
