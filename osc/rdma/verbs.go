package rdma

import (
	"context"
	"encoding/binary"

	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/profile"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/rma"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/proc"
)

// Put writes src into a region, from the given byte offset on. It never waits.
// The request completes when the data is in the owner's memory, and brings any error.
func Put[T any](d *Domain, key Key, byteOffset int64, src []T) *proc.Request {
	return (*proc.Request)(d.transfer(&key, byteOffset, elem.BufferOf(src), rma.Write))
}

// Get reads into dst from a region, from the given byte offset on. It never waits.
// The request completes when the data is in dst, and brings any error.
func Get[T any](d *Domain, key Key, byteOffset int64, dst []T) *proc.Request {
	return (*proc.Request)(d.transfer(&key, byteOffset, elem.BufferOf(dst), rma.Read))
}

// A route is how an operation reaches its region.
type route struct {
	owner   *member
	region  rma.Key
	direct  *rma.Region // nil if the operation must travel
	mapping *mapping    // if direct is a neighbour's
}

// maxLockedBytes is the longest copy that is made under the engine's lock.
const maxLockedBytes = 64 << 10

// find fills in the route to a key's region. The lock is held.
func (d *Domain) find(r *route, key *Key, size int) error {
	if err := d.usable(); err != nil {
		return err
	}
	f, err := key.decode(d.id, len(d.members))
	if err != nil {
		return err
	}
	r.owner, r.region = &d.members[f.owner], f.region
	if err := r.owner.peer.Err(); err != nil {
		return err
	}
	switch {
	case d.fallback:
	case f.owner == d.comm.Rank():
		// A long copy takes the stream, which lets go of the lock and checks for Release.
		if size <= maxLockedBytes {
			r.direct = d.table.Find(f.region)
		}
	case f.mappable && r.owner.peer.Neighbour:
		// If the region has ended, only its owner can say why: a release or a departure.
		r.mapping = d.mapping(r.owner, f.region)
		if r.mapping != nil && r.mapping.live.Load() != 0 {
			r.direct = &r.mapping.view
		}
	}
	// Nothing may overtake what is still travelling to the same owner.
	if c := r.owner.channel; c != nil && !c.Idle() {
		r.direct = nil
	}
	return nil
}

// locate returns the memory of a direct access.
func (r *route) locate(offset int64, size int, need rma.Access) ([]byte, error) {
	race.Release()
	return r.direct.Locate(offset, int64(size), need)
}

// finishAccess follows a direct access, and wakes the owner if that waits for a write.
//
// The access has succeeded even if the region was released meanwhile. The owner
// cannot tell that from its having finished first, and may have released the
// region just because it saw the write.
func (d *Domain) finishAccess(r *route, wrote bool) {
	d.barrier.Add(1)
	race.Acquire()
	switch m := r.mapping; {
	case m == nil:
		d.engine.Notify(&r.direct.Written)
	case wrote && m.waiters.Load() != 0 && d.engine.Err() == nil:
		rma.SendControl(r.owner.peer, r.region, codeWritten, 0, 0)
	}
}

func (d *Domain) transfer(key *Key, offset int64, buf elem.Buffer, need rma.Access) *pt2pt.Request {
	if d == nil {
		return pt2pt.Completed(errNil)
	}
	var r route
	d.engine.Lock()
	request := d.comm.Endpoint().NewRequest()
	err := d.comm.Endpoint().CheckType(buf.Type)
	if err == nil {
		err = d.find(&r, key, len(buf.Mem))
	}
	span := d.beginCall()
	switch {
	case err != nil:
	case r.direct != nil:
		err = d.copy(&r, offset, buf.Mem, need)
	default:
		if need == rma.Write {
			request.LendUntilDone(buf)
		}
		d.send(&r, offset, buf, need, request)
		endAccess(span, &r, len(buf.Mem), need, nil)
		d.engine.Unlock()
		return request
	}
	if err != nil {
		verb := "Put"
		if need == rma.Read {
			verb = "Get"
		}
		err = d.explain(verb, r.owner, offset, len(buf.Mem), err)
	}
	request.Finish(err)
	endAccess(span, &r, len(buf.Mem), need, err)
	d.engine.Unlock()
	return request
}

// beginCall tells a profile of one. The lock is held.
func (d *Domain) beginCall() *profile.Span {
	return d.comm.Endpoint().Profile.Begin(profile.Other, profile.Whole)
}

