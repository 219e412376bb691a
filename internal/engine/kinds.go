package engine

import "github.com/weft/weft/internal/transport"

// The kinds of frame, besides transport.Data. The layer that handles each one
// documents its fields.
const (
	kindNews transport.Kind = iota + 1

	// Point-to-point messages.
	KindEager
	KindOffer
	KindAccept
	KindWithdraw
	KindCredit
	KindVerdict
	KindAgree

	// Remote memory access.
	KindWrites
	KindPut
	KindGet
	KindUpdate
	KindReply
	KindControl

	kinds // links keep the two highest values for themselves
)
