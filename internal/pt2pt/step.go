package pt2pt

import (
	"fmt"
	"iter"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/elem"
)

// A blocking call takes its algorithm's steps one after another, and waits in those that must.
// A scheduled one halts there instead, as if it had failed, and its algorithm returns. Later
// the algorithm is run again from the top, and the steps that are done are passed over. So
// one text serves both, and the schedule is a count.
//
// For that, an algorithm comes to the same steps in the same order on every run, and changes
// memory only in steps.
type steps struct {
	cursor
	scratch   []*pool.Buffer
	keepsMuch bool // one of those is too large to keep for the next call
}

// A cursor is how far an algorithm has come.
type cursor struct {
	step, done int  // the steps that this run has come to, and those that any has finished
	scratches  int  // the buffers that this run has asked for
	pieceAt    int  // where the piece under way starts
	round      int  // the latest on the board
	seat       int  // the first whose post of that round has yet to be seen
	hadRound   bool // this run has come to one
	halted     bool
	owes       bool // other members may need what this run has halted short of
}

// Due begins a step, and reports whether to do it: that it has not been, and can be now.
func (k *Call) Due() bool {
	k.step++
	if k.step <= k.done || k.halted {
		return false
	}
	k.done = k.step
	return true
}

// dueToOthers is Due for a step that other members wait for.
func (k *Call) dueToOthers() bool { return !k.Halted() && k.Due() }

// Halted reports whether the steps so far are unfinished, so that what they were to deliver
// must not be used. The algorithm may then return early, so the call is taken to owe the rest.
func (k *Call) Halted() bool {
	if k.halted {
		k.owes = true
	}
	return k.halted
}

// Copy is a step that copies.
func (k *Call) Copy(dst, src []byte) {
	if k.Due() {
		elem.Copy(dst, src)
	}
}

// pause waits, within a step, until something has happened that concerns the call. It reports
// false if the step must be left unfinished.
func (k *Call) pause(rank int) bool {
	e := k.comm.ep.Engine
	k.stallOn(rank)
	var err error
	switch k.runner {
	case caller:
		err = e.WaitFor(k.ctx, &k.progressed, k.comm.topic())
	case goroutine:
		err = e.WaitInBackground(k.ctx, &k.progressed)
	default:
		k.suspend()
	}
	switch {
	case err != nil && rank == nobody:
		k.Fail(fmt.Errorf("waiting for an earlier collective: %w", err))
	case err != nil:
		k.Fail(fmt.Errorf("waiting for rank %d: %w", rank, err))
	}
	return !k.halted
}

// suspend leaves the present step to the next run.
func (k *Call) suspend() { k.done, k.halted = max(k.step-1, 0), true }

func (k *Call) suspended() bool { return k.halted && k.err == nil }

// keptScratchBytes is the size of the buffers that stay with a call's record.
const keptScratchBytes = 1 << 10

// Scratch returns n bytes that are aligned for any element. They keep their contents from
// run to run, until the call or the piece ends.
func (k *Call) Scratch(n int) []byte {
	if k.scratches == len(k.scratch) {
		k.scratch = append(k.scratch, nil)
	}
	b := &k.scratch[k.scratches]
	k.scratches++
	if *b == nil || cap((*b).B) < n {
		pool.Put(*b)
		*b, k.keepsMuch = pool.Get(n), k.keepsMuch || n > keptScratchBytes
	}
	return (*b).B[:n]
}

func (k *Call) releaseScratch() {
	for i, b := range k.scratch {
		if b != nil && cap(b.B) > keptScratchBytes {
			pool.Put(b)
			k.scratch[i] = nil
		}
	}
	k.keepsMuch = false
}

// A Span is a range of the bytes of a buffer.
type Span struct{ At, End int }

// Len returns the number of bytes.
func (s Span) Len() int { return s.End - s.At }

// Of returns the part of buf that lies in the span.
func (s Span) Of(buf []byte) []byte { return buf[min(s.At, len(buf)):min(s.End, len(buf))] }

// Within returns how much of the span lies in a buffer of n bytes.
func (s Span) Within(n int) int { return min(s.End, n) - min(s.At, n) }

// Pieces yields the unfinished pieces of a long buffer, which bound both the scratch memory of a
// call and the steps that a run passes over. There is at least one, even of no bytes. An algorithm
// has at most one such loop, and ends with it.
func (k *Call) Pieces(total, size int) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		k.hadRound = k.hadRound || k.pieceAt > 0
		for step, scratches := k.step, k.scratches; ; {
			end := k.pieceAt + min(size, total-k.pieceAt)
			if !yield(Span{k.pieceAt, end}) || end == total || !k.nextPiece(end, step, scratches) {
				return
			}
		}
	}
}

// nextPiece takes the cursor back to where the loop began, and reports whether to go on.
func (k *Call) nextPiece(at, step, scratches int) bool {
	k.Wait()
	if k.Halted() {
		return false
	}
	k.pieceAt, k.step, k.done, k.scratches, k.hadRound = at, step, step, scratches, true
	k.giveWay()
	return !k.Halted()
}

// giveWay lets the rank's other work go on, in the middle of a long call that may never wait.
func (k *Call) giveWay() {
	if k.runner == poller {
		k.halted = true
		k.wake()
		return
	}
	k.Outside(func() {})
	if err := k.ctx.Err(); err != nil {
		k.Fail(err)
	}
}

var errPanicked = errs.Describe(errs.ErrOp, "the operator panicked")

// Outside runs f without the lock if it can, within a step that is long or is the user's. No
// transfer may be pending. If f panics, so does a blocking call, once it has failed and ended.
func (k *Call) Outside(f func()) {
	if k.runner == poller {
		f()
		return
	}
	e, returned := k.comm.ep.Engine, false
	e.Unlock()
	defer func() {
		e.Lock()
		if err := e.Err(); err != nil {
			k.Fail(err)
		}
		if !returned {
			k.unwind()
		}
	}()
	f()
	returned = true
}

func (k *Call) unwind() {
	k.Fail(errPanicked)
	if k.runner == caller {
		_ = k.End() // the panic says more
	} else {
		k.panicked = true
	}
}
