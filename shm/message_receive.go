package shm

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/transport/ring"
)

// An inbox is the receiving half of a MessageConn.
type inbox struct {
	messages *ring.Reader // the Receive whose turn it is may poll it without the lock
	releases *ring.Writer
	buffer   []byte
	slots    []slotState
}

func (in *inbox) init(body []byte, capacity int) error {
	messageRing, releaseRing, buffer := splitMessageBody(body, capacity)
	in.buffer, in.slots = buffer, make([]slotState, slotCount(capacity))
	var errMessages, errReleases error
	in.messages, errMessages = ring.NewReader(messageRing)
	in.releases, errReleases = ring.NewWriter(releaseRing)
	return errors.Join(errMessages, errReleases)
}

// Receive waits for the next message. When it has given all that were sent, it returns
// [io.EOF] if the other end has closed, and another error if that process has died.
func (c *MessageConn) Receive(ctx context.Context) (Message, error) {
	if c.isZero() {
		return Message{}, errZero
	}
	h, err := c.acquire(ctx, c.receiving, func() (handle, error) {
		for {
			if h, err := c.tryReceive(); h.conn != nil || err != nil {
				return h, err
			}
			if err := ctx.Err(); err != nil {
				return handle{}, err
			}
			c.in.await(&c.in.flags.readerAsleep, ctx.Done(), func() bool { return c.inbox.messages.Ready() || c.peerErr() != nil })
		}
	})
	if errors.Is(err, errPeerClosed) {
		return Message{}, io.EOF
	}
	return Message{h}, c.wrap("receive", err)
}

// tryReceive returns the zero handle if no message has come yet.
func (c *MessageConn) tryReceive() (handle, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.localErr(); err != nil {
		return handle{}, err
	}
	ended := c.peerErr() // first, since a message may come just before the end
	in := &c.inbox
	record, err := in.messages.Next()
	if err != nil {
		return handle{}, c.fail(err)
	}
	if record == nil {
		return handle{}, ended
	}
	race.Acquire()
	number, at, err := parseMessageRecord(record, c.capacity)
	if err != nil {
		return handle{}, c.fail(err)
	}
	if in.slots[number].serial != 0 {
		return handle{}, c.fail(fmt.Errorf("%w: slot %d is sent again, and has not been released", ErrCorrupt, number))
	}
	in.messages.Release()
	return c.hold(in.slots, number, at), nil
}

// Message is a slot that [MessageConn.Receive] has received, until one call of Release. A
// further call, on any copy of the Message, returns an error and does nothing.
type Message struct{ h handle }

// Bytes returns the message where the sender wrote it, aligned to 64 bytes. It may be changed
// in place. It is valid until Release, even if the connection ends first. After that Bytes
// returns nil, and using an earlier result may damage another message or fault.
func (m Message) Bytes() []byte {
	if !m.h.lock() {
		return nil
	}
	defer m.h.conn.mu.Unlock()
	return m.h.state.in(m.h.conn.inbox.buffer)
}

// Release gives the message's room back to the sender. It does not wait, and it is no error
// if the connection has ended.
func (m Message) Release() error {
	if !m.h.lock() {
		return errNotHeld
	}
	c := m.h.conn
	err := c.publishRelease(m.h.number)
	c.mu.Unlock()
	c.wakePeer(&c.in.flags.writerAsleep)
	return c.wrap("release", errors.Join(err, c.unpin()))
}

// publishRelease passes a slot back to the other end. The caller holds mu.
func (c *MessageConn) publishRelease(number uint32) error {
	in := &c.inbox
	in.slots[number] = slotState{}
	if c.localErr() != nil {
		return nil
	}
	record := in.releases.Reserve(releaseRecordBytes)
	if record == nil {
		return c.fail(fmt.Errorf("%w: slots are sent again whose releases have not been read", ErrCorrupt))
	}
	putReleaseRecord(record, number)
	race.Release()
	in.releases.Commit()
	return nil
}
