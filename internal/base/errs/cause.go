package errs

import (
	"errors"
	"fmt"
)

// Cause is an error in a form that can be sent to another rank.
type Cause struct {
	Code uint16
	Rank uint32 // the world rank that died or left
}

// The codes of a Cause. Those below causeCanceled index rejections.
const (
	causeCanceled = uint16(len(rejections)) + iota
	causeDied
	causeLeft
	causeRevoked
	causes
)

var rejections = [...]error{ErrCount, ErrRank, ErrType, ErrOp}

// CauseOf classifies an error.
func CauseOf(err error) Cause {
	if gone, ok := errors.AsType[*PeerError](err); ok {
		if errors.Is(gone, ErrLeft) {
			return Cause{causeLeft, uint32(gone.Rank)}
		}
		return Cause{causeDied, uint32(gone.Rank)}
	}
	if errors.Is(err, ErrRevoked) {
		return Cause{Code: causeRevoked}
	}
	for code, rejection := range rejections {
		if errors.Is(err, rejection) {
			return Cause{Code: uint16(code)}
		}
	}
	return Cause{Code: causeCanceled}
}

// Valid reports whether c could have come from CauseOf in a job of the given size.
func (c Cause) Valid(size int) bool { return c.Code < causes && c.Rank < uint32(size) }

// Err returns the error that a valid cause stands for, as told by a world rank.
func (c Cause) Err(reporter int) error {
	switch c.Code {
	case causeCanceled:
		return fmt.Errorf("%w: rank %d gave up waiting", ErrCanceled, reporter)
	case causeDied:
		return &PeerError{Rank: int(c.Rank), Err: fmt.Errorf("rank %d found it gone", reporter)}
	case causeLeft:
		return &PeerError{Rank: int(c.Rank), Err: ErrLeft}
	case causeRevoked:
		return fmt.Errorf("the communicator has been %w by rank %d", ErrRevoked, reporter)
	}
	return fmt.Errorf("%w, as rank %d found", rejections[c.Code], reporter)
}

// Death reports whether c says that a rank has died.
func (c Cause) Death() bool { return c.Code == causeDied }

// Revocation reports whether c ends all use of a communicator.
func (c Cause) Revocation() bool { return c.Code == causeRevoked }

// Rejection reports whether c is a fault in a call's arguments, which harms no other call.
func (c Cause) Rejection() bool { return c.Code < causeCanceled }
