package proc

import "github.com/weft/weft/internal/elem"

// Op says how a reduction or an accumulate combines two elements. It is one of
// the constants from [Sum] to [NoOp], or comes from [NewOp]. A call whose
// operator does not take its element type fails with [ErrOp].
type Op = elem.Operator

// The predefined operators. They go by an element's kind, so they take named
// types such as [time.Duration] too. They do not look inside arrays or structs
// other than [Loc]. [Float16] and [BFloat16] count as floats, not as integers.
const (
	// Sum adds integers, floats or complex numbers. Integers wrap around.
	Sum = elem.Sum
	// Prod multiplies integers, floats or complex numbers. Integers wrap around.
	Prod = elem.Prod

	// Min keeps the smaller integer or float, as the built-in min does: a NaN
	// beats every number, and -0 is below +0.
	Min = elem.Min
	// Max keeps the larger integer or float, as the built-in max does: a NaN
	// beats every number, and +0 is above -0.
	Max = elem.Max

	// And is & on integers and && on bool.
	And = elem.And
	// Or is | on integers and || on bool.
	Or = elem.Or
	// Xor is ^ on integers and != on bool.
	Xor = elem.Xor

	// MinLoc keeps the [Loc] with the smaller Value.
	MinLoc = elem.MinLoc
	// MaxLoc keeps the [Loc] with the larger Value.
	MaxLoc = elem.MaxLoc

	// Replace overwrites the target's element. It is only for one-sided calls.
	Replace = elem.Replace
	// NoOp leaves the target's element as it is, which makes an atomic read. It
	// is only for the one-sided calls that fetch.
	NoOp = elem.NoOp
)

// Number is the set of integer and floating-point types, [Float16] and [BFloat16]
// among them.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 |
		~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr |
		~float32 | ~float64
}

// Loc is the element of [MinLoc] and [MaxLoc]: a value, and where it was found.
// Index means whatever the program likes, often a rank or a position in a
// distributed array.
//
// Of two equal values the one with the lower Index wins; -0 and +0 are equal
// here. A NaN beats every number under both operators, and ties with another NaN.
type Loc[V Number] struct {
	Value V
	Index int64
}

// NewOp makes an operator for collectives on elements of type T. One-sided calls
// do not take it, and neither does a collective on any other type.
//
// fn must set right[i] = left[i] op right[i] for every i. The slices have the
// same length, and may be any part of the collective's buffers. fn must not
// write to left, nor keep either slice. It may run on another goroutine than the
// one that started the collective.
//
// The operator must be associative, because a reduction groups the ranks as it
// likes. Unless commutative is set, left always comes from lower ranks than
// right. Every rank must pass an operator that computes the same thing.
//
// The result needs no freeing, and can serve any number of collectives at once
// if fn can.
func NewOp[T any](commutative bool, fn func(left, right []T)) Op {
	return elem.NewOp(commutative, fn)
}
