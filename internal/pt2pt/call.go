package pt2pt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport"
)

// collectiveBit marks the context in which a communicator's collectives talk.
// Their tag is the call's number, so calls never mix.
const collectiveBit = 1

// Shape is what all ranks must agree on in one collective call. Every message
// of the call carries a digest of it, and its receiver compares.
type Shape struct {
	Kind  uint8 // which collective, below 32
	Op    uint8 // which operator, below 16
	Root  int
	Bytes int
	Type  *elem.Type
}

// A digest is a Shape as it travels, in the header's Flags, Code and signature.
type digest struct {
	root  uint8
	code  uint16 // kind (5 bits), operator (4), element type (7; zero agrees with any)
	bytes uint32
}

const (
	kindMask = 1<<5 - 1
	opMask   = 1<<9 - 1 - kindMask
	typeMask = 1<<16 - 1 - kindMask - opMask
)

func (s *Shape) digest() digest {
	d := digest{uint8(s.Root), uint16(s.Kind) | uint16(s.Op)<<5, uint32(s.Bytes) ^ uint32(uint64(s.Bytes)>>32)}
	if s.Type.Signature != elem.Bytes {
		d.code |= uint16(1+s.Type.Signature%127) << 9
	}
	return d
}

func (d digest) compare(other digest, rank int) error {
	switch differ := d.code ^ other.code; {
	case differ&kindMask != 0:
		return fmt.Errorf("%w: rank %d is in another collective at this point", errs.ErrOp, rank)
	case d.root != other.root:
		return fmt.Errorf("%w: rank %d names another root", errs.ErrRank, rank)
	case differ&opMask != 0:
		return fmt.Errorf("%w: rank %d uses another operator", errs.ErrOp, rank)
	case differ&typeMask != 0 && d.code&typeMask != 0 && other.code&typeMask != 0:
		return fmt.Errorf("%w: rank %d uses another element type", errs.ErrType, rank)
	case d.bytes != other.bytes:
		return fmt.Errorf("%w: the length at rank %d differs from the one here", errs.ErrCount, rank)
	}
	return nil
}

// A Call is one rank's part in one collective. From Begin or Resume to End, its
// goroutine holds the engine's lock, except while it waits or is Outside.
//
// After a failure every transfer does nothing, so an algorithm needs no error
// handling of its own.
type Call struct {
	comm       *Comm
	ctx        context.Context
	name       string
	number     int
	digest     digest
	header     transport.ShortHeader // of its eager messages
	pending    []*op
	progressed engine.Signal // a pending op is done
	err        error
	background bool // it runs behind the program's back

	// Scratch is the algorithm's to use. It is aligned for any element.
	Scratch [32]uint64
}

var errOverlap = errors.New("another goroutine is inside a blocking collective on this communicator; " +
	"order the calls, or give each goroutine its own with Dup")

// Begin gives a blocking collective its place in c's call order.
func (c *Comm) Begin(ctx context.Context, name string, shape *Shape) (*Call, error) {
	if c == nil {
		return nil, ErrNil
	}
	c.ep.Engine.Lock()
	if c.freed || c.blocked || c.ep.Engine.Err() != nil {
		err := cmp.Or(c.usable(), errOverlap)
		c.ep.Engine.Unlock()
		return nil, c.Wrap(name, err)
	}
	c.blocked = true
	return c.newCall(ctx, name, shape), nil
}

// Reserve gives a nonblocking collective its place in c's call order. Another
// goroutine then calls Resume, unless the call is nil and the request has failed.
func (c *Comm) Reserve(name string, shape *Shape) (*Call, *Request) {
	if c == nil {
		return nil, Completed(ErrNil)
	}
	c.ep.Engine.Lock()
	defer c.ep.Engine.Unlock()
	if err := c.usable(); err != nil {
		return nil, Completed(c.Wrap(name, err))
	}
	k := c.newCall(context.Background(), name, shape)
	k.background = true
	return k, c.ep.NewRequest()
}

// Resume takes up a reserved call.
func (k *Call) Resume() { k.comm.ep.Engine.Lock() }

func (c *Comm) newCall(ctx context.Context, name string, shape *Shape) *Call {
	k := c.spareCall
	c.spareCall = nil
	if k == nil {
		k = &Call{comm: c}
	}
	k.ctx, k.name, k.number, k.digest, k.background = ctx, name, c.nextCall, shape.digest(), false
	k.header = (&engine.Header{Kind: engine.KindEager, Flags: k.digest.root, Code: k.digest.code}).Short()
	k.header.Scope, k.header.Place = c.context|collectiveBit, place(k.number, k.digest.bytes)
	c.nextCall = (c.nextCall + 1) & MaxTag
	c.calls = append(c.calls, k)
	k.err = nil
	if len(c.ep.collectiveErrors) > 0 {
		k.err = c.ep.errorOfCall(c.context|collectiveBit, k.number)
	}
	if shape.Type.Restrictions != 0 {
		if err := c.ep.CheckType(shape.Type); err != nil {
			k.Fail(err)
		}
	}
	return k
}

// End finishes the call, releases the lock and returns the call's error.
func (k *Call) End() error {
	err := k.end()
	k.comm.ep.Engine.Unlock()
	return err
}

