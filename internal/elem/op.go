package elem

import (
	"fmt"
	"reflect"

	"github.com/weft/weft/internal/base/errs"
)

// Operator is an Op, or what NewOp returns.
type Operator interface{ operator() }

// Op is a predefined operator. Its value travels between ranks.
type Op uint8

// The predefined operators. Package proc documents each.
const (
	Sum Op = iota + 1
	Prod
	Min
	Max
	And
	Or
	Xor
	MinLoc
	MaxLoc
	Replace
	NoOp
)

var opNames = [...]string{
	Sum: "Sum", Prod: "Prod", Min: "Min", Max: "Max", And: "And", Or: "Or", Xor: "Xor",
	MinLoc: "MinLoc", MaxLoc: "MaxLoc", Replace: "Replace", NoOp: "NoOp",
}

func (Op) operator() {}

func (op Op) String() string {
	if op < Sum || op > NoOp {
		return fmt.Sprintf("Op(%d)", uint8(op))
	}
	return opNames[op]
}

// userOp is an operator that a program defines. User is nil if it gave no function.
type userOp[T any] struct{ Reducer }

// NewOp returns the operator that fn computes, by setting right[i] = left[i] op right[i].
func NewOp[T any](commutative bool, fn func(left, right []T)) Operator {
	op := &userOp[T]{Reducer{Commutes: commutative, Size: Of[T]().Size}}
	if fn != nil {
		op.User = func(left, right []byte) { fn(As[T](left), As[T](right)) }
	}
	return op
}

func (*userOp[T]) operator() {}

func (*userOp[T]) String() string { return fmt.Sprintf("NewOp[%v]", reflect.TypeFor[T]()) }

// Reducer is an operator bound to an element type. Exactly one of Kernel and User is set.
// It never changes.
type Reducer struct {
	Op       Op // 0 for a user's operator
	Commutes bool
	Size     int // of an element
	Kernel   Kernel

	// User sets right[i] = left[i] op right[i]. It runs the program's own code,
	// which must get whole elements that are aligned for their type.
	User func(left, right []byte)

	// Wide is set only for Sum on the half-precision floats.
	Wide *Widening
}

// reducers holds those of the predefined operators, and never changes.
var reducers = func() (table [classes][Replace]*Reducer) {
	for class := range classes {
		for op := range Replace {
			if kernel := KernelFor(op, class); kernel != nil {
				table[class][op] = &Reducer{Op: op, Commutes: true, Size: class.Size(), Kernel: kernel, Wide: wideningFor(op, class)}
			}
		}
	}
	return table
}()

// Predefined is ReducerFor for a caller in a hurry, into which it is inlined. It returns nil
// unless the operator is a predefined one that fits.
func Predefined(operator Operator, t *Type) *Reducer {
	if op, _ := operator.(Op); op < Replace {
		return reducers[t.Class%classes][op]
	}
	return nil
}

// ReducerFor binds op to T for a collective. Its errors wrap errs.ErrOp.
func ReducerFor[T any](op Operator) (*Reducer, error) {
	if r := Predefined(op, Of[T]()); r != nil {
		return r, nil
	}
	reason := "it was made for another type"
	switch op := op.(type) {
	case Op:
		reason = op.domain()
	case *userOp[T]:
		if op.User != nil {
			return &op.Reducer, nil
		}
		reason = "its function is nil"
	case nil:
		return nil, fmt.Errorf("%w: a nil operator cannot reduce %v", errs.ErrOp, reflect.TypeFor[T]())
	}
	return nil, fmt.Errorf("%w: %v cannot reduce %v: %s", errs.ErrOp, op, reflect.TypeFor[T](), reason)
}

// domain tells someone who misused op what it is for.
func (op Op) domain() string {
	switch op {
	case Sum, Prod:
		return "it takes numbers"
	case Min, Max:
		return "it takes integers and floats"
	case And, Or, Xor:
		return "it takes integers and bool"
	case MinLoc, MaxLoc:
		return "it takes proc.Loc"
	case Replace, NoOp:
		return "it is only for one-sided calls"
	}
	return "there is no such operator"
}
