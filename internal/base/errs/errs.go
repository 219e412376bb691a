// Package errs holds the errors that several layers raise and that the public
// packages export, so that errors.Is works whichever layer noticed.
package errs

import (
	"errors"
	"fmt"
)

// The kinds of misuse and of ending. Package proc documents each.
var (
	ErrRank      = errors.New("invalid rank")
	ErrTag       = errors.New("invalid tag")
	ErrType      = errors.New("invalid element type")
	ErrOp        = errors.New("invalid operator")
	ErrCount     = errors.New("invalid count")
	ErrTruncated = errors.New("message truncated")
	ErrCanceled  = errors.New("canceled")
	ErrClosed    = errors.New("closed")
	ErrRevoked   = errors.New("revoked")
	ErrLeft      = errors.New("left the job")
)

// PeerError reports that a rank which an operation needed has died or left.
type PeerError struct {
	Rank int   // its rank in the world
	Err  error // ErrLeft, or how its death was noticed
}

func (e *PeerError) Error() string {
	if errors.Is(e.Err, ErrLeft) {
		return fmt.Sprintf("rank %d %v", e.Rank, e.Err)
	}
	return fmt.Sprintf("rank %d died: %v", e.Rank, e.Err)
}

func (e *PeerError) Unwrap() error { return e.Err }

// The errors of one-sided access. Packages osc and rdma document each.
var (
	ErrRange  = errors.New("out of range")
	ErrKey    = errors.New("invalid key")
	ErrAccess = errors.New("access not granted")
)

// Describe returns an error that matches a cause, and whose text is only the given one.
func Describe(cause error, text string) error { return &described{cause, text} }

type described struct {
	cause error
	text  string
}

func (e *described) Error() string { return e.text }
func (e *described) Unwrap() error { return e.cause }
