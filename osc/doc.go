// Package osc provides one-sided communication. Each rank exposes a window of its
// memory, and the others put to it, get from it and accumulate into it. The target
// takes no part: operations finish even while it computes or sleeps.
//
// # Epochs
//
// Operations are issued inside an epoch, and are complete when it ends. Until then
// they own their buffers. There are three ways to make one:
//
//   - [Window.Fence], which all ranks call, suits programs that move in step.
//   - [Window.Post], [Window.Start], [Window.Complete] and [Window.Wait] involve
//     only the ranks that talk to each other.
//   - [Window.Lock] and [Window.LockAll] involve only the origin. Inside them,
//     [Window.Flush] completes operations without ending the epoch.
//
// Epochs and locks belong to the rank, and any of its goroutines may issue and
// flush at once. Issuing never waits for another rank.
//
// # Order
//
// A Put or a Get has no order against another access to the same elements, unless
// a flush or the end of an epoch comes between. The accumulating calls are atomic
// for each element, and those from one origin take effect in the order issued.
// That holds among the calls on one window and element type, and not against
// sync/atomic or anything else that reaches the same memory.
//
// # Paths
//
// An origin reaches directly the allocated parts of ranks that share memory with it,
// and its own part unless the window is dynamic. All else goes as messages, and so do
// updates of elements that the processor cannot update atomically, such as complex128.
// On Linux, among more ranks than processors, the kernel copies a long Put or Get on a
// neighbour's created part, where it may.
//
// A long direct update keeps other updates out of the target's part for a few thousand
// elements at a time. If its process is stopped just then, theirs stay pending until it
// goes on. Issuing still never waits, and flushes still obey their contexts.
//
// # Failure
//
// A window breaks, on every rank, if a member dies, leaves in the middle of an
// epoch, or gives up a call that the others depend on. Its pending and later calls
// then give the cause, and [Window.Free] becomes local. A Put that fails leaves its
// range unspecified: that may even hold what its buffer held just after the failure.
package osc
