package transport

import "encoding/binary"

// HeaderBytes is the size of an encoded Header.
const HeaderBytes = 32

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
	_ = b[HeaderBytes-1]
	binary.LittleEndian.PutUint64(b, h.lead())
	binary.LittleEndian.PutUint64(b[8:], h.Scope)
	binary.LittleEndian.PutUint64(b[16:], h.Place)
	binary.LittleEndian.PutUint64(b[24:], h.Size)
}

func (h *Header) lead() uint64 {
	return uint64(h.Kind) | uint64(h.Flags)<<8 | uint64(h.Code)<<16 | uint64(h.ID)<<32
}

// Is reports whether h is what b starts with, apart from its Size.
func (h *Header) Is(b []byte) bool {
	_ = b[HeaderBytes-1]
	return binary.LittleEndian.Uint64(b) == h.lead() && binary.LittleEndian.Uint64(b[8:]) == h.Scope && binary.LittleEndian.Uint64(b[16:]) == h.Place
}

// Get decodes h from the start of b.
func (h *Header) Get(b []byte) {
	_ = b[HeaderBytes-1]
	w := binary.LittleEndian.Uint64(b)
	h.Kind, h.Flags, h.Code, h.ID = Kind(w), uint8(w>>8), uint16(w>>16), uint32(w>>32)
	h.Scope = binary.LittleEndian.Uint64(b[8:])
	h.Place = binary.LittleEndian.Uint64(b[16:])
	h.Size = binary.LittleEndian.Uint64(b[24:])
}