// EndWith is End for a reserved call, whose result goes to a request.
func (k *Call) EndWith(r *Request) {
	r.Finish(k.end())
	k.comm.ep.Engine.Unlock()
}

func (k *Call) end() error {
	if len(k.pending) > 0 {
		k.Wait()
	}
	c := k.comm
	if last := len(c.calls) - 1; c.calls[last] == k {
		c.calls = c.calls[:last]
	} else {
		c.calls = slices.DeleteFunc(c.calls, func(other *Call) bool { return other == k })
	}
	c.blocked = c.blocked && k.background
	c.spareCall, k.ctx = k, nil
	if c.freed {
		c.retire()
	}
	if k.err == nil {
		return nil
	}
	return c.Wrap(k.name, k.err)
}

// Comm returns the call's communicator.
func (k *Call) Comm() *Comm { return k.comm }

// Failed reports whether the call has failed.
func (k *Call) Failed() bool { return k.err != nil }

// Fail ends the call's work with an error, and tells the other members.
func (k *Call) Fail(err error) {
	if k.err == nil {
		k.err = err
		k.comm.revoke(k.number, err)
	}
}

// Outside runs f without the lock, for work that is long or is the user's. No
// transfer may be pending.
func (k *Call) Outside(f func()) {
	e := k.comm.ep.Engine
	e.Unlock()
	f()
	e.Lock()
	if err := e.Err(); err != nil {
		k.Fail(err)
	}
}

// StartSend begins to send to a member.
func (k *Call) StartSend(dst int, buf []byte) { k.startSend(dst, buf, transport.Mergeable) }

func (k *Call) startSend(dst int, buf []byte, flags transport.SendFlags) {
	if k.err == nil && !k.comm.member(dst).trySend(k.header, elem.Raw(buf), flags) {
		k.newOp(send, dst, buf).send(k.ctx, k.header, flags)
	}
}

// StartRecv begins to receive exactly len(buf) bytes from a member.
func (k *Call) StartRecv(src int, buf []byte) {
	if k.err == nil {
		k.newOp(recv, src, buf).receive(k.header)
	}
}

// StartRecvAlloc begins to receive from a member into what alloc returns for the
// message's size in bytes. Alloc runs under the lock.
func (k *Call) StartRecvAlloc(src int, alloc func(size int) []byte) {
	if k.err == nil {
		o := k.newOp(recv, src, nil)
		o.alloc = alloc
		o.receive(k.header)
	}
}

func (k *Call) newOp(v verb, rank int, buf []byte) *op {
	o := k.comm.ep.blankOp().prepare(v, k.comm, rank, k.number, elem.Raw(buf))
	o.call, k.pending = k, append(k.pending, o)
	return o
}

// Wait waits for every transfer that has been started.
func (k *Call) Wait() {
	for _, o := range k.pending {
		for o.stage != done && k.err == nil {
			var err error
			if k.background {
				err = o.ep.Engine.WaitInBackground(k.ctx, &k.progressed)
			} else {
				err = o.ep.Engine.Wait(k.ctx, &k.progressed)
			}
			if err != nil {
				k.Fail(fmt.Errorf("waiting for rank %d: %w", o.rank, err))
			}
		}
		if o.stage != done {
			o.abandon(k.err)
		}
		o.call, o.alloc, o.err = nil, nil, nil // its error is the call's already
		o.ep.recycle(o)
	}
	k.pending = k.pending[:0]
}

// finished hears that one of the call's ops is done.
func (k *Call) finished(err error) {
	if err != nil {
		k.Fail(err)
	}
	k.comm.ep.Engine.Notify(&k.progressed)
}

// Send sends to a member, and waits for every transfer.
func (k *Call) Send(dst int, buf []byte) {
	k.startSend(dst, buf, 0)
	k.Wait()
}

// Recv receives from a member, and waits for every transfer.
func (k *Call) Recv(src int, buf []byte) {
	if k.err == nil && len(k.pending) == 0 {
		if p := k.comm.awaitSender(src, k.header); p != nil {
			if size, _ := p.tryRecv(k.header, elem.Raw(buf)); size != missed {
				return
			}
		}
	}
	k.StartRecv(src, buf)
	k.Wait()
}

// Exchange sends to one member while it receives from another.
func (k *Call) Exchange(dst int, send []byte, src int, recv []byte) {
	k.startSend(dst, send, 0)
	k.Recv(src, recv)
}

// fit is op.fit for a message of a collective.
func (k *Call) fit(o *op, m *label) (int, error) {
	if theirs := (digest{m.flags, m.code, m.signature}); theirs != k.digest {
		if err := k.digest.compare(theirs, o.rank); err != nil {
			return 0, err
		}
	}
	if o.alloc != nil {
		o.buf.Mem = o.alloc(int(m.size))
	}
	if m.size != int64(len(o.buf.Mem)) {
		return 0, fmt.Errorf("%w: rank %d sends %d bytes where this rank expects %d", errs.ErrCount, o.rank, m.size, len(o.buf.Mem))
	}
	return len(o.buf.Mem), nil
}
