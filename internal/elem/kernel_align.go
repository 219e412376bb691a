package elem

import (
	"runtime"
	"sync"
)

// misalignedAccessWorks is set where the processor loads and stores numbers at any address.
const misalignedAccessWorks = runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64" || runtime.GOARCH == "386"

// stageBytes is a multiple of every element's size, the 12 bytes of a Loc on a
// 32-bit machine included.
const stageBytes = 48 * 32

// A stage is an aligned copy of part of a kernel's operands.
type stage struct{ left, right [stageBytes / 8]uint64 }

// Stages are pooled because whatever is passed to a Kernel escapes to the heap.
var stages = sync.Pool{New: func() any { return new(stage) }}

// realign makes the kernels safe on a processor that faults on misaligned numbers.
func (table *kernelTable) realign() {
	for class := range table {
		for op := Sum; op < Replace; op++ { // Replace and NoOp only copy bytes
			if kernel := table[class][op]; kernel != nil {
				table[class][op] = realigned(kernel)
			}
		}
	}
}

// realigned returns a kernel that gives inner only aligned memory.
func realigned(inner Kernel) Kernel {
	return func(dst, left, right []byte) {
		if (Address(dst)|Address(left)|Address(right))%8 == 0 {
			inner(dst, left, right)
			return
		}
		s := stages.Get().(*stage)
		defer stages.Put(s)
		l, r := AsBytes(s.left[:]), AsBytes(s.right[:])
		for at := 0; at < len(dst); at += stageBytes {
			n := copy(l, left[at:len(dst)])
			copy(r, right[at:len(dst)])
			inner(l[:n], l[:n], r[:n])
			copy(dst[at:], l[:n])
		}
	}
}
