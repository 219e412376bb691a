package rcache

import "errors"

var (
	// ErrClosed reports an attempt to add to a closed cache or to close it again.
	ErrClosed = errors.New("the cache is closed")

	// ErrNotHeld reports a Ref that is zero, already released or from another
	// cache.
	ErrNotHeld = errors.New("the reference is zero, already released or from another cache")

	// ErrInUse reports that a cache was closed with references unreleased.
	ErrInUse = errors.New("entries are still in use")
)
