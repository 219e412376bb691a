// Package rdma offers the model of an RDMA card, with no card: a rank registers
// memory and hands out a key, and whoever holds the key reads, writes and updates
// that memory while its owner computes.
//
// There are no epochs and no locks. Operations from one origin on one target take
// effect in the order issued, across all the target's regions, so a flag put after
// some data never shows before it. Nothing orders them against messages or against
// other origins.
//
// A region has no element type, so every offset counts bytes.
//
// Memory from [Alloc] is reached from the same host by a plain copy or one atomic
// instruction. All else travels on the stream that carries messages, and the
// owner's library applies it, in the background if need be.
package rdma
