package collective

// The sizes, in bytes, from which each collective uses its algorithm for
// bandwidth. The program in internal/collective/thresholds measures both sides of each.
const (
	bcastBytes         = 2 << 20   // of the buffer
	reduceBytes        = 2 << 20   // of the buffer
	allreduceBytes     = 512 << 10 // of the buffer
	reduceScatterBytes = 16 << 10  // of the whole send buffer
	scanBytes          = 16 << 10  // of the buffer, for each rank in the team
	allgatherBytes     = 16 << 10  // of the whole result
	gatherBytes        = 8 << 10   // of one rank's block, in Gather and Scatter
	alltoallBytes      = 256       // of one block
	longPartBytes      = 1 << 10   // of one part, in the uneven forms
)

// large reports whether n bytes reach a threshold, which tests can replace.
func (t *team) large(n, threshold int) bool {
	if shrunk := t.call.Comm().Endpoint().CollectiveBytes; shrunk != 0 {
		threshold = shrunk
	}
	return n >= threshold
}
