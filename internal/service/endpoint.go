package service

import (
	"context"
	"fmt"
	"iter"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/base/pool"
	"github.com/weft/weft/internal/collective"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/transport"
)

// A Handler answers one request.
type Handler = func(ctx context.Context, from int, request []byte) ([]byte, error)

// Config describes one rank's part of an endpoint.
type Config struct {
	Handlers    map[string]Handler
	MaxHandlers int // that run at once, at each depth
	QueueBytes  int // of the requests of all ranks together, at each depth
}

// Endpoint is one rank's end of the calls among the members of a communicator.
type Endpoint struct {
	engine *engine.Engine
	comm   *pt2pt.Comm // a private one
	topic  transport.Topic
	values context.Context // what handlers' contexts inherit

	methods     map[methodID]method
	maxHandlers int
	grants      []grant // by rank
	peers       []*peer // by rank, from first use

	pending    int  // calls whose callers wait
	called     bool // one has begun since Close last looked
	spareCalls pool.Spares[call]
	admission
	workers

	closing  bool
	draining bool          // all ranks are closing, so only handlers may call
	err      error         // why it has been shut down
	quiet    engine.Signal // the last of those calls has ended, or the last handler
}

// A grant is the credit that a rank gives each caller, at each depth. It is 0 from one whose Config is bad.
type grant struct{ Bytes int64 }

// A peer is an endpoint's record of one member.
type peer struct {
	*engine.Peer
	ep   *Endpoint
	rank int // in the communicator
	outgoing
	incoming
}

type method struct {
	name    string
	handler Handler
}

// A methodID is the FNV-1a hash of a name.
type methodID uint64

func idOf(name string) methodID {
	id := methodID(14695981039346656037)
	for i := range len(name) {
		id = (id ^ methodID(name[i])) * 1099511628211
	}
	return id
}

// Open makes an endpoint, which queues requests until Serve. It is collective, and takes the lock itself.
func Open(ctx context.Context, c *pt2pt.Comm, cfg Config) (*Endpoint, error) {
	const operation = "rpc.Open"
	methods, misuse := cfg.methods()
	var own grant
	if misuse == nil {
		own.Bytes = int64(max(cfg.QueueBytes/c.Size(), minGrantBytes))
	}
	private, grants, err := collective.DupAndShare(ctx, c, operation, own)
	if err != nil {
		return nil, err
	}
	private.MakePrivate("endpoint")
	ep := &Endpoint{
		engine: c.Endpoint().Engine, comm: private, topic: transport.ScopeTopic(private.Context()), values: context.WithoutCancel(ctx),
		methods: methods, maxHandlers: cfg.MaxHandlers, grants: grants, peers: make([]*peer, c.Size()),
	}
	for rank, g := range grants {
		if g.Bytes < minGrantBytes && misuse == nil {
			misuse = fmt.Errorf("%w: rank %d gave a bad handler or option", errs.ErrOp, rank)
		}
	}
	ep.register()
	if err = c.Wrap(operation, misuse); err == nil {
		err = collective.RunBarrier(ctx, private, operation)
	}
	if err != nil {
		ep.engine.Lock()
		defer ep.engine.Unlock()
		ep.shutDown(errs.ErrClosed)
		return nil, err
	}
	return ep, nil
}

func (cfg *Config) methods() (map[methodID]method, error) {
	if cfg.MaxHandlers < 1 || cfg.QueueBytes < 1 {
		return nil, fmt.Errorf("%w: the limits of %d handlers and %d queued bytes must both be positive", errs.ErrCount, cfg.MaxHandlers, cfg.QueueBytes)
	}
	methods := make(map[methodID]method, len(cfg.Handlers))
	for name, handler := range cfg.Handlers {
		if handler == nil {
			return nil, fmt.Errorf("%w: the handler of %q is nil", errs.ErrOp, name)
		}
		if other, taken := methods[idOf(name)]; taken {
			return nil, fmt.Errorf("%w: the names %q and %q have one hash; change either", errs.ErrOp, name, other.name)
		}
		methods[idOf(name)] = method{name, handler}
	}
	return methods, nil
}

func (ep *Endpoint) register() {
	ep.engine.Lock()
	defer ep.engine.Unlock()
	ep.err = ep.engine.Err()
	if ep.err == nil {
		engine.LayerOf[*layer](ep.engine).endpoints[ep.comm.Context()] = ep
		ep.engine.Await(ep.topic, +1)
	}
}

// Comm returns the endpoint's own communicator. It needs no lock.
func (ep *Endpoint) Comm() *pt2pt.Comm { return ep.comm }

func (ep *Endpoint) peer(rank int) *peer {
	if ep.peers[rank] == nil {
		ep.peers[rank] = &peer{Peer: ep.comm.Peer(rank), ep: ep, rank: rank}
	}
	return ep.peers[rank]
}

func (ep *Endpoint) knownPeers() iter.Seq[*peer] {
	return func(yield func(*peer) bool) {
		for _, p := range ep.peers {
			if p != nil && !yield(p) {
				return
			}
		}
	}
}

var errEndpointClosed = fmt.Errorf("%w: the endpoint has been closed", errs.ErrClosed)

// Close serves until every member that remains has entered it and no call is pending, and then
// waits for the handlers whose callers have given up. It takes the lock itself.
func (ep *Endpoint) Close(ctx context.Context) error {
	if r := runningRequest(ctx); r != nil && r.from.ep == ep {
		return fmt.Errorf("%w: a handler cannot close its own endpoint, which would wait for it", errs.ErrOp)
	}
	ep.engine.Lock()
	defer ep.engine.Unlock()
	if ep.closing || ep.err != nil {
		return errEndpointClosed
	}
	ep.closing = true
	err := ep.drain(ctx)
	if err == nil { // or else requests may yet come, and must wake the rank to be refused
		ep.engine.Await(ep.topic, -1)
	}
	ep.shutDown(errEndpointClosed)
	for err == nil && ep.running > 0 {
		err = ep.engine.WaitFor(ctx, &ep.quiet, ep.topic)
	}
	return err
}

// drain returns after a moment at which no rank had a call pending. That is so if none has begun one
// between two meetings, at the first of which it had none.
func (ep *Endpoint) drain(ctx context.Context) error {
	_, err := ep.meet(ctx, true)
	ep.draining, ep.called = true, true
	for still := false; err == nil && !still; {
		if ep.pending > 0 {
			err = ep.engine.WaitFor(ctx, &ep.quiet, ep.topic)
			continue
		}
		called := ep.called
		ep.called = false
		still, err = ep.meet(ctx, !called)
	}
	return err
}

// meet is an agreement of the members that have neither gone nor given the endpoint up. It releases the lock meanwhile.
func (ep *Endpoint) meet(ctx context.Context, ok bool) (bool, error) {
	ep.engine.Unlock()
	defer ep.engine.Lock()
	return ep.comm.AgreeAmongPresent(ctx, ok)
}

// shutDown fails what is pending in both directions, and ends the idle workers.
func (ep *Endpoint) shutDown(cause error) {
	if ep.err != nil {
		return
	}
	ep.err = cause
	delete(engine.LayerOf[*layer](ep.engine).endpoints, ep.comm.Context())
	for p := range ep.knownPeers() {
		p.failCalls(cause)
		p.dropRequests()
	}
	ep.dismissWorkers()
	if ep.engine.Err() == nil {
		ep.comm.FreeLocked()
	}
}
