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
	p.Steps(k)
	return k.End()
}

// Start is the nonblocking form.
func (p *Plan) Start(c *pt2pt.Comm, name string) *pt2pt.Request {
	kept := plans.Get().(*Plan)
	*kept = *p
	kept.lent = true
	return c.Start(name, &kept.Shape, kept)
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

// CallsUser implements pt2pt.Schedule.
func (p *Plan) CallsUser() bool { return p.Reducer != nil && p.Reducer.User != nil }

// Ended implements pt2pt.Schedule.
func (p *Plan) Ended(*pt2pt.Call) {
	if p.lent {
		*p = Plan{}
		plans.Put(p)
	}
}
