package service

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weft/weft/internal/base/errs"
)

// ErrMethod reports a call of a method that its rank does not have.
var ErrMethod = errors.New("unknown method")

// A Failure is a handler's error or panic, as its caller hears of it.
type Failure struct {
	Text     string
	Panicked bool
	Matches  error // one of the errors that travel, or nil
}

func (f *Failure) Error() string { return f.Text }

// An outcome says how a request has ended.
type outcome uint16

const (
	replied outcome = iota
	dropped         // its caller has given up
	closed
	unknown
	panicked
	failed // and each value above this one stands for an error that travels
)

// travelling are the errors that a caller can match in its handler's.
var travelling = []error{context.DeadlineExceeded, context.Canceled, errs.ErrType, errs.ErrCount}

const maxErrorBytes = 64 << 10

func outcomeOf(err error) outcome {
	return failed + outcome(1+slices.IndexFunc(travelling, func(known error) bool { return errors.Is(err, known) }))
}

func (o outcome) valid() bool { return o <= failed+outcome(len(travelling)) }

// result returns what a call does whose response has this outcome.
func (o outcome) result(body []byte) ([]byte, error) {
	switch o {
	case replied:
		return body, nil
	case dropped, closed:
		return nil, fmt.Errorf("%w: that rank has closed the endpoint", errs.ErrClosed)
	case unknown:
		return nil, ErrMethod
	case panicked, failed:
		return nil, &Failure{Text: string(body), Panicked: o == panicked}
	}
	return nil, &Failure{Text: string(body), Matches: travelling[o-failed-1]}
}
