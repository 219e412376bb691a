package rdma

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/collective"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/hang"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/rma"
	"github.com/weft/weft/proc"
)

// Domain is a group of ranks that may use each other's regions. It outlives the
// communicator that it was opened on.
type Domain struct {
	// These never change.
	engine *engine.Engine
	table  *rma.Table
	comm   *pt2pt.Comm
	id     uint64
	config

	// The engine's lock guards the rest.
	members  []member
	mailbox  rma.Region // has no memory; owners send notices to it
	regions  map[*Region]struct{}
	pins     *rma.Pins
	mappings mappings
	changed  engine.Signal // an operation has finished
	closed   bool
	barrier  atomic.Uint32 // updating it orders a direct write before the loads that follow
}

// member is the caller's view of one rank of the domain.
type member struct {
	peer    *engine.Peer
	mailbox rma.Key
	channel *rma.Channel // made at the first operation that travels
}

// An Option changes how a rank's part of a domain works.
type Option func(*config)

type config struct {
	fallback     bool
	cacheEntries int
	cacheBytes   int64
}

// WithFallback sends all the caller's operations over the message stream, even
// those that could reach the memory directly.
func WithFallback() Option { return func(c *config) { c.fallback = true } }

// WithCacheLimits bounds the registration cache, which keeps memory pinned after
// its region is released so that registering it again is quick. The default is
// 1,024 entries and 64 MiB. The first limit also bounds how many of other ranks'
// regions stay mapped.
func WithCacheLimits(entries int, bytes int64) Option {
	return func(c *config) { c.cacheEntries, c.cacheBytes = entries, bytes }
}

// A rankInfo is what each rank tells the others at Open.
type rankInfo struct {
	Domain  uint64 // the first rank's is used
	Mailbox rma.Key
	Bad     uint64 // nonzero if its options are invalid
}

// Open makes a domain of the ranks of c. It is collective.
func Open(ctx context.Context, c *proc.Comm, opts ...Option) (*Domain, error) {
	comm := (*pt2pt.Comm)(c)
	if comm == nil {
		return nil, pt2pt.ErrNil
	}
	e := comm.Endpoint().Engine
	d := &Domain{engine: e, table: rma.Of(e), regions: map[*Region]struct{}{}}
	d.config = config{cacheEntries: rma.DefaultCacheEntries, cacheBytes: rma.DefaultCacheBytes}
	for _, opt := range opts {
		if opt != nil {
			opt(&d.config)
		}
	}
	own := rankInfo{Domain: rand.Uint64()}
	if d.cacheEntries < 1 || d.cacheBytes < 1 {
		own.Bad = 1
	}
	d.pins = rma.NewPins(d.cacheEntries, d.cacheBytes)
	d.mappings.init(d.cacheEntries)
	d.mailbox.Controller = (*client)(d)
	e.Lock()
	own.Mailbox = d.table.Add(&d.mailbox)
	e.Unlock()

	private, infos, err := collective.DupAndShare(ctx, comm, "rdma.Open", own)
	if err == nil {
		private.MakePrivate("domain")
	}
	e.Lock()
	defer e.Unlock()
	d.comm = private
	for rank, info := range infos {
		if info.Bad != 0 {
			err = comm.Wrap("rdma.Open", fmt.Errorf("%w: rank %d gave WithCacheLimits a limit below 1", errs.ErrCount, rank))
		}
		d.members = append(d.members, member{peer: comm.Peer(rank), mailbox: info.Mailbox})
	}
	if err != nil {
		d.release()
		return nil, err
	}
	d.id = infos[0].Domain
	d.table.AddClient((*client)(d))
	return d, nil
}

// usable returns the reason, if any, why nothing new may start.
func (d *Domain) usable() error {
	if d.closed {
		return errClosed
	}
	return d.engine.Err()
}

func (d *Domain) channel(m *member) *rma.Channel {
	if m.channel == nil {
		m.channel = d.table.NewChannel(m.peer, &d.changed)
	}
	return m.channel
}

// Close finishes the caller's operations, serves the other ranks until all have
// called it, and releases every region. It is collective. It releases everything
// even if it fails, and after [proc.Job.Close] does only that.
func (d *Domain) Close(ctx context.Context) error {
	if d == nil {
		return errNil
	}
	d.engine.Lock()
	if d.closed {
		d.engine.Unlock()
		return d.comm.Wrap("Domain.Close", errClosed)
	}
	d.closed = true
	alone := d.engine.Err() != nil
	err := d.finish(ctx)
	d.engine.Unlock()

	if err != nil {
		// The others must not wait for a rank that has given up.
		collective.FailBarrier(ctx, d.comm, err)
		err = d.comm.Wrap("Domain.Close", err)
	} else if !alone {
		err = collective.RunBarrier(ctx, d.comm, "Domain.Close")
	}
	d.engine.Lock()
	defer d.engine.Unlock()
	d.release()
	return err
}

func (d *Domain) finish(ctx context.Context) error {
	defer d.beginCall().End()
	for i := range d.members {
		for c := d.members[i].channel; c != nil && !c.Finished(c.Issued()); {
			if err := d.engine.Wait(ctx, &d.changed); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *Domain) release() {
	d.closed = true
	for _, m := range d.members {
		if m.channel != nil {
			m.channel.Abort(errClosed)
		}
	}
	for r := range d.regions {
		r.release()
	}
	d.mailbox.Remove()
	d.mappings.close()
	d.pins.Close()
	d.table.RemoveClient((*client)(d))
	if d.comm != nil {
		d.comm.FreeLocked()
	}
}

// client is a domain as the region table sees it.
type client Domain

func (c *client) PeerGone(p *engine.Peer) { c.mappings.dropAllOf(p) }

// Closing leaves the caller's own memory mapped, since it may still be in use.
func (c *client) Closing() {
	for r := range c.regions {
		r.withdraw()
	}
	c.mappings.close()
	c.pins.Close()
}

// Control hears that a region which this rank may have mapped has been released.
func (c *client) Control(from *engine.Peer, h *engine.Header) error {
	c.mappings.drop(mappingID{from, rma.Key(h.Place)})
	return nil
}

func (c *client) Drained(*engine.Peer) {}

func (c *client) Describe(d *engine.Description) {
	for _, m := range c.members {
		if m.channel != nil && !m.channel.Idle() {
			d.Pending(&c.changed, hang.Item{What: "operations on regions of {peer}", Comm: c.comm.Name(), Peer: m.peer.Rank})
		}
	}
}
