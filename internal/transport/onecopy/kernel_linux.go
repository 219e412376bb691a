//go:build !weft_portable

package onecopy

import (
	"crypto/rand"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const kernelCopies = true

// A process is known by its id, which means another or none in a different container and after
// its end. So each read also fetches a random proof from it, and is its own probe.
type process struct {
	id      int64
	proofAt uint64
	proof   [16]byte
}

var ownProof = func() *[16]byte {
	proof := new([16]byte)
	rand.Read(proof[:])
	return proof
}()

func thisProcess() process { return process{int64(os.Getpid()), addressOf(ownProof[:]), *ownProof} }

// read copies from an address in the process, and reports whether it could. The call is not
// raw, since a fault can block it. Its buffers must be passed by address.
func (p *process) read(to []byte, address uint64) bool {
	var proof [16]byte
	local := [...]unix.Iovec{{Base: &proof[0]}, {Base: &to[0]}}
	local[0].SetLen(len(proof))
	local[1].SetLen(len(to))
	remote := [...]unix.RemoteIovec{{Base: uintptr(p.proofAt), Len: len(proof)}, {Base: uintptr(address), Len: len(to)}}
	n, _, errno := unix.Syscall6(unix.SYS_PROCESS_VM_READV, uintptr(p.id),
		uintptr(unsafe.Pointer(&local)), uintptr(len(local)), uintptr(unsafe.Pointer(&remote)), uintptr(len(remote)), 0)
	if errno == 0 && proof != p.proof {
		clear(to) // they are another process's bytes
	}
	return errno == 0 && int(n) == len(proof)+len(to) && proof == p.proof
}
