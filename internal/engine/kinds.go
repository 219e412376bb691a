package engine

import "github.com/weft/weft/internal/transport"

// The kinds of frame, besides transport.Data. The layer that handles each one
// documents its fields.
const (
	kindDepartures transport.Kind = iota + 1

	// Point-to-point messages.
	KindEager
	KindOffer
	KindAccept
	KindWithdraw
	KindCredit
	KindRevoke
	KindAgree
	KindInquiry
	KindAnswer

	// Remote memory access.
	KindWrites
	KindPut
	KindGet
	KindUpdate
	KindReply
	KindControl

	// More of point-to-point messages.
	KindRefuse
	KindStarved
	KindSolicit

	kindProbe

	KindFreed
	KindCheck

	// Calls between ranks.
	KindRequest
	KindResponse
	KindCancel

	kinds // links keep the two highest values for themselves
)
