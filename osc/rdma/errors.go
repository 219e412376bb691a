package rdma

import (
	"fmt"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/rma"
)

// Operations wrap these errors, besides those of package proc. One that fails with
// any of them has written nothing, unless its region was released under it, and
// does not affect later ones.
var (
	// ErrKey reports a key that is zero, altered, released or of another domain.
	ErrKey = errs.ErrKey
	// ErrAccess reports an operation that the region's rights do not allow.
	ErrAccess = errs.ErrAccess
	// ErrRange reports a byte outside the region, or an atomic on an address that
	// is not a multiple of 8.
	ErrRange = errs.ErrRange
)

var (
	errClosed = fmt.Errorf("%w: the domain is closed", errs.ErrClosed)
	errNil    = fmt.Errorf("weft: the domain or region is nil, as a call that fails returns it: %w", errs.ErrClosed)
)

// explain names an operation in its error. The owner is nil if the key does not say.
func (d *Domain) explain(verb string, owner *member, offset int64, size int, err error) error {
	operation := fmt.Sprintf("%s of %d bytes at byte %d", verb, size, offset)
	if owner != nil {
		operation += fmt.Sprintf(" of a region of rank %d", d.comm.Group().Rank(owner.peer.Rank))
	}
	return d.comm.Wrap(operation, err)
}

// explainer is a domain as its operations see it.
type explainer Domain

func (x *explainer) Explain(o *rma.Op, owner int, err error) error {
	verb := "Put"
	if o.Reads() {
		verb = "Get"
	}
	return (*Domain)(x).explain(verb, &x.members[x.comm.Group().Rank(owner)], o.Offset, o.Size(), err)
}