// endAccess ends a call whose operation counts unless it has been refused.
func endAccess(span *profile.Span, r *route, size int, need rma.Access, err error) {
	if span != nil && err == nil {
		var moved profile.Traffic
		if need != rma.Read {
			moved.Sent = int64(size)
		}
		if need != rma.Write {
			moved.Fetched = int64(size)
		}
		span.Accessed(r.owner.peer.Rank, moved)
	}
	span.End()
}

func (d *Domain) copy(r *route, offset int64, buf []byte, need rma.Access) error {
	mem, err := r.locate(offset, len(buf), need)
	if err != nil {
		return err
	}
	dst, src := mem, buf
	if need == rma.Read {
		dst, src = buf, mem
	}
	if len(buf) <= maxLockedBytes || !d.copyUnlocked(r, dst, src, need) {
		elem.Copy(dst, src)
		d.finishAccess(r, need == rma.Write)
	}
	return nil
}

// copyUnlocked lets go of the lock for a long copy. It reports false, and does
// nothing, if the cache had no room for the mapping and so cannot keep it mapped.
func (d *Domain) copyUnlocked(r *route, dst, src []byte, need rma.Access) bool {
	ref, cached := d.mappings.cache.Find(r.mapping.memory.All, 0)
	if cached {
		d.engine.Unlock()
		elem.Copy(dst, src)
		d.engine.Lock()
		d.finishAccess(r, need == rma.Write)
		_ = d.mappings.cache.Release(ref) // released only here
	}
	return cached
}

func (d *Domain) send(r *route, offset int64, buf elem.Buffer, need rma.Access, request *pt2pt.Request) {
	o := d.table.NewOp()
	o.Key, o.Offset, o.Confirm, o.SendFlags = r.region, offset, true, transport.Urgent|transport.Mergeable
	o.Request, o.InOrder = request, true
	if need == rma.Read {
		o.Get(buf)
	} else {
		o.Put(buf)
	}
	c := d.channel(r.owner)
	c.Explainer = (*explainer)(d)
	c.Issue(o)
}

// FetchAdd adds delta to the 8-byte word at the given byte offset, and returns
// its earlier value. It is atomic against [Domain.CompareAndSwap], from any rank,
// and against the owner's sync/atomic. If the context ends first, the addition
// takes place once or not at all.
func (d *Domain) FetchAdd(ctx context.Context, key Key, byteOffset int64, delta uint64) (uint64, error) {
	return d.atomic(ctx, "FetchAdd", &key, byteOffset, addCode, delta, 0)
}

// CompareAndSwap stores new in the 8-byte word at the given byte offset if that
// holds old, and returns its earlier value. See [Domain.FetchAdd].
func (d *Domain) CompareAndSwap(ctx context.Context, key Key, byteOffset int64, old, new uint64) (uint64, error) {
	return d.atomic(ctx, "CompareAndSwap", &key, byteOffset, swapCode, new, old)
}

var (
	addCode  = rma.CodeOf(elem.Sum, elem.Of[uint64]().Class)
	swapCode = rma.SwapCode(elem.Of[uint64]().Class)
)

func (d *Domain) atomic(ctx context.Context, verb string, key *Key, offset int64, code rma.Code, value, expected uint64) (was uint64, err error) {
	if d == nil {
		return 0, errNil
	}
	var r route
	d.engine.Lock()
	span := d.beginCall()
	switch err = d.find(&r, key, 8); {
	case err != nil:
	case r.direct != nil && (r.mapping == nil || rma.WideAtomics):
		was, err = d.atomicHere(&r, offset, code, value, expected)
	default:
		var operand [16]byte
		binary.NativeEndian.PutUint64(operand[:], value)
		binary.NativeEndian.PutUint64(operand[8:], expected)
		o := d.table.NewFetch(code, operand[:])
		o.Key, o.Offset, o.SendFlags = r.region, offset, transport.Urgent
		o.Hold()
		d.channel(r.owner).Issue(o)
		if err = o.Await(ctx); err == nil {
			was = binary.NativeEndian.Uint64(o.Fetched())
		}
		o.Release()
	}
	endAccess(span, &r, 8, rma.Atomic, err)
	d.engine.Unlock()
	if err != nil {
		return 0, d.explain(verb, r.owner, offset, 8, err)
	}
	return was, nil
}

func (d *Domain) atomicHere(r *route, offset int64, code rma.Code, value, expected uint64) (was uint64, err error) {
	mem, err := r.locate(offset, 8, rma.Atomic)
	if err != nil {
		return 0, err
	}
	word := rma.Word(mem)
	if code == addCode {
		was = word.Add(value) - value
	} else {
		for was = word.Load(); was == expected && !word.CompareAndSwap(expected, value); {
			was = word.Load()
		}
	}
	d.finishAccess(r, true)
	return was, nil
}
