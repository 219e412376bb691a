package osc

import (
	"errors"

	"github.com/weft/weft/internal/fault"
)

// Calls wrap these errors, besides those of package proc. A call that gives one
// has changed nothing, and the window remains usable.
var (
	// ErrSync reports a call that the open epoch, or the lack of one, does not allow.
	ErrSync = errors.New("wrong epoch")
	// ErrRange reports an access outside the target's window.
	ErrRange = fault.ErrRange
	// ErrAssert reports an assertion that the call does not take.
	ErrAssert = errors.New("invalid assertion")
)
