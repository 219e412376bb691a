package shmlink

import (
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/internal/transport/onecopy"
	"github.com/weft/weft/internal/transport/ring"
	"github.com/weft/weft/shm"
)

// A rank's segment holds its control block, one word for each neighbour, the ring on which
// each neighbour writes to it, and what it writes for them:
//
//	0    control block
//	256  cut flags (4 each), padded to 128 bytes
//	...  rings, in the order of the neighbours' ranks
//	...  slots for single copies
//	...  bulk area, if any
const controlBlockBytes = 256

// controlBlock is what a rank shows to all its neighbours. They read its first line after
// every frame. That changes only when the rank sleeps or wakes, or a neighbour falls
// silent or speaks again, so it stays in all their caches.
type controlBlock struct {
	// The owner sets a transport.Interest here, and above it how often it has done so.
	// Whoever rings its doorbell clears it.
	interest atomic.Uint32
	left     atomic.Uint32 // nonzero once the owner has said goodbye
	cut      atomic.Uint32 // set by a neighbour after its own cut flag

	// The owner polls only the rings whose bits are set here. A neighbour sets its
	// bit after a frame, and the owner clears those of quiet rings.
	announced atomic.Uint32

	_      [48]byte
	filter [transport.FilterWords]atomic.Uint32 // for transport.OnTopic

	// Nonzero while the owner has yielded its processor. It is only a hint, so it is stored with no
	// barrier, and it changes so often that it has a pair of lines to itself.
	yielded uint32
}

// armingShift is where the count in an interest word starts.
const armingShift = 8

// announcedBit returns a neighbour's bit. On a host of many ranks, several share each.
func announcedBit(slot int) uint32 { return 1 << (uint(slot) % 32) }

// eventsOf returns the events that a frame is for c's owner.
func (c *controlBlock) eventsOf(h transport.ShortHeader, flags transport.SendFlags) transport.Interest {
	events := transport.OnFrame
	if flags&transport.Urgent != 0 {
		events |= transport.OnUrgent
	}
	scope, tag := h.Topics()
	if transport.Kind(h.Lead) == transport.Data || c.admits(scope) || c.admits(tag) {
		events |= transport.OnTopic
	}
	return events
}

func (c *controlBlock) admits(topic transport.Topic) bool {
	word, mask := topic.Bit()
	return c.filter[word].Load()&mask != 0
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
	return ringsAt(neighbours) + neighbours*ring.Bytes(ringBytes) + onecopy.TableBytes
}

func slotsOf(s *shm.Segment, neighbours, ringBytes int) []byte {
	return s.Bytes()[segmentBytes(neighbours, ringBytes)-onecopy.TableBytes:][:onecopy.TableBytes]
}

func bulkOf(s *shm.Segment, neighbours, ringBytes int) []byte {
	return s.Bytes()[segmentBytes(neighbours, ringBytes):]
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

// bulkBytesFor returns the size of a bulk area, which a rank with large rings does without. The
// areas of a host take at most half of what its rings leave free in the folder.
func bulkBytesFor(neighbours, ringBytes int, free uint64) int {
	const minBytes = 2 * frameBytes
	share := (int64(free/uint64(neighbours+1)) - int64(segmentBytes(neighbours, ringBytes))) / 2
	if ringBytes >= 4*frameBytes || share < minBytes {
		return 0
	}
	return int(min(share, maxRingBytes)) &^ (pieceBytes - 1)
}
