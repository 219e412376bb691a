package proc

import "github.com/weft/weft/internal/fault"

// Calls wrap these errors; match them with [errors.Is]. A call whose context
// ends wraps the context's error.
var (
	// ErrRank reports a rank that is not in the communicator.
	ErrRank = fault.ErrRank
	// ErrTag reports a tag outside 0 to MaxTag.
	ErrTag = fault.ErrTag
	// ErrType reports an element type that holds pointers, or that is not the
	// one that the other rank used.
	ErrType = fault.ErrType
	// ErrOp reports an operator that does not suit the call or the element type.
	ErrOp = fault.ErrOp
	// ErrCount reports lengths that are out of range or disagree.
	ErrCount = fault.ErrCount
	// ErrTruncated reports a message of which only a part was stored.
	ErrTruncated = fault.ErrTruncated
	// ErrCanceled reports an operation that this rank or another gave up.
	ErrCanceled = fault.ErrCanceled
	// ErrClosed reports the use of something that has been closed or freed.
	ErrClosed = fault.ErrClosed
	// ErrLeft is wrapped by the PeerError of a rank that left rather than died.
	ErrLeft = fault.ErrLeft
)

// PeerError reports that a rank which a call needed has died or left. Find it,
// as *PeerError, with [errors.As]. Its field Rank is that rank's number in the
// world, and its field Err, which it unwraps to, is [ErrLeft] or says how the
// death was noticed.
type PeerError = fault.PeerError
