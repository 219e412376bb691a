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
// owner's library applies it, in the background if need be. Where memory
// cannot be shared, everything does.
//
// An operation that could go directly takes the stream while earlier ones to the same
// owner are still on it, which keeps the order. So does the first use of a region, which
// also asks to map it, and on 32-bit Arm and MIPS every atomic on a neighbour. The
// caller's own regions are reached directly, by transfers of up to 64 KiB.
//
// [proc.Job.Close] ends remote access, but leaves memory from Alloc mapped until
// [Region.Release] or [Domain.Close].
package rdma
