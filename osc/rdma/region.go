package rdma

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/rma"
	"github.com/weft/weft/internal/transport"
)

// Access is a set of the rights that a region's key gives.
type Access uint8

const (
	// Read allows [Get].
	Read = Access(rma.Read)
	// Write allows [Put].
	Write = Access(rma.Write)
	// Atomic allows [Domain.FetchAdd] and [Domain.CompareAndSwap].
	Atomic = Access(rma.Atomic)

	// Resident is not a right. Added to them, it locks the region's pages in
	// memory, as a card would, or fails if the system's limit forbids that.
	Resident Access = 1 << 7
)

// Region is memory that the caller has opened to the ranks of a domain.
type Region struct {
	domain *Domain
	key    Key

	// The engine's lock guards the rest.
	inner    rma.Region
	pin      rma.Pin
	memory   *rma.Memory               // if it came from Alloc
	mappers  map[*engine.Peer]struct{} // the ranks that have asked to map it
	released bool
}

// Register opens mem to the holders of the region's key, until [Region.Release].
// It involves no other rank. Regions may overlap, each with its own rights.
//
// The memory may be any slice of pointer-free elements, or memory that the program
// has mapped. Call [Invalidate] before unmapping the latter.
func Register[T any](d *Domain, mem []T, access Access) (*Region, error) {
	if d == nil {
		return nil, errNil
	}
	r := &Region{domain: d}
	if err := d.admit(r, elem.BufferOf(mem), access); err != nil {
		return nil, d.comm.Wrap("Register", err)
	}
	return r, nil
}

// Alloc is [Register] for n new, zeroed elements, which ranks on the same host
// reach without the owner's library. Where memory cannot be shared it works all
// the same, only more slowly. The slice must not be used after [Region.Release]
// or [Domain.Close].
//
// The elements are outside Go's heap, so the race detector misses races on them. They
// take a memory mapping, and Alloc fails near the system's limit on those.
func Alloc[T any](d *Domain, n int, access Access) (*Region, []T, error) {
	if d == nil {
		return nil, nil, errNil
	}
	r, err := d.alloc(elem.Of[T](), n, access)
	if err != nil {
		return nil, nil, d.comm.Wrap("Alloc", err)
	}
	if len(r.inner.Mem) == 0 {
		return r, make([]T, n), nil // which takes no memory either
	}
	return r, elem.As[T](r.inner.Mem), nil
}

func (d *Domain) alloc(t *elem.Type, n int, access Access) (*Region, error) {
	size, err := rma.SizeOf(1, int64(n), t.Size)
	if err = errors.Join(d.comm.Endpoint().CheckType(t), err); err != nil {
		return nil, err
	}
	r := &Region{domain: d}
	if r.memory, err = d.table.Allocate(size, d.comm.HasNeighbours()); err != nil {
		return nil, err
	}
	headOf(r.memory).live.Store(1)
	if err := d.admit(r, elem.Buffer{Mem: r.memory.All[rma.HeadBytes:], Type: t}, access); err != nil {
		r.memory.Close()
		return nil, err
	}
	return r, nil
}

// admit pins a region's memory and gives it a key.
func (d *Domain) admit(r *Region, mem elem.Buffer, access Access) (err error) {
	if access&^(Read|Write|Atomic|Resident) != 0 {
		return fmt.Errorf("%w: %#x is not a set of Read, Write, Atomic and Resident", ErrAccess, uint8(access))
	}
	if err := d.comm.Endpoint().CheckType(mem.Type); err != nil {
		return err
	}
	d.engine.Lock()
	defer d.engine.Unlock()
	if err := d.usable(); err != nil {
		return err
	}
	if r.pin, err = d.pins.Pin(mem.Mem, access&Resident != 0); err != nil {
		return err
	}
	r.inner = rma.Region{Mem: mem.Mem, Access: rma.Access(access &^ Resident), Controller: (*controller)(r), Shared: true, Aligned: true}
	mappable := r.memory != nil && r.memory.Address() != rma.Address{}
	r.key = keyFields{d.comm.Rank(), d.table.Add(&r.inner), mappable}.encode(d.id)
	d.regions[r] = struct{}{}
	return nil
}

