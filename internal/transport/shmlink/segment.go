package shmlink

import (
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/weft/weft/internal/transport/ring"
	"github.com/weft/weft/shm"
)

// A rank's segment holds its control block, one word for each neighbour, and then the
// ring on which each neighbour writes to it:
//
//	0    control block
//	128  cut flags (4 each), padded to 128 bytes
//	...  rings, in the order of the neighbours' ranks
const controlBlockBytes = 128

// controlBlock is what a rank shows to all its neighbours. They read it after every
// frame, and it changes only when the rank sleeps or wakes, so it stays in all
// their caches.
type controlBlock struct {
	interest atomic.Uint32 // set by the owner, cleared by whoever rings its doorbell
	left     atomic.Uint32 // nonzero once the owner has said goodbye
	cut      atomic.Uint32 // set by a neighbour after its own cut flag
}

// These casts put atomic words in memory that Go did not allocate.

func controlBlockOf(s *shm.Segment) *controlBlock {
	return (*controlBlock)(unsafe.Pointer(&s.Bytes()[0]))
}

// cutFlag returns the word by which a neighbour tells the segment's owner that
// it has given the owner up for dead.
func cutFlag(s *shm.Segment, slot int) *atomic.Uint32 {
	return (*atomic.Uint32)(unsafe.Pointer(&s.Bytes()[controlBlockBytes+4*slot]))
}

func ringsAt(neighbours int) int { return controlBlockBytes + (4*neighbours+127)&^127 }

func segmentBytes(neighbours, ringBytes int) int {
	return ringsAt(neighbours) + neighbours*ring.Bytes(ringBytes)
}

func ringOf(s *shm.Segment, neighbours, ringBytes, slot int) []byte {
	size := ring.Bytes(ringBytes)
	return s.Bytes()[ringsAt(neighbours)+slot*size:][:size]
}

// All the rings of a host share one budget, which leaves room to spare in the
// 64 MiB that a container's /dev/shm has by default.
const (
	hostBudgetBytes = 40 << 20
	minRingBytes    = 4 << 10
	maxRingBytes    = 1 << 20 // a ring that outgrows the second-level cache streams half as fast again

	// That gain needs both ends running at once, and reserving a ring takes time.
	oversubscribedRingBytes = 512 << 10
)

func ringBytesFor(neighbours int, oversubscribed bool) int {
	share := max(hostBudgetBytes/(neighbours+1)/neighbours, minRingBytes)
	if oversubscribed {
		share = min(share, oversubscribedRingBytes)
	}
	return min(1<<(bits.Len(uint(share))-1), maxRingBytes)
}
