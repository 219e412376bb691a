package collective

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
)

// A Plan is a call of a collective whose results go into the caller's memory. It can
// be run at once, started, or kept to be started many times.
type Plan struct {
	pt2pt.Shape
	Send, Recv           elem.Buffer
	SendParts, RecvParts elem.Parts // in their place, where a collective has one for each rank
	Reducer              *elem.Reducer

	// Err is what is wrong with the arguments. It fails the call from inside, so that the call
	// keeps its place in the order and the other ranks hear of it.
	Err error

	lent bool // by plans, for one call
}

var plans = sync.Pool{New: func() any { return new(Plan) }}

// Run is the blocking form.
func (p *Plan) Run(ctx context.Context, c *pt2pt.Comm, name string) error {
	k, err := c.Begin(ctx, name, &p.Shape)
	if err != nil {
		return err
	}
	if p.Kind >= pt2pt.GathervInto {
		k.CountParts(p.PartBytes)
	}
	p.Steps(k)
	return k.End()
}

// Start is the nonblocking form.
func (p *Plan) Start(c *pt2pt.Comm, name string) *pt2pt.Request {
	shape, kept := p.lend()
	return c.Start(name, shape, kept)
}

// lend returns a copy of p that lasts until its call has ended.
func (p *Plan) lend() (*pt2pt.Shape, pt2pt.Schedule) {
	kept := plans.Get().(*Plan)
	*kept = *p
	kept.lent = true
	return &kept.Shape, kept
}

// Shelve implements pt2pt.Schedule. It keeps only the arguments that the collective has.
func (p *Plan) Shelve() pt2pt.Shelved {
	if !p.lent {
		return func() (*pt2pt.Shape, pt2pt.Schedule) { return &p.Shape, p }
	}
	defer p.Ended(nil)
	shape, send, recv, sendParts, recvParts, reducer, err := p.Shape, p.Send, p.Recv, p.SendParts, p.RecvParts, p.Reducer, p.Err
	if err != nil {
		return func() (*pt2pt.Shape, pt2pt.Schedule) { return (&Plan{Shape: shape, Err: err}).lend() }
	}
	switch p.Kind {
	case pt2pt.GathervInto, pt2pt.AllgathervInto:
		return func() (*pt2pt.Shape, pt2pt.Schedule) {
			return (&Plan{Shape: shape, Send: send, RecvParts: recvParts}).lend()
		}
	case pt2pt.ScattervInto:
		return func() (*pt2pt.Shape, pt2pt.Schedule) {
			return (&Plan{Shape: shape, SendParts: sendParts, Recv: recv}).lend()
		}
	case pt2pt.AlltoallvInto:
		return func() (*pt2pt.Shape, pt2pt.Schedule) {
			return (&Plan{Shape: shape, SendParts: sendParts, RecvParts: recvParts}).lend()
		}
	}
	return func() (*pt2pt.Shape, pt2pt.Schedule) {
		return (&Plan{Shape: shape, Send: send, Recv: recv, Reducer: reducer}).lend()
	}
}

// Init is the persistent form. It refuses bad arguments itself.
func (p *Plan) Init(c *pt2pt.Comm, name string) (*pt2pt.Request, error) {
	if c == nil {
		return nil, pt2pt.ErrNil
	}
	if err := cmp.Or(c.Endpoint().CheckType(p.Type), p.check(c)); err != nil {
		return nil, c.Wrap(name, err)
	}
	return c.Init(name, &p.Shape, p), nil
}

func (p *Plan) check(c *pt2pt.Comm) error {
	if err := c.CheckRank(p.Root); err != nil {
		return fmt.Errorf("the root is an %w", err)
	}
	return p.Err
}

// Begin is for a blocking collective whose caller takes the steps, and ends the call.
func (p *Plan) Begin(ctx context.Context, c *pt2pt.Comm, name string) (*pt2pt.Call, error) {
	k, err := c.Begin(ctx, name, &p.Shape)
	if err != nil {
		return nil, err
	}
	if err := p.check(c); err != nil {
		k.Fail(err)
	}
	return k, nil
}

// Steps implements pt2pt.Schedule.
func (p *Plan) Steps(k *pt2pt.Call) {
	if c := k.Comm(); p.Err != nil || uint(p.Root) >= uint(c.Size()) {
		k.Fail(p.check(c))
	}
	if k.Halted() {
		return
	}
	var x reduction
	t := x.everyone(k)
	x.op = p.Reducer
	switch send, recv := p.Send.Mem, p.Recv.Mem; p.Kind {
	case pt2pt.Barrier:
		t.barrierAcrossHosts()
	case pt2pt.Bcast:
		t.bcastInPieces(p.Root, p.Recv)
	case pt2pt.Gather:
		t.gather(p.Root, send, recv)
	case pt2pt.Scatter:
		t.scatter(p.Root, send, recv)
	case pt2pt.Allgather:
		t.allgatherInPieces(send, recv)
	case pt2pt.Alltoall:
		t.alltoallInPieces(send, recv)
	case pt2pt.GathervInto:
		t.gatherParts(p.Root, p.Send, &p.RecvParts)
	case pt2pt.ScattervInto:
		t.scatterParts(p.Root, &p.SendParts, p.Recv)
	case pt2pt.AllgathervInto:
		t.allgatherParts(p.Send, &p.RecvParts)
	case pt2pt.AlltoallvInto:
		t.alltoallParts(&p.SendParts, &p.RecvParts)
	case pt2pt.ReduceScatter:
		x.reduceScatterInPieces(send, recv)
	default:
		x.inPieces(p.Kind, p.Root, send, recv)
	}
}

// Buffers implements pt2pt.Observable.
func (p *Plan) Buffers(rank int) (input, result elem.Buffer) {
	switch offRoot := rank != p.Root; {
	case p.Err != nil || p.RecvParts.Len() > 0: // the input may be one of those
		return input, result
	case p.Kind == pt2pt.Bcast && !offRoot:
		return p.Recv, result
	case offRoot && (p.Kind == pt2pt.Reduce || p.Kind == pt2pt.Gather):
		return p.Send, result
	case offRoot && p.Kind == pt2pt.Scatter || elem.Overlap(p.Send.Mem, p.Recv.Mem):
		return input, p.Recv
	}
	return p.Send, p.Recv
}

// PartBytes implements pt2pt.Observable.
func (p *Plan) PartBytes(rank int) int {
	switch {
	case p.Err != nil:
	case rank < p.SendParts.Len():
		return p.SendParts.At(rank).Len()
	case p.Kind == pt2pt.GathervInto || p.Kind == pt2pt.AllgathervInto:
		return p.Send.Len()
	}
	return 0
}

// CallsUser implements pt2pt.Schedule.
func (p *Plan) CallsUser() bool { return p.Reducer != nil && p.Reducer.User != nil }

// Ended implements pt2pt.Schedule.
func (p *Plan) Ended(*pt2pt.Call) {
	if p.lent {
		*p = Plan{}
		plans.Put(p)
	}
}
