package proc

import (
	"context"
	"unsafe"

	"github.com/weft/weft/internal/pt2pt"
)

// Request stands for a nonblocking operation, which owns its buffer until the
// request completes. It completes with no further call. A nil request counts as
// complete. Only the request of a receive has a meaningful [Status].
type Request pt2pt.Request

func (r *Request) inner() *pt2pt.Request { return (*pt2pt.Request)(r) }

// inner views a slice of requests as what they are, with no copy. The two pointer
// types have the same underlying one.
func inner(reqs []*Request) []*pt2pt.Request { return *(*[]*pt2pt.Request)(unsafe.Pointer(&reqs)) }

// Wait waits for r to complete and returns its result, as often as it is asked.
// If the context ends first, r stays pending.
func (r *Request) Wait(ctx context.Context) (Status, error) {
	status, err := r.inner().Wait(ctx)
	return Status(status), err
}

// Test reports whether r has completed, and if so returns its result.
func (r *Request) Test() (Status, bool, error) {
	status, done, err := r.inner().Test()
	return Status(status), done, err
}

// Done returns a channel that is closed when r completes, for use in a select.
// Waking a goroutine that way takes some tens of microseconds more than Wait.
func (r *Request) Done() <-chan struct{} { return r.inner().Done() }

// Cancel withdraws a receive that no message has matched, and reports whether it
// did. Wait then gives [ErrCanceled]. On any other request it does nothing.
func (r *Request) Cancel() bool { return r.inner().Cancel() }

// WaitAll waits for all the requests, even after one has failed, and joins their
// errors. If the context ends first, the unfinished ones stay pending.
func WaitAll(ctx context.Context, reqs ...*Request) error {
	return pt2pt.WaitAll(ctx, inner(reqs))
}

// WaitAny waits for one of the requests that are not nil, and returns its index
// and result. It returns the same one again unless the caller sets it to nil. The
// index is [Undefined] if all are nil, or if the context ends.
func WaitAny(ctx context.Context, reqs ...*Request) (int, Status, error) {
	i, status, err := pt2pt.WaitAny(ctx, inner(reqs))
	return i, Status(status), err
}

// WaitSome waits until at least one of the requests that are not nil has completed,
// and returns the indices of all that have, in ascending order, with their errors joined.
// [Request.Wait] gives each one's own result at once. As with [WaitAny], the caller sets
// those to nil that it has dealt with. There are no indices if all are nil, or if the
// context ends.
func WaitSome(ctx context.Context, reqs ...*Request) ([]int, error) {
	return pt2pt.WaitSome(ctx, inner(reqs))
}

// TestAll reports whether all the requests have completed, and if so joins their errors.
func TestAll(reqs ...*Request) (bool, error) { return pt2pt.TestAll(inner(reqs)) }

// TestAny reports whether [WaitAny] would return at once, and if so returns what it would.
// Otherwise the index is [Undefined].
func TestAny(reqs ...*Request) (int, Status, bool, error) {
	i, status, done, err := pt2pt.TestAny(inner(reqs))
	return i, Status(status), done, err
}
