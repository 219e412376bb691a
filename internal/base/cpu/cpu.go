// Package cpu holds what a spinning goroutine needs from the processor and
// the operating system's scheduler.
package cpu

import (
	"crypto/rand"
	"math/bits"
	"runtime"
	"sync"
)

// Set is a bitmap of processors.
type Set []byte

// Add puts every processor of t into s.
func (s *Set) Add(t Set) {
	for i, b := range t {
		if i == len(*s) {
			*s = append(*s, 0)
		}
		(*s)[i] |= b
	}
}

// Count returns the number of processors in s.
func (s Set) Count() int {
	n := 0
	for _, b := range s {
		n += bits.OnesCount8(b)
	}
	return n
}

func (s *Set) put(cpu int) {
	for len(*s) <= cpu/8 {
		*s = append(*s, 0)
	}
	(*s)[cpu/8] |= 1 << (cpu % 8)
}

// all returns the set for a process that may run anywhere.
func all() Set {
	var s Set
	for i := range runtime.NumCPU() {
		s.put(i)
	}
	return s
}

// Process returns a name that only this process has. Its id would not do, since
// every container has a process 1.
var Process = sync.OnceValue(rand.Text)
