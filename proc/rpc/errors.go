package rpc

import (
	"fmt"

	"github.com/weft/weft/internal/service"
	"github.com/weft/weft/proc"
)

// ErrMethod reports a call of a method that its rank has no handler for.
var ErrMethod = service.ErrMethod

var errNil = fmt.Errorf("weft: the endpoint is nil: %w", proc.ErrClosed)

// A HandlerError is a handler's error or panic, as its caller gets it. Only the text travels, up to
// 64 KiB. It still matches [context.Canceled], [context.DeadlineExceeded], [proc.ErrType] or
// [proc.ErrCount] if the handler's error did.
type HandlerError struct {
	Text     string
	Panicked bool // the handler's rank has logged the stack, and goes on serving

	matches error
}

func (e *HandlerError) Error() string {
	if e.Panicked {
		return "the handler panicked: " + e.Text
	}
	return e.Text
}

func (e *HandlerError) Unwrap() error { return e.matches }
