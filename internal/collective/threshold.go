package collective

// The sizes, in bytes, from which each collective uses its algorithm for
// bandwidth. BenchmarkThreshold, in package coll, measures both sides of each.
const (
	bcastBytes         = 1 << 20   // of the buffer
	reduceBytes        = 128 << 10 // of the buffer
	allreduceBytes     = 32 << 10  // of the buffer
	reduceScatterBytes = 16 << 10  // of the whole send buffer
	scanBytes          = 16 << 10  // of the buffer, for each rank in the team
	allgatherBytes     = 16 << 10  // of the whole result
	gatherBytes        = 4 << 10   // of one rank's block, in Gather and Scatter
	alltoallBytes      = 1 << 10   // of one block
	bulkyBytes         = 4 << 10   // of one part, in the uneven forms
)

// large reports whether n bytes reach a threshold, which tests can replace.
func (t *team) large(n, threshold int) bool {
	if shrunk := t.call.Comm().Endpoint().CollectiveBytes; shrunk != 0 {
		threshold = shrunk
	}
	return n >= threshold
}
