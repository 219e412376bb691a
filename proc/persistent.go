package proc

import (
	"errors"

	"github.com/weft/weft/internal/elem"
)

// SendInit returns a persistent request, which does an [Isend] of buf each time it is
// started, with no allocation. It is inactive until [Request.Start], and again once it
// has completed. An inactive request counts as complete, and gives its last result. It
// does not own its buffer, and needs no freeing.
func SendInit[T any](c *Comm, dst, tag int, buf []T) (*Request, error) {
	return SendLayoutInit(c, dst, tag, buf, nil)
}

// RecvInit is [SendInit] for an [Irecv].
func RecvInit[T any](c *Comm, src, tag int, buf []T) (*Request, error) {
	return RecvLayoutInit(c, src, tag, buf, nil)
}

// SendLayoutInit is [SendInit] for an [IsendLayout].
func SendLayoutInit[T any](c *Comm, dst, tag int, buf []T, l *Layout) (*Request, error) {
	b, err := elem.Scatter(buf, l.inner(), false)
	if err != nil {
		return nil, c.refuse("SendLayoutInit", err)
	}
	r, err := c.inner().SendInit(dst, tag, b)
	return (*Request)(r), err
}

// RecvLayoutInit is [SendInit] for an [IrecvLayout].
func RecvLayoutInit[T any](c *Comm, src, tag int, buf []T, l *Layout) (*Request, error) {
	b, err := elem.Scatter(buf, l.inner(), true)
	if err != nil {
		return nil, c.refuse("RecvLayoutInit", err)
	}
	r, err := c.inner().RecvInit(src, tag, b)
	return (*Request)(r), err
}

// Start begins the operation of a persistent request, and never waits. It fails, and
// does nothing, only if r is not persistent or is still under way. The operation's own
// error comes through the request. On a nil request it does nothing.
func (r *Request) Start() error { return r.inner().Start() }

// StartAll starts the requests in order, even after one has been refused, and joins the
// errors of those.
func StartAll(reqs ...*Request) error {
	var failures []error
	for _, r := range reqs {
		if err := r.Start(); err != nil {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}
