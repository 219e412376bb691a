package osc

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/rma"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/proc"
)

type verb uint8

const (
	put verb = iota
	get
	accumulate
	fetch
)

// An operation is a call's arguments, and what checking them has worked out.
type operation struct {
	call         string
	verb         verb
	rank, disp   int
	layout       *elem.Layout // at the target
	data, result elem.Buffer
	op           proc.Op
	err          error // in the origin's layout
	request      *pt2pt.Request

	elem         *elem.Type
	code         rma.Code
	size         int   // the bytes that move
	offset, span int64 // the bytes at the target, from the lowest to the highest
}

// maxLockedBytes is the longest direct operation that runs under the engine's lock.
const maxLockedBytes = 64 << 10

// offsetOf returns the byte offset of an element, or one that is in no window.
func offsetOf(disp, elemBytes int) int64 {
	if over, offset := bits.Mul64(uint64(disp), uint64(elemBytes)); over == 0 && offset <= math.MaxInt64 {
		return int64(offset)
	}
	return math.MaxInt64
}

func (w *window) do(o *operation) error {
	w.engine.Lock()
	_, err := w.issueObserved(o)
	w.engine.Unlock()
	if err != nil {
		return w.wrapAt(o.call, o.rank, err)
	}
	return nil
}

func (w *window) request(o *operation) *proc.Request {
	w.engine.Lock()
	defer w.engine.Unlock()
	request := w.comm.Endpoint().NewRequest()
	o.request = request
	if travels, err := w.issueObserved(o); !travels {
		request.Finish(w.wrapAt(o.call, o.rank, err))
	}
	return (*proc.Request)(request)
}

// issue checks an operation and starts it. It reports whether it is still using
// the caller's buffers.
func (w *window) issue(o *operation) (travels bool, err error) {
	t, err := w.admit(o)
	if t == nil {
		if err == nil && o.verb == fetch {
			clear(o.result.Mem)
		}
		return false, err
	}
	w.access.use()
	done := 0
	if t.mem != nil && (o.code == 0 || w.updatesDirectly(t, o.code, t.mem[o.offset:])) {
		w.openGuard(t)
		done = w.direct(t, o)
		if done == o.size {
			return false, nil
		}
	} else if o.verb == get && w.read(t, o) {
		return false, nil
	}
	if w.ended != nil {
		return false, w.ended
	}
	c := w.channelTo(t)
	if (o.verb == put || o.verb == accumulate) && done == 0 && o.layout == nil && o.elem.Layout == nil && c.Batch(t.key, o.offset, o.code, o.data.Mem) {
		return false, nil
	}
	op := w.table.NewOp()
	op.Key, op.Offset, op.Layout = t.key, o.offset, o.layout
	op.Request, op.SendFlags = o.request, transport.Deferred
	if o.verb == get || o.verb == fetch {
		op.SendFlags = transport.Urgent | transport.Mergeable
	}
	switch o.verb {
	case put:
		op.Put(o.data)
		op.Pull = w.mayPull(t, o, minPullBytes)
	case get:
		op.Get(o.result)
	default:
		op.Update(o.code, o.data, o.result)
		w.table.Skip(op, done)
	}
	c.Issue(op)
	return true, nil
}

// admit checks an operation, and returns its target unless there is nothing to do.
func (w *window) admit(o *operation) (*target, error) {
	t, err := w.target(o.rank)
	if err == nil {
		err = o.check()
	}
	switch {
	case err != nil || t == nil:
		return nil, err
	case o.request != nil && w.access.kind < locks:
		return nil, fmt.Errorf("%w: the request forms need Lock or LockAll", ErrSync)
	case !w.permits(o.rank, t):
		return nil, w.epochError()
	case o.size == 0:
		return nil, nil
	}
	if err := w.checkRange(t, o.offset, o.span, o.elem.Size); err != nil {
		return nil, err
	}
	if err := t.peer.Err(); err != nil {
		return nil, err
	}
	return t, nil
}

// checkRange rejects bytes outside a target's part. Only the target knows the
// regions of a dynamic window.
func (w *window) checkRange(t *target, offset, span int64, elemBytes int) error {
	if w.flavor == dynamic || offset <= t.bytes-span {
		return nil
	}
	size := int64(elemBytes)
	if offset == math.MaxInt64 || span == math.MaxInt64 {
		return fmt.Errorf("%w: the elements start before 0 or overflow; the target has %d", ErrRange, t.bytes/size)
	}
	return fmt.Errorf("%w: %d elements from %d on, where the target has %d", ErrRange, span/size, offset/size, t.bytes/size)
}

// check rejects bad arguments, and fills in what follows from good ones.
func (o *operation) check() (err error) {
	if o.err != nil {
		return o.err
	}
	o.elem, o.size = o.data.Type, o.data.Len()
	if o.verb == get || o.verb == fetch {
		o.elem, o.size = o.result.Type, o.result.Len()
	}
	if o.verb >= accumulate {
		if o.code, err = codeOf(o.op, o.elem, o.verb == fetch); err != nil {
			return err
		}
	}
	if o.verb == fetch && o.op == proc.NoOp {
		o.data.Mem = nil
	} else if o.verb == fetch && o.data.Len() != o.size {
		return fmt.Errorf("%w: src has %d elements and result has %d", proc.ErrCount, o.data.Len()/o.elem.Size, o.size/o.elem.Size)
	}
	o.offset, o.span = offsetOf(o.disp, o.elem.Size), int64(o.size)
	if o.layout != nil {
		return o.checkLayout()
	}
	return nil
}

func (o *operation) checkLayout() error {
	l, count := o.layout, o.size/o.elem.Size
	switch {
	case l.Count() != count:
		return fmt.Errorf("%w: the origin has %d elements and the target's layout picks %d", proc.ErrCount, count, l.Count())
	case l.Repeats() && o.verb != get:
		return fmt.Errorf("%w: the target's layout would write an element twice", proc.ErrCount)
	}
	lo, hi := l.Bounds()
	o.offset, o.span = math.MaxInt64, offsetOf(hi-lo, o.elem.Size)
	if o.disp <= math.MaxInt-lo {
		o.offset = offsetOf(o.disp+lo, o.elem.Size)
	}
	for _, length := range l.Runs(0) {
		if length == count {
			o.layout = nil // it is a single run
		}
		break
	}
	return nil
}

// codeOf returns the code of an accumulating call's operator.
func codeOf(op proc.Op, t *elem.Type, fetches bool) (rma.Code, error) {
	predefined, ok := op.(elem.Op)
	switch {
	case !ok:
		return 0, fmt.Errorf("%w: only the predefined operators work on a window", proc.ErrOp)
	case predefined == elem.NoOp && !fetches:
		return 0, fmt.Errorf("%w: NoOp is only for calls that fetch", proc.ErrOp)
	case elem.KernelFor(predefined, t.Class) == nil:
		return 0, fmt.Errorf("%w: %v does not take elements of type %s", proc.ErrOp, predefined, t.Name)
	}
	return rma.CodeOf(predefined, t.Class), nil
}
