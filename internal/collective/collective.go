// Package collective holds the collective algorithms, one a file, over bytes.
//
// Each runs inside a pt2pt.Call, which keeps the first error and makes later
// transfers do nothing, so an algorithm reads as if nothing could fail.
//
// Where a collective has two algorithms, both open with the same exchanges. Ranks
// whose lengths disagree, and that therefore choose differently, still meet and
// find out.
//
// The exported functions, which choose among the algorithms, do nothing on a
// call that has failed. In the costs, p is the number of ranks and n the bytes in
// the largest buffer.
package collective

// Kind names a collective, so that ranks which call different ones can be told.
type Kind = uint8

// The collectives.
const (
	KindBarrier Kind = iota
	KindBcast
	KindReduce
	KindAllreduce
	KindScan
	KindExscan
	KindReduceScatter
	KindGather
	KindScatter
	KindAllgather
	KindAlltoall
	KindGatherv
	KindScatterv
	KindAllgatherv
	KindAlltoallv
	kindSplit
	kindDupAndShare
)
