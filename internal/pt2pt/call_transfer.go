package pt2pt

import (
	"fmt"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/transport"
)

// This file has the steps of a call that send and receive messages.

// header returns that of the call's eager messages.
func (k *Call) header() transport.ShortHeader {
	return transport.ShortHeader{Lead: k.digest.Lead, Scope: k.comm.context | collectiveBit, Place: place(k.number, k.digest.Bytes)}
}

// StartSend begins to send to a member.
func (k *Call) StartSend(dst int, buf elem.Buffer) { k.startSend(dst, buf, transport.Mergeable) }

func (k *Call) startSend(dst int, buf elem.Buffer, flags transport.SendFlags) {
	if k.dueToOthers() && !k.comm.member(dst).trySend(k.header(), buf, flags) {
		k.newOp(send, dst, buf).send(k.ctx, k.header(), flags)
	}
}

// StartRecv begins to receive from a member exactly as much as buf holds.
func (k *Call) StartRecv(src int, buf elem.Buffer) {
	if k.dueToOthers() { // a long message waits for its receive
		k.newOp(recv, src, buf).receive(k.header())
	}
}

// StartRecvAlloc begins to receive from a member into what alloc returns for the
// message's size in bytes. Alloc runs under the lock.
func (k *Call) StartRecvAlloc(src int, alloc func(size int) []byte) {
	if k.dueToOthers() {
		o := k.newOp(recv, src, elem.Raw(nil))
		o.alloc = alloc
		o.receive(k.header())
	}
}

func (k *Call) newOp(v verb, rank int, buf elem.Buffer) *op {
	o := k.comm.ep.blankOp().prepare(v, k.comm, rank, k.number, buf)
	o.call, k.pending = k, append(k.pending, o)
	return o
}

// Send sends to a member, and waits for every transfer.
func (k *Call) Send(dst int, buf elem.Buffer) {
	k.startSend(dst, buf, 0)
	k.Wait()
}

// Recv receives from a member, and waits for every transfer.
func (k *Call) Recv(src int, buf elem.Buffer) {
	if k.dueToOthers() && !k.recvInline(src, buf) {
		k.newOp(recv, src, buf).receive(k.header())
	}
	k.Wait()
}

// recvInline reports whether the message has come at once, and needed no op.
func (k *Call) recvInline(src int, buf elem.Buffer) bool {
	if k.runner != caller || len(k.pending) > 0 {
		return false
	}
	p := k.comm.awaitSender(src, k.header())
	if p == nil {
		return false
	}
	size, _ := p.tryRecv(k.header(), buf)
	return size != missed
}

// Exchange sends to one member while it receives from another.
func (k *Call) Exchange(dst int, send elem.Buffer, src int, recv elem.Buffer) {
	k.startSend(dst, send, 0)
	k.Recv(src, recv)
}

// Wait waits for every transfer that has been started. If the call has failed, it ends them.
func (k *Call) Wait() {
	if (k.Due() || k.err != nil) && len(k.pending) > 0 {
		k.waitForPending()
	}
}

func (k *Call) waitForPending() {
	if k.runner == launcher && k.err == nil {
		k.suspend()
		return
	}
	for _, o := range k.pending {
		for o.stage != done && k.err == nil {
			k.pause(o.rank)
			if k.suspended() {
				return
			}
		}
	}
	for _, o := range k.pending {
		if o.stage != done {
			o.abandon(k.err)
		}
		o.call, o.alloc, o.err = nil, nil, nil // its error is the call's already
		o.ep.recycle(o)
	}
	clear(k.pending) // one may next be a persistent request's, whose buffers this would keep
	k.pending = k.pending[:0]
}

// finished hears that one of the call's ops is done.
func (k *Call) finished(err error) {
	if err != nil {
		k.Fail(err)
	}
	k.wake()
}

// fit is op.fit for a message of a collective.
func (k *Call) fit(o *op, m *label) (int, error) {
	if theirs := (Digest{m.lead, m.signature}); theirs != k.digest {
		if err := k.compare(theirs, o.rank); err != nil {
			return 0, err
		}
	}
	if o.alloc != nil {
		o.buf.Mem = o.alloc(int(m.size))
	}
	if m.size != int64(o.buf.Len()) {
		return 0, k.comm.LengthError(k.digest, o.rank, m.size, o.buf.Len())
	}
	return o.buf.Len(), nil
}

// LengthError describes a part from a member that is not as long as the room for it.
func (c *Comm) LengthError(d Digest, src int, sent int64, room int) error {
	if size := d.signature().Size(); size > 1 && sent%int64(size) == 0 {
		return fmt.Errorf("%w: rank %d sends %d × %s = %d bytes, where rank %d expects %d × %[4]s = %[8]d bytes",
			errs.ErrCount, src, sent/int64(size), d.elements(), sent, c.rank, room/size, room)
	}
	return fmt.Errorf("%w: rank %d sends %d bytes, where rank %d expects %d", errs.ErrCount, src, sent, c.rank, room)
}