// Invalidate releases every region of d that overlaps mem, and makes the
// registration cache forget it. A program that has registered memory which it
// mapped itself calls this before it unmaps that memory.
func Invalidate[T any](d *Domain, mem []T) {
	if d == nil {
		return
	}
	b := elem.AsBytes(mem)
	d.engine.Lock()
	defer d.engine.Unlock()
	for r := range d.regions {
		if r.memory == nil && elem.Overlap(r.inner.Mem, b) {
			r.release()
		}
	}
	d.pins.Forget(b)
}

// Key returns the region's key. It works at once, from any rank of the domain.
func (r *Region) Key() Key {
	if r == nil {
		return Key{}
	}
	return r.key
}

var errReleased = fmt.Errorf("%w: the region has been released", errs.ErrClosed)

// Release ends the region, and waits for nobody. On return the memory is never
// touched again, and the key gives [ErrKey]. An operation that was under way has
// finished, or gives ErrKey and may be partly applied.
func (r *Region) Release() error {
	if r == nil {
		return errNil
	}
	d := r.domain
	d.engine.Lock()
	defer d.engine.Unlock()
	if r.released {
		return d.comm.Wrap("Release", errReleased)
	}
	r.release()
	return nil
}

func (r *Region) release() {
	r.withdraw()
	r.released = true
	delete(r.domain.regions, r)
	if len(r.domain.regions) == 0 {
		r.domain.regions = map[*Region]struct{}{} // a map keeps the room that it once needed
	}
	if r.memory != nil {
		r.memory.Close()
	} else {
		r.inner.Mem = nil // the program may keep the handle
	}
}

// withdraw ends remote access, and may be repeated.
func (r *Region) withdraw() {
	d := r.domain
	r.inner.Remove()
	d.engine.Notify(&r.inner.Written)
	d.pins.Unpin(r.pin)
	r.pin = rma.Pin{}
	if r.memory == nil {
		return
	}
	// A neighbour in the middle of a copy goes on into its own mapping, which
	// the owner no longer shares. Its next operation finds that the region has gone.
	headOf(r.memory).live.Store(0)
	r.memory.Unlink()
	d.pins.Forget(r.inner.Mem)
	for p := range r.mappers {
		if rank := d.comm.Group().Rank(p.Rank); d.engine.Err() == nil && rank >= 0 {
			rma.SendControl(p, d.members[rank].mailbox, codeReleased, uint64(r.inner.Key()), transport.Urgent|transport.Mergeable)
		}
	}
	r.mappers = nil
}

// recheckTime is how soon Wait sees a change that the owner's own program makes,
// which the library does not hear of.
const recheckTime = 50 * time.Millisecond

// Wait sleeps until the 8-byte word at the given byte offset differs from old,
// and returns its value. Whatever the rank that changed it had put before is then
// visible. The word's address must be a multiple of 8.
func (r *Region) Wait(ctx context.Context, byteOffset int64, old uint64) (uint64, error) {
	if r == nil {
		return 0, errNil
	}
	d := r.domain
	d.engine.Lock()
	span := d.beginCall()
	value, err := r.wait(ctx, byteOffset, old)
	span.End()
	d.engine.Unlock()
	if err != nil {
		return 0, d.comm.Wrap(fmt.Sprintf("Region.Wait at byte %d", byteOffset), err)
	}
	race.Acquire()
	return value, nil
}

func (r *Region) wait(ctx context.Context, offset int64, old uint64) (uint64, error) {
	e, mem := r.domain.engine, r.inner.Mem
	if err := r.usable(); err != nil {
		return 0, err
	}
	if offset < 0 || offset > int64(len(mem))-8 || elem.Address(mem[offset:])%8 != 0 {
		return 0, fmt.Errorf("%w: that is not an aligned word in a region of %d bytes", ErrRange, len(mem))
	}
	word := rma.Word(mem[offset:])
	if r.memory != nil && word.Load() == old {
		// Neighbours look at the count after they write, and the word is read again
		// after it is raised, so one side or the other notices.
		headOf(r.memory).waiters.Add(1)
		defer func() {
			if !r.released {
				headOf(r.memory).waiters.Add(^uint32(0))
			}
		}()
	}
	for wait := e.Wait; ; {
		if value := word.Load(); value != old {
			return value, nil
		}
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		spell, cancel := context.WithTimeout(ctx, recheckTime)
		if wait(spell, &r.inner.Written) != nil {
			wait = e.WaitInBackground
		}
		cancel()
		if err := r.usable(); err != nil {
			return 0, err
		}
	}
}

func (r *Region) usable() error {
	if r.released {
		return errReleased
	}
	return r.domain.engine.Err()
}
