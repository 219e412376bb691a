// Package coll provides collective operations: calls that every rank of a
// communicator makes, in the same order.
//
// Calls on one communicator are matched by that order, so goroutines that run
// collectives at the same time each need their own, from [proc.Comm.Dup]. Only
// [Barrier] promises that other ranks have entered the call.
//
// # Forms
//
// A nonblocking form, such as [Iallreduce], takes its place in the order at once, and
// completes with no further call. Its request owns the buffers until then. A persistent
// form, such as [AllreduceInit], returns an inactive request and involves no other rank;
// each [proc.Request.Start] is then a nonblocking call, with no allocation. The ranks may
// use different forms for one call.
//
// # Buffers
//
// Send and recv may overlap, with the result that copying send first would give.
// Passing one slice as both works in place; in [Gather], [Scatter] and
// [Allgather] that slice is the whole array, with the caller's block at its place.
// Arguments that only the root uses may be nil elsewhere.
//
// # Memory
//
// Long buffers go in pieces, so scratch memory does not grow with them, except that:
//
//   - [Alltoall] in place takes up to 64 KiB for each rank, if that is more than a piece.
//   - [ReduceScatter] copies send if recv overlaps it elsewhere than at its start or at
//     the caller's block.
//   - [AlltoallvInto] and [AlltoallLayout] copy send if it overlaps recv.
//   - The gathers and Alltoall with layouts copy the caller's own part, if layouts
//     scatter both ends of it.
//   - Short blocks that a rank passes on for others take up to 16 KiB for each rank.
//
// # Reductions
//
// A reduction gives x0 op x1 op ... in rank order, whatever the root. Terms may be
// regrouped, and are reordered only if the operator commutes. The grouping depends
// only on the lengths and on how the ranks lie on hosts and processors, so
// floating-point results are the same on every run, and on every rank of an
// [Allreduce].
//
// # Errors
//
// A bad root, operator, type or length, on any rank, rejects that one call. The
// ranks that needed it get the same error, and the next collective works. So do ranks
// that disagree about those, or about which collective they are in, which is [proc.ErrOp].
// A panic in an operator reaches the caller of a blocking collective. A request gives
// it as ErrOp, and so do the other ranks: a reduction with an operator from [proc.NewOp]
// ends with a barrier, so that no rank succeeds where another panics.
//
// A call that ends because of its context or a lost rank breaks the communicator's
// collectives from that call on: other members get [proc.ErrCanceled] or the same
// *[proc.PeerError]. Messages and other communicators still work. After any error
// the contents of recv are unspecified. Once a member has died, a call waits under a
// second for one that has not entered it.
package coll
