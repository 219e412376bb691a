package collective

// The sizes, in bytes, from which each collective uses its algorithm for
// bandwidth. The program in internal/collective/thresholds measures both sides of each.
const (
	bcastBytes         = 2 << 20   // of the buffer
	reduceBytes        = 2 << 20   // of the buffer
	allreduceBytes     = 512 << 10 // of the buffer
	reduceScatterBytes = 16 << 10  // of the whole send buffer
	scanBytes          = 8 << 10   // of the buffer, for each rank in the team
	allgatherBytes     = 16 << 10  // of the whole result
	gatherBytes        = 16 << 10  // of one rank's block, in Gather and Scatter
	alltoallBytes      = 8 << 10   // of one block
	longPartBytes      = 8 << 10   // of one part, in the uneven forms that allocate
	hostPartBytes      = 256       // in place of the last two, where messages are cheap
)

// On the board, the sizes up to which each collective takes a single round.
const (
	allreduceBoardBytes     = 128 << 10 // of the buffer, times the other ranks
	reduceBoardBytes        = 128 << 10 // of the buffer
	reduceScatterBoardBytes = 64 << 10  // of the whole send buffer
	scanBoardBytes          = 256 << 10 // of the buffer, times the ranks
	moveBoardBytes          = 128 << 10 // of what a rank posts in Gather, Scatter and Alltoall
)

// From this size of one rank's data, Bcast and Allgather leave the board if that is from proc.Alloc.
const allocatedBytes = 256 << 10

// Long buffers go in pieces, which bounds the scratch, and on the board in stretches of those.
const (
	pieceBytes = 2 << 20
	postBytes  = 64 << 10
)

// fitsBoard reports whether n bytes can be posted at once, and are within a threshold.
// What the inline path would take always is, since that does not ask.
func (t *team) fitsBoard(n, threshold int) bool {
	return n <= t.call.MaxInline() || n <= t.maxPost && !t.large(n, threshold+1)
}

// pieceBytes returns the length of a piece, in whole elements.
func (t *team) pieceBytes(unit int) int {
	const shrunkPieces = 64 // times the threshold
	n := pieceBytes
	if shrunk := t.call.Comm().Endpoint().CollectiveBytes; shrunk > 1 && shrunk < n/shrunkPieces {
		n = shrunk * shrunkPieces
	}
	return whole(n, unit)
}

// whole rounds n bytes down to whole elements, but to no fewer than one.
func whole(n, unit int) int {
	if unit&(unit-1) == 0 {
		return max(n&^max(unit-1, 0), unit)
	}
	return max(n-n%unit, unit)
}

// largePart is large for the threshold of a block or a part that other ranks could pass on.
func (t *team) largePart(n, threshold int) bool {
	if t.oneHost {
		threshold = hostPartBytes
	}
	return t.large(n, threshold)
}

// large reports whether n bytes reach a threshold, which tests can replace.
func (t *team) large(n, threshold int) bool {
	if shrunk := t.call.Comm().Endpoint().CollectiveBytes; shrunk != 0 {
		threshold = shrunk
	}
	return n >= threshold
}
