// Package pages provides large zeroed buffers that are private to the process.
// They are mapped outside the heap where the system can do that, so they cost no
// memory until used, and do not make the collector run less often.
//
// It also keeps all of weft's mappings from using up those that a process may have.
package pages

// mapped says whether buffers are mappings. It is decided once, so that Free need
// not be told where a buffer came from.
var mapped = canMap

// Allocate returns size zeroed bytes, aligned for any element. Size must be
// positive. A lack of memory is an error, and never a reason to try the heap,
// where it would end the process.
func Allocate(size int) ([]byte, error) {
	if !mapped {
		const unpacked = 16 // The heap packs smaller buffers together, unaligned.
		return make([]byte, size, max(size, unpacked)), nil
	}
	if err := ClaimMapping(); err != nil {
		return nil, err
	}
	mem, err := mapPages(size)
	if err != nil {
		ReturnMapping()
		return nil, err
	}
	adviseHugePages(mem)
	return mem, nil
}

// Free gives back a buffer exactly as Allocate returned it.
func Free(mem []byte) {
	// The claim is not returned, since the system may have joined the buffer to another mapping.
	if mapped && mem != nil {
		unmapPages(mem)
		forgetRefusal()
	}
}
