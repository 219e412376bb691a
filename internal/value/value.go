// Package value encodes Go values for messages and collectives, with gob, within limits.
package value

import (
	"bytes"
	"encoding"
	"encoding/gob"
	"fmt"
	"reflect"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/elem"
)

// MaxBytes is the limit both for a value's data in memory and for its encoding.
const MaxBytes = 256 << 20

// Type is the element type of an encoding. Its signature is no other type's, so mixing up
// values and slices gives ErrType.
var Type = &elem.Type{Size: 1, Signature: 1 << 30, Name: "a value from SendValue"}

// maxDepth bounds the nesting of a value. Gob follows a cycle until the stack
// overflows, which no program survives.
const maxDepth = 10_000

var (
	errSize  = fmt.Errorf("%w: the value is over the limit of %d bytes", errs.ErrCount, MaxBytes)
	errDepth = fmt.Errorf("%w: the value holds itself, or is nested more than %d deep", errs.ErrType, maxDepth)
	errNil   = fmt.Errorf("%w: the value is a nil pointer", errs.ErrType)
)

// Encode returns the encoding of *p.
func Encode[T any](p *T) ([]byte, error) {
	v := reflect.ValueOf(p).Elem()
	left := allowance(MaxBytes)
	if err := left.spendOn(v, 0); err != nil {
		return nil, err
	}
	for ; v.Kind() == reflect.Pointer; v = v.Elem() {
		if v.IsNil() {
			return nil, errNil
		}
	}
	// Gob gets exactly one pointer. With none it misses the methods of pointer
	// receivers, and with two it panics on them.
	var encoded bytes.Buffer
	if err := guard(func() error { return gob.NewEncoder(&encoded).EncodeValue(v.Addr()) }); err != nil {
		return nil, fmt.Errorf("%w: cannot encode %v: %w", errs.ErrType, reflect.TypeFor[T](), err)
	}
	if encoded.Len() > MaxBytes {
		return nil, errSize
	}
	return encoded.Bytes(), nil
}

// Decode sets *p to the one value that a message holds.
func Decode[T any](encoded []byte, p *T) error {
	r := bytes.NewReader(encoded)
	if err := guard(func() error { return gob.NewDecoder(r).Decode(p) }); err != nil {
		return fmt.Errorf("%w: cannot decode the message as %v: %w", errs.ErrType, reflect.TypeFor[T](), err)
	}
	if r.Len() > 0 {
		return fmt.Errorf("%w: the message goes on for %d bytes after its value", errs.ErrType, r.Len())
	}
	return nil
}

// guard turns a panic into an error. Gob panics on some nil pointers, and passes
// on the panics of a type's own encoding methods.
func guard(fn func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return fn()
}

// An allowance is how many more bytes a value may have. Gob builds a whole encoding
// before it writes any, so only a look beforehand refuses a huge value cheaply.
type allowance int64

// spend takes n items of the given size from a. Even an empty item costs a byte,
// as it does in the encoding.
func (a *allowance) spend(n int, size uintptr) error {
	each := max(int64(size), 1)
	if int64(n) > int64(*a)/each {
		return errSize
	}
	*a -= allowance(int64(n) * each)
	return nil
}

// spendOn takes from a all the memory that gob would reach from v. Like gob, it
// visits shared memory once for each way to it.
func (a *allowance) spendOn(v reflect.Value, depth int) error {
	switch kind := v.Kind(); {
	case isNumber(kind) || encodesItself(v.Type()):
		return nil
	case depth > maxDepth:
		return errDepth
	}
	switch v.Kind() {
	case reflect.String:
		return a.spend(v.Len(), 1)
	case reflect.Pointer, reflect.Interface:
		if v.IsNil() {
			return nil
		}
		if err := a.spend(1, v.Elem().Type().Size()); err != nil {
			return err
		}
		return a.spendOn(v.Elem(), depth+1)
	case reflect.Slice:
		if err := a.spend(v.Len(), v.Type().Elem().Size()); err != nil {
			return err
		}
		return a.spendOnElements(v, depth+1)
	case reflect.Array:
		return a.spendOnElements(v, depth)
	case reflect.Map:
		return a.spendOnMap(v, depth+1)
	case reflect.Struct:
		return a.spendOnFields(v, depth)
	}
	return nil
}

func (a *allowance) spendOnElements(v reflect.Value, depth int) (err error) {
	if isNumber(v.Type().Elem().Kind()) {
		return nil
	}
	for i := 0; i < v.Len() && err == nil; i++ {
		err = a.spendOn(v.Index(i), depth)
	}
	return err
}

func (a *allowance) spendOnMap(v reflect.Value, depth int) error {
	err := a.spend(v.Len(), v.Type().Key().Size()+v.Type().Elem().Size())
	for entry := v.MapRange(); err == nil && entry.Next(); {
		if err = a.spendOn(entry.Key(), depth); err == nil {
			err = a.spendOn(entry.Value(), depth)
		}
	}
	return err
}

func (a *allowance) spendOnFields(v reflect.Value, depth int) (err error) {
	for i := 0; i < v.NumField() && err == nil; i++ {
		if field := v.Field(i); field.CanInterface() { // it is exported
			err = a.spendOn(field, depth)
		}
	}
	return err
}

func isNumber(kind reflect.Kind) bool { return kind <= reflect.Complex128 }

// encodesItself reports whether gob leaves the insides of a t to its methods.
func encodesItself(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(reflect.TypeFor[gob.GobEncoder]()) || p.Implements(reflect.TypeFor[encoding.BinaryMarshaler]())
}
