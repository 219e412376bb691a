package transport

import "encoding/binary"

// The sizes of an encoded Header, with its Size and without.
const (
	HeaderBytes      = 32
	ShortHeaderBytes = 24
)

// Kind selects the handler that receives a frame.
type Kind uint8

// Data is the one kind that links know. Its body is a run of bytes from a long
// transfer, so a link may deliver it in pieces, each under the same header.
const Data Kind = 0

// Header opens every frame. Its handler gives the fields their meaning.
type Header struct {
	Kind  Kind
	Flags uint8
	Code  uint16 // a small operand or a result
	ID    uint32 // the transfer or request that the frame belongs to
	Scope uint64 // the communicator, window or region that it concerns
	Place uint64 // a tag or an offset
	Size  uint64 // a length, usually of more than this frame's body
}

// Put encodes h at the start of b.
func (h *Header) Put(b []byte) {
	binary.LittleEndian.PutUint64(b[ShortHeaderBytes:], h.Size)
	h.PutShort((*[ShortHeaderBytes]byte)(b))
}

// PutShort encodes h without its Size.
func (h *Header) PutShort(b *[ShortHeaderBytes]byte) {
	binary.LittleEndian.PutUint64(b[:], uint64(h.Kind)|uint64(h.Flags)<<8|uint64(h.Code)<<16|uint64(h.ID)<<32)
	binary.LittleEndian.PutUint64(b[8:], h.Scope)
	binary.LittleEndian.PutUint64(b[16:], h.Place)
}

// Get decodes h from the start of b.
func (h *Header) Get(b []byte) {
	h.GetShort((*[ShortHeaderBytes]byte)(b))
	h.Size = binary.LittleEndian.Uint64(b[ShortHeaderBytes:])
}

// GetShort decodes a header without its Size, which it takes to be zero.
func (h *Header) GetShort(b *[ShortHeaderBytes]byte) {
	w := binary.LittleEndian.Uint64(b[:])
	h.Kind, h.Flags, h.Code, h.ID = Kind(w), uint8(w>>8), uint16(w>>16), uint32(w>>32)
	h.Scope, h.Place, h.Size = binary.LittleEndian.Uint64(b[8:]), binary.LittleEndian.Uint64(b[16:]), 0
}
