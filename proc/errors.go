package proc

import "github.com/weft/weft/internal/base/errs"

// Calls wrap these errors; match them with [errors.Is]. A call whose context
// ends wraps the context's error.
var (
	// ErrRank reports a rank that is not in the communicator.
	ErrRank = errs.ErrRank
	// ErrTag reports a tag outside 0 to MaxTag.
	ErrTag = errs.ErrTag
	// ErrType reports an element type that holds pointers, or that is not the
	// one that the other rank used.
	ErrType = errs.ErrType
	// ErrOp reports an operator that does not suit the call or the element type.
	ErrOp = errs.ErrOp
	// ErrCount reports lengths that are out of range or disagree.
	ErrCount = errs.ErrCount
	// ErrTruncated reports a message of which only a part was stored.
	ErrTruncated = errs.ErrTruncated
	// ErrCanceled reports an operation that this rank or another gave up.
	ErrCanceled = errs.ErrCanceled
	// ErrClosed reports the use of something that has been closed or freed.
	ErrClosed = errs.ErrClosed
	// ErrRevoked reports the use of a communicator on which a member has called Revoke.
	ErrRevoked = errs.ErrRevoked
	// ErrLeft is wrapped by the PeerError of a rank that left rather than died.
	ErrLeft = errs.ErrLeft
)

// PeerError reports that a rank which a call needed has died or left. Find it,
// as *PeerError, with [errors.As]. Its field Rank is that rank's number in the
// world, and its field Err, which it unwraps to, is [ErrLeft] or says how the
// death was noticed.
type PeerError = errs.PeerError
