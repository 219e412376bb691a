// Package elem describes the elements of users' slices, and views those slices
// as bytes.
package elem

import (
	"fmt"
	"hash/fnv"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/weft/weft/internal/base/errs"
)

// Signature identifies an element type between processes. A number's is its
// reflect.Kind, unless it is a half-precision float; that of an array or a struct
// is a hash of its shape.
type Signature uint32

// Bytes is the signature that agrees with every other.
const Bytes = Signature(reflect.Uint8)

// The half-precision floats follow the last kind of number.
const (
	signatureFloat16  Signature = 17
	signatureBFloat16 Signature = 18
)

// String names the type. The names of numbers go into the hashes of shapes, so they
// must not change.
func (s Signature) String() string {
	switch {
	case s <= Signature(reflect.Complex128):
		return reflect.Kind(s).String()
	case s == signatureFloat16:
		return "proc.Float16"
	case s == signatureBFloat16:
		return "proc.BFloat16"
	}
	return "an array or a struct of another shape"
}

// Size returns that of a number on this machine, or 0 for any other type.
func (s Signature) Size() int {
	switch {
	case s == Signature(reflect.Uint16) || s == signatureFloat16 || s == signatureBFloat16:
		return 2
	case s <= Signature(reflect.Complex128) && Scalars[s] != nil:
		return Scalars[s].Size
	}
	return 0
}

func isScalar(t reflect.Type) bool { return t.Kind() <= reflect.Complex128 }

func scalarSignature(t reflect.Type) Signature {
	switch classOf(t) {
	case classFloat16:
		return signatureFloat16
	case classBFloat16:
		return signatureBFloat16
	}
	return Signature(t.Kind())
}

// Type describes an element type.
type Type struct {
	Size      int
	Signature Signature
	Name      string
	Class     Class

	// WordSized is set if the type is laid out differently on 32- and 64-bit machines.
	WordSized bool

	// Err wraps errs.ErrType if the type cannot be sent at all.
	Err error

	// Layout, if not nil, picks the elements of a buffer that Scatter made.
	Layout *Layout

	// Restrictions sums up, for one quick test, what keeps a buffer of this type
	// from simply being copied.
	Restrictions Restrictions

	of reflect.Type
}

// Restrictions is a set of reasons why a buffer needs care.
type Restrictions uint8

// The restrictions.
const (
	Invalid   Restrictions = 1 << iota // Err is set
	WordSized                          // WordSized is set
)

// Byte is the Type of byte.
var Byte = Scalars[reflect.Uint8]

// Scalars holds what Of returns for a number or bool of each kind, and nil for other
// kinds. A caller in a hurry tries it first, since that saves a call. It holds nil for
// reflect.Uint16 too, which is also the kind of the half-precision floats.
var Scalars = describeScalars(false, 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0),
	uint32(0), uint64(0), uintptr(0), float32(0), 0.0, complex64(0), 0i)

var plainUint16 = describe(reflect.TypeFor[uint16]())

// These hold facts about other types, which never change.
var (
	composites sync.Map                 // from reflect.Type to *Type
	latest     [61]atomic.Pointer[Type] // by size; a look here takes a tenth of the time
)

func describeScalars(examples ...any) (table [reflect.UnsafePointer + 1]*Type) {
	for _, example := range examples {
		t := reflect.TypeOf(example)
		table[t.Kind()] = describe(t)
	}
	return table
}

// Of returns the description of T.
func Of[T any]() *Type {
	// This much is inlined, so uint16 costs no call although Scalars lacks it.
	if _, plain := any((*T)(nil)).(*uint16); plain {
		return plainUint16
	}
	return lookUp[T]()
}

func lookUp[T any]() *Type {
	t := reflect.TypeFor[T]()
	if known := Scalars[t.Kind()]; known != nil {
		return known
	}
	slot := &latest[t.Size()%uintptr(len(latest))]
	if known := slot.Load(); known != nil && known.of == t {
		return known
	}
	return composite(t, slot)
}

func composite(t reflect.Type, slot *atomic.Pointer[Type]) *Type {
	known, ok := composites.Load(t)
	if !ok {
		known, _ = composites.LoadOrStore(t, describe(t))
	}
	slot.Store(known.(*Type))
	return known.(*Type)
}

func describe(t reflect.Type) *Type {
	d := &Type{of: t, Size: int(t.Size()), Name: t.String(), Class: classOf(t)}
	shape := fnv.New32a()
	var walk func(t reflect.Type)
	walk = func(t reflect.Type) {
		switch kind := t.Kind(); {
		case kind == reflect.Array:
			fmt.Fprintf(shape, "[%d]", t.Len())
			walk(t.Elem())
		case kind == reflect.Struct:
			for field := range t.Fields() {
				fmt.Fprintf(shape, "{%d:", field.Offset)
				walk(field.Type)
			}
			fmt.Fprintf(shape, "}%d", t.Size())
		case isScalar(t):
			fmt.Fprint(shape, scalarSignature(t))
		case d.Err == nil:
			d.Err = fmt.Errorf("%w: %s holds a pointer (a %s), which means nothing in another process", errs.ErrType, d.Name, kind)
		}
	}
	walk(t)
	d.Signature = Signature(shape.Sum32() | 1<<31)
	if isScalar(t) {
		d.Signature = scalarSignature(t)
	}
	if d.Err != nil {
		d.Restrictions = Invalid
	} else {
		_, _, d.WordSized = measure(t)
		if d.WordSized {
			d.Restrictions = WordSized
		}
	}
	return d
}

// measure returns the size of t where words have 4 bytes and where they have 8,
// and whether that or the offset of any field differs.
func measure(t reflect.Type) (narrow, wide extent, differs bool) {
	switch t.Kind() {
	case reflect.Int, reflect.Uint, reflect.Uintptr:
		return extent{4, 4}, extent{8, 8}, true
	case reflect.Array:
		narrow, wide, differs = measure(t.Elem())
		narrow.size *= int64(t.Len())
		wide.size *= int64(t.Len())
		return narrow, wide, differs
	case reflect.Struct:
		narrow, wide = extent{0, 1}, extent{0, 1}
		for field := range t.Fields() {
			n, w, d := measure(field.Type)
			moved := narrow.add(n) != wide.add(w)
			differs = differs || d || moved
		}
		narrow.add(extent{0, narrow.align})
		wide.add(extent{0, wide.align})
		return narrow, wide, differs || narrow.size != wide.size
	}
	size := int64(t.Size())
	align := size
	if t.Kind() >= reflect.Complex64 {
		align /= 2
	}
	return extent{size, min(align, 4)}, extent{size, align}, false
}

type extent struct{ size, align int64 }

// add appends a field to a struct, and returns the field's offset.
func (e *extent) add(field extent) int64 {
	offset := (e.size + field.align - 1) / field.align * field.align
	e.size, e.align = offset+field.size, max(e.align, field.align)
	return offset
}

// Count returns how many whole elements n bytes hold.
func (t *Type) Count(n int) int {
	switch t.Size {
	case 0:
		return 0
	case 1:
		return n
	case 8:
		return n / 8
	}
	return n / t.Size
}
