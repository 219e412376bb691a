package pt2pt

import (
	"context"

	"github.com/weft/weft/internal/base/errs"
)

// A Call and its ops take several hundred bytes. So a nonblocking collective that is far behind
// the oldest under way waits as its arguments alone, and gets a Call in its turn. That holds up
// none that must finish: all the members have started such a one, and so all those before it.

// callsAtOnce is how far the calls under way on a communicator may reach from the oldest.
const callsAtOnce = 64

// A Shelved schedule keeps the least from which it can be made again.
type Shelved func() (*Shape, Schedule)

type deferredCall struct {
	name     string
	schedule Shelved
	request  *Request
}

func (c *Comm) hasRoomForCall() bool {
	oldest := c.underWay.Front()
	return oldest == nil || !notAfter(oldest.Value.number+callsAtOnce, c.nextCall)
}

// nextUnstarted returns the number of the next call that the program makes.
func (c *Comm) nextUnstarted() int { return (c.nextCall + c.deferred.Len()) & MaxTag }

func (c *Comm) deferCall(name string, s Schedule, r *Request) {
	if c.deferred.Len() == 0 { // other members may now depend on any call's end
		for k := range c.underWay.All() {
			k.await(k.runner == poller)
		}
	}
	c.deferred.Push(deferredCall{name, s.Shelve(), r})
}

// beginDeferred gives the oldest deferred call its number. A poller may do that, so it takes no step.
func (c *Comm) beginDeferred() {
	d := c.deferred.Pop()
	shape, s := d.schedule()
	k := c.nextInOrder(context.Background(), d.name, shape)
	k.runner, k.schedule, k.request = poller, s, d.request
	if s.CallsUser() {
		k.detach()
	} else {
		k.wake()
	}
}

// closeDeferred fails the deferred calls, as the rank closes.
func (c *Comm) closeDeferred() {
	for c.deferred.Len() > 0 {
		d := c.deferred.Pop()
		d.request.Finish(c.Wrap(d.name, errs.ErrClosed))
	}
}
