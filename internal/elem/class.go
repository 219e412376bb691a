package elem

import (
	"reflect"
	"strings"
	"unsafe"
)

// Class says how to do arithmetic on an element. It is 0 for a type that no
// predefined operator takes. Classes travel between ranks in six bits, so a
// change to their values needs a new protocol version.
type Class uint8

const (
	classBool Class = iota + 1
	classInt8
	classInt16
	classInt32
	classInt64
	classUint8
	classUint16
	classUint32
	classUint64
	classFloat32
	classFloat64
	classComplex64
	classComplex128
	classFloat16
	classBFloat16

	classLoc Class = 16 // added to the class of a Loc's value
	classes        = 2 * classLoc
)

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

type number interface{ integer | ~float32 | ~float64 }

// loc is laid out as proc.Loc is.
type loc[V number] struct {
	Value V
	Index int64
}

// Size returns the size of an element on this machine, or 0 if c is no class.
func (c Class) Size() int {
	switch c {
	case classBool, classInt8, classUint8:
		return 1
	case classInt16, classUint16, classFloat16, classBFloat16:
		return 2
	case classInt32, classUint32, classFloat32:
		return 4
	case classInt64, classUint64, classFloat64, classComplex64:
		return 8
	case classComplex128:
		return 16
	}
	switch c - classLoc {
	case classInt8, classInt16, classInt32, classUint8, classUint16, classUint32, classFloat16, classBFloat16, classFloat32:
		return int(unsafe.Sizeof(loc[int32]{})) // a smaller value is padded
	case classInt64, classUint64, classFloat64:
		return int(unsafe.Sizeof(loc[int64]{}))
	}
	return 0
}

// Exact reports whether c is an integer or bool, so that equal values have equal bytes.
func (c Class) Exact() bool { return classBool <= c && c <= classUint64 }

func (c Class) ordered() bool { return classInt8 <= c && c <= classFloat64 || c.half() }

func (c Class) half() bool { return c == classFloat16 || c == classBFloat16 }

func classOf(t reflect.Type) Class {
	// The integer classes come in order of size, so 1, 2, 4 and 8 bytes are steps 0 to 3.
	step := Class(min(t.Size()/2, 3))
	switch t.Kind() {
	case reflect.Bool:
		return classBool
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return classInt8 + step
	case reflect.Uint, reflect.Uint8, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		return classUint8 + step
	case reflect.Uint16:
		return classOfUint16(t)
	case reflect.Float32:
		return classFloat32
	case reflect.Float64:
		return classFloat64
	case reflect.Complex64:
		return classComplex64
	case reflect.Complex128:
		return classComplex128
	case reflect.Struct:
		return classOfStruct(t)
	}
	return 0
}

// procPath is the import path of package proc, under whatever name the module has.
var procPath = strings.TrimSuffix(reflect.TypeFor[Class]().PkgPath(), "internal/elem") + "proc"

// classOfUint16 recognises the half-precision floats by name. Going by their methods
// would turn other packages' integers into floats.
func classOfUint16(t reflect.Type) Class {
	switch t.PkgPath() + "." + t.Name() {
	case procPath + ".Float16":
		return classFloat16
	case procPath + ".BFloat16":
		return classBFloat16
	}
	return classUint16
}

// classOfStruct recognises a Loc by its fields, since this package cannot import proc.
func classOfStruct(t reflect.Type) Class {
	if t.NumField() != 2 {
		return 0
	}
	value, index := t.Field(0), t.Field(1)
	class := classOf(value.Type)
	if value.Name != "Value" || !class.ordered() || index.Name != "Index" || index.Type.Kind() != reflect.Int64 {
		return 0
	}
	return classLoc + class
}
