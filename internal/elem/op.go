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

// userOp is an operator that a program defines.
type userOp[T any] struct {
	commutes bool
	apply    func(left, right []byte) // nil if the program gave no function
}

// NewOp returns the operator that fn computes, by setting right[i] = left[i] op right[i].
func NewOp[T any](commutative bool, fn func(left, right []T)) Operator {
	op := &userOp[T]{commutes: commutative}
	if fn != nil {
		op.apply = func(left, right []byte) { fn(As[T](left), As[T](right)) }
	}
	return op
}

func (*userOp[T]) operator() {}

func (*userOp[T]) String() string { return fmt.Sprintf("NewOp[%v]", reflect.TypeFor[T]()) }

// Reducer is an operator bound to an element type. Exactly one of Kernel and User is set.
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

// SetPredefined binds op to a type, and reports true, if it is a predefined one that fits.
func (r *Reducer) SetPredefined(operator Operator, t *Type) bool {
	op, _ := operator.(Op)
	kernel := KernelFor(op, t.Class)
	if kernel == nil || op >= Replace {
		return false
	}
	r.Op, r.Commutes, r.Size, r.Kernel, r.Wide = op, true, t.Size, kernel, wideningFor(op, t.Class)
	return true
}

// ReducerFor binds op to T for a collective. Its errors wrap errs.ErrOp.
func ReducerFor[T any](op Operator) (Reducer, error) {
	t := Of[T]()
	reason := "it was made for another type"
	switch op := op.(type) {
	case Op:
		var r Reducer
		if r.SetPredefined(op, t) {
			return r, nil
		}
		reason = op.domain()
	case *userOp[T]:
		if op.apply != nil {
			return Reducer{Commutes: op.commutes, Size: t.Size, User: op.apply}, nil
		}
		reason = "its function is nil"
	case nil:
		return Reducer{}, fmt.Errorf("%w: a nil operator cannot reduce %v", errs.ErrOp, reflect.TypeFor[T]())
	}
	return Reducer{}, fmt.Errorf("%w: %v cannot reduce %v: %s", errs.ErrOp, op, reflect.TypeFor[T](), reason)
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
