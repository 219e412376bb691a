package rma

import (
	"bytes"
	"encoding/binary"
	"math"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/elem"
)

// WideAtomics reports whether 64-bit atomics work between processes. On these
// targets Go may emulate them with a lock that is private to each.
const WideAtomics = runtime.GOARCH != "mips" && runtime.GOARCH != "mipsle" && runtime.GOARCH != "arm"

// Code says how an update combines its operand with memory: an operator in the
// low byte and a class of element in the high one. Zero means a plain write.
type Code uint16

// compareAndSwap is the one operator that is not elem's. Its operand is the new
// element and then the one expected.
const compareAndSwap elem.Op = 255

// CodeOf returns the code of an operator on a class.
func CodeOf(op elem.Op, class elem.Class) Code { return Code(op) | Code(class)<<8 }

// SwapCode returns the code of a compare-and-swap of one element of a class.
func SwapCode(class elem.Class) Code { return CodeOf(compareAndSwap, class) }

func (c Code) op() elem.Op       { return elem.Op(c) }
func (c Code) class() elem.Class { return elem.Class(c >> 8) }

// Valid reports whether the operator suits the class.
func (c Code) Valid() bool {
	if c.op() == compareAndSwap {
		return c.class().Exact()
	}
	return elem.KernelFor(c.op(), c.class()) != nil
}

// operandBytes returns the size of the operand for an update of n bytes.
func (c Code) operandBytes(n int) int {
	switch c.op() {
	case elem.NoOp:
		return 0
	case compareAndSwap:
		return 2 * n
	}
	return n
}

// fits reports whether c can update a run of n bytes.
func (c Code) fits(n int) bool {
	return c.Valid() && n%c.class().Size() == 0 && (c.op() != compareAndSwap || n == c.class().Size())
}

// ByProcessor reports whether the processor can update the elements of mem
// atomically, so that other processes may do so through their own mappings.
func (c Code) ByProcessor(mem []byte) bool {
	size := c.class().Size()
	return size <= 8 && (size < 8 || WideAtomics) && elem.Address(mem)&uintptr(size-1) == 0
}

// An Updater applies updates. It holds only scratch space, which would otherwise
// escape to the heap on every call.
type Updater struct {
	word         [2]uint64
	operand, old [32]byte
}

// Exchange is Apply for one element, on values that may be on the caller's stack.
// They hold the operand, and get the earlier element at their start.
func (u *Updater) Exchange(c Code, element, values []byte, shared bool) {
	if c == sumOfInt64 || c == sumOfUint64 {
		if elem.Address(element)%8 == 0 {
			delta := binary.NativeEndian.Uint64(values)
			binary.NativeEndian.PutUint64(values, Word(element).Add(delta)-delta)
			return
		}
	}
	operand, old := u.operand[:copy(u.operand[:c.operandBytes(len(element))], values)], u.old[:len(element)]
	u.Apply(c, element, operand, old, shared)
	copy(values, old)
}

// Sums are the commonest use, and have paths of their own.
var (
	sumOfFloat64 = CodeOf(elem.Sum, elem.Of[float64]().Class)
	sumOfInt64   = CodeOf(elem.Sum, elem.Of[int64]().Class)
	sumOfUint64  = CodeOf(elem.Sum, elem.Of[uint64]().Class)
)

// Apply combines operand into mem, and stores the earlier elements in old unless
// that is empty. The code must fit.
//
// If others may update mem at the same time, set shared: each element that the
// processor can manage is then updated atomically. Everything else relies on the
// owner's engine lock, or on an UpdateLock that is held alone.
func (u *Updater) Apply(c Code, mem, operand, old []byte, shared bool) {
	size := c.class().Size()
	if !shared || size > 8 || elem.Address(mem)&uintptr(size-1) != 0 {
		if elem.Overlap(old, operand) || elem.Overlap(mem, operand) {
			staged := pool.Copy(operand)
			u.Apply(c, mem, staged.B, old, shared)
			pool.Put(staged)
			return
		}
		copy(old, mem)
		combine(c, mem, operand)
		return
	}
	if len(old) == 0 && AddAtomically(c, mem, operand) {
		return
	}
	for at := 0; at < len(mem); at += size {
		own := operand
		if len(operand) == len(mem) {
			own = operand[at : at+size]
		}
		was := u.atomically(c, mem[at:at+size], own)
		if len(old) > 0 {
			copy(old[at:], was)
		}
	}
}

// AddAtomically does the commonest updates, sums of aligned 8-byte numbers, with no call
// for each element. It reports whether this is one.
func AddAtomically(c Code, mem, operand []byte) bool {
	switch c {
	case sumOfInt64, sumOfUint64:
		for ; len(mem) >= 8; mem, operand = mem[8:], operand[8:] {
			Word(mem).Add(binary.NativeEndian.Uint64(operand))
		}
	case sumOfFloat64:
		for ; len(mem) >= 8; mem, operand = mem[8:], operand[8:] {
			word, term := Word(mem), math.Float64frombits(binary.NativeEndian.Uint64(operand))
			for old := word.Load(); !word.CompareAndSwap(old, math.Float64bits(math.Float64frombits(old)+term)); {
				old = word.Load()
			}
		}
	default:
		return false
	}
	return true
}

func combine(c Code, mem, operand []byte) {
	switch op := c.op(); op {
	case elem.NoOp:
	case compareAndSwap:
		if bytes.Equal(mem, operand[len(mem):]) {
			copy(mem, operand)
		}
	default:
		elem.KernelFor(op, c.class())(mem, mem, operand)
	}
}

// atomically updates one aligned element, and returns its earlier value, valid
// until the next call. An element of under four bytes is changed by swapping
// the word around it, which fails and is retried if a neighbour changes meanwhile.
// The casts put atomic words on memory that was not declared as such.
func (u *Updater) atomically(c Code, element, operand []byte) []byte {
	before, after := elem.AsBytes(u.word[:1]), elem.AsBytes(u.word[1:])
	if len(element) == 8 {
		word := (*atomic.Uint64)(unsafe.Pointer(&element[0]))
		for {
			u.word[0] = word.Load()
			u.word[1] = u.word[0]
			combine(c, after, operand)
			if u.word[1] == u.word[0] || word.CompareAndSwap(u.word[0], u.word[1]) {
				return before
			}
		}
	}
	at := int(elem.Address(element) & 3)
	word := (*atomic.Uint32)(unsafe.Add(unsafe.Pointer(&element[0]), -at))
	was, next := (*uint32)(unsafe.Pointer(&u.word[0])), (*uint32)(unsafe.Pointer(&u.word[1]))
	for {
		*was = word.Load()
		*next = *was
		combine(c, after[at:at+len(element)], operand)
		if *next == *was || word.CompareAndSwap(*was, *next) {
			return before[at : at+len(element)]
		}
	}
}

// Word returns the atomic word at the start of mem, which is aligned to 8 bytes.
func Word(mem []byte) *atomic.Uint64 { return (*atomic.Uint64)(unsafe.Pointer(&mem[:8][0])) }

// Flag returns the atomic word at the start of mem, which is aligned to 4 bytes.
func Flag(mem []byte) *atomic.Uint32 { return (*atomic.Uint32)(unsafe.Pointer(&mem[:4][0])) }
