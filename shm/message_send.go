package shm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/transport/ring"
)

// An outbox is the sending half of a MessageConn.
type outbox struct {
	messages *ring.Writer
	releases *ring.Reader // the Borrow whose turn it is may poll it without the lock
	buffer   []byte
	free     freeList
	slots    []slotState
	unused   []uint32    // slot numbers
	starved  atomic.Bool // a Borrow has found no room, and this end has freed none since
}

func (o *outbox) init(body []byte, capacity int) error {
	messageRing, releaseRing, buffer := splitMessageBody(body, capacity)
	o.buffer, o.free = buffer, freeList{{0, capacity}}
	o.slots, o.unused = make([]slotState, slotCount(capacity)), make([]uint32, slotCount(capacity))
	for i := range o.unused {
		o.unused[i] = uint32(i)
	}
	var errMessages, errReleases error
	o.messages, errMessages = ring.NewWriter(messageRing)
	o.releases, errReleases = ring.NewReader(releaseRing)
	return errors.Join(errMessages, errReleases)
}

// recycle frees a slot's number and its room.
func (o *outbox) recycle(number uint32) {
	at := o.slots[number].at
	o.free.put(extent{at.offset, slotBytes(at.length)})
	o.slots[number] = slotState{}
	o.unused = append(o.unused, number)
}

// reclaim recycles the slots that the other end has released.
func (o *outbox) reclaim() error {
	for {
		record, err := o.releases.Next()
		if record == nil {
			return err
		}
		race.Acquire()
		number, err := parseReleaseRecord(record, len(o.buffer))
		if err != nil {
			return err
		}
		if !o.slots[number].sent {
			return fmt.Errorf("%w: slot %d is released, and has not been sent", ErrCorrupt, number)
		}
		o.releases.Release()
		o.recycle(number)
	}
}

// Borrow returns a slot of n bytes, from 0 to [MessageConn.Capacity], to be filled and sent.
// It fails if the other end has died, and with [io.ErrClosedPipe] if that has closed.
//
// A slot takes room in the buffer, in multiples of 64 bytes, until it is released at either
// end. Borrow waits until n bytes in a row are free and fewer than 1,024 slots are out.
// Calls are served in order, so that short slots do not starve a long one. Slots that are
// held can divide the free room: with k of them, that take up to n bytes each, a capacity of
// 2k+1 times n always has room for another. With less, a goroutine that borrows while it holds
// a slot may wait for ever.
func (c *MessageConn) Borrow(ctx context.Context, n int) (Slot, error) {
	if c.isZero() {
		return Slot{}, errZero
	}
	if n < 0 || n > c.capacity {
		return Slot{}, c.wrap("borrow", fmt.Errorf("a slot cannot have %d bytes: the capacity is %d, and the listener's ListenConfig.Capacity sets it", n, c.capacity))
	}
	h, err := c.acquire(ctx, c.borrowing, func() (handle, error) {
		for {
			if h, err := c.tryBorrow(n); h.conn != nil || err != nil {
				return h, err
			}
			if err := ctx.Err(); err != nil {
				return handle{}, err
			}
			c.out.await(&c.out.flags.writerAsleep, ctx.Done(), func() bool {
				return c.outbox.releases.Ready() || !c.outbox.starved.Load() || c.peerErr() != nil
			})
		}
	})
	return Slot{h}, c.wrap("borrow", err)
}

// tryBorrow returns the zero handle if there is no room for now.
func (c *MessageConn) tryBorrow(n int) (handle, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := cmp.Or(c.localErr(), c.peerErr()); err != nil {
		return handle{}, err
	}
	o := &c.outbox
	if err := o.reclaim(); err != nil {
		return handle{}, c.fail(err)
	}
	if last := len(o.unused) - 1; last >= 0 {
		if room, ok := o.free.take(slotBytes(n)); ok {
			number := o.unused[last]
			o.unused = o.unused[:last]
			return c.hold(o.slots, number, extent{room.offset, n}), nil
		}
	}
	o.starved.Store(true)
	return handle{}, nil
}

// wakeBorrower tells a waiting Borrow that this end has freed some room.
func (c *MessageConn) wakeBorrower() {
	if c.outbox.starved.Swap(false) {
		c.out.wakeLocal()
	}
}

// Slot is shared memory that [MessageConn.Borrow] has lent, until one call of Send or
// Release. A further call, on any copy of the Slot, returns an error and does nothing, so
// it is safe to defer Release and then Send.
type Slot struct{ h handle }

// Bytes returns the slot's memory, which is aligned to 64 bytes and still holds whatever was
// last there. It is valid until Send or Release, even if the connection ends first. After
// that Bytes returns nil, and using an earlier result may damage a message or fault.
func (s Slot) Bytes() []byte {
	if !s.h.lock() {
		return nil
	}
	defer s.h.conn.mu.Unlock()
	return s.h.state.in(s.h.conn.outbox.buffer)
}

// Send sends the slot's first n bytes as a message, and frees the rest. It does not wait, so
// success does not show that the message will be read. If Send fails it releases the slot.
func (s Slot) Send(n int) error {
	if !s.h.lock() {
		return errNotHeld
	}
	c := s.h.conn
	err := c.publish(s.h.number, n)
	if err != nil {
		c.outbox.recycle(s.h.number)
		c.wakeBorrower()
	}
	c.mu.Unlock()
	if err == nil {
		c.wakePeer(&c.out.flags.readerAsleep)
	}
	_ = c.unpin() // an error would say that the message has not been sent
	return c.wrap("send", err)
}

// publish shortens a borrowed slot and passes it to the other end. The caller holds mu.
func (c *MessageConn) publish(number uint32, n int) error {
	o := &c.outbox
	at := o.slots[number].at
	if n < 0 || n > at.length {
		return fmt.Errorf("%d bytes cannot be sent from a slot of %d", n, at.length)
	}
	if err := cmp.Or(c.localErr(), c.peerErr()); err != nil {
		return err
	}
	record := o.messages.Reserve(messageRecordBytes)
	if record == nil {
		return c.fail(fmt.Errorf("%w: slots are released that have not been received", ErrCorrupt))
	}
	if spare := slotBytes(at.length) - slotBytes(n); spare > 0 {
		o.free.put(extent{at.offset + slotBytes(n), spare})
		c.wakeBorrower()
	}
	at.length = n
	o.slots[number] = slotState{at: at, sent: true}
	putMessageRecord(record, number, at)
	race.Release()
	o.messages.Commit()
	return nil
}

// Release gives the slot back without sending it.
func (s Slot) Release() error {
	if !s.h.lock() {
		return errNotHeld
	}
	c := s.h.conn
	c.outbox.recycle(s.h.number)
	c.wakeBorrower()
	c.mu.Unlock()
	return c.wrap("release", c.unpin())
}
