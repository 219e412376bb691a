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

// A ShortHeader is a Header whose Size is zero, packed so that it is passed in registers.
type ShortHeader struct {
	Lead         uint64 // Kind, Flags, Code and ID; with only a Kind, it is that Kind
	Scope, Place uint64
}

// Short returns h without its Size.
func (h *Header) Short() ShortHeader {
	return ShortHeader{uint64(h.Kind) | uint64(h.Flags)<<8 | uint64(h.Code)<<16 | uint64(h.ID)<<32, h.Scope, h.Place}
}

// Header unpacks h.
func (h ShortHeader) Header() Header {
	return Header{Kind(h.Lead), uint8(h.Lead >> 8), uint16(h.Lead >> 16), uint32(h.Lead >> 32), h.Scope, h.Place, 0}
}

// Put encodes h into b.
func (h ShortHeader) Put(b *[ShortHeaderBytes]byte) {
	binary.LittleEndian.PutUint64(b[:], h.Lead)
	binary.LittleEndian.PutUint64(b[8:], h.Scope)
	binary.LittleEndian.PutUint64(b[16:], h.Place)
}

// GetShortHeader decodes b.
func GetShortHeader(b *[ShortHeaderBytes]byte) ShortHeader {
	return ShortHeader{binary.LittleEndian.Uint64(b[:]), binary.LittleEndian.Uint64(b[8:]), binary.LittleEndian.Uint64(b[16:])}
}

// Put encodes h at the start of b.
func (h *Header) Put(b []byte) {
	binary.LittleEndian.PutUint64(b[ShortHeaderBytes:], h.Size)
	h.Short().Put((*[ShortHeaderBytes]byte)(b))
}

// Get decodes h from the start of b.
func (h *Header) Get(b []byte) {
	h.GetShort((*[ShortHeaderBytes]byte)(b))
	h.Size = binary.LittleEndian.Uint64(b[ShortHeaderBytes:])
}

// GetShort decodes h from a ShortHeader.
func (h *Header) GetShort(b *[ShortHeaderBytes]byte) {
	w := binary.LittleEndian.Uint64(b[:])
	h.Kind, h.Flags, h.Code, h.ID = Kind(w), uint8(w>>8), uint16(w>>16), uint32(w>>32)
	h.Scope, h.Place, h.Size = binary.LittleEndian.Uint64(b[8:]), binary.LittleEndian.Uint64(b[16:]), 0
}
