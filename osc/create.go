package osc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/weft/weft/internal/collective"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/rma"
	"github.com/weft/weft/internal/transport/onecopy"
	"github.com/weft/weft/proc"
)

// An Option changes how the caller's part of a window is made.
type Option func(*builder)

// WithFallback sends all the caller's operations over the message stream, even
// those that could reach the target's memory directly. [AllocateShared] refuses it.
func WithFallback() Option { return func(b *builder) { b.fallback = true } }

// Create makes a window whose part on this rank is mem. Like the other three ways
// to make one, it is collective, and fails on all ranks or on none. The parts may
// differ in length and may be empty. The window outlives c.
func Create[T any](ctx context.Context, c *proc.Comm, mem []T, opts ...Option) (*Window[T], error) {
	return build[T](ctx, c, &builder{call: "Create", flavor: created, mem: elem.AsBytes(mem)}, opts)
}

// Allocate makes a window whose part on this rank is n new, zeroed elements. Ranks
// on the same host reach it by plain copies and processor atomics, which is many
// times faster than a created window. Where memory cannot be shared it still works.
//
// The elements are outside Go's heap, so the race detector misses races on them. Each
// part takes a memory mapping in every process that reaches it, and Allocate fails once
// a process is near the system's limit on those.
func Allocate[T any](ctx context.Context, c *proc.Comm, n int, opts ...Option) (*Window[T], error) {
	return build[T](ctx, c, &builder{call: "Allocate", flavor: allocated, count: n}, opts)
}

// AllocateShared is [Allocate] with the parts end to end in rank order, so that
// [Window.Shared] can return any of them. It gives [errors.ErrUnsupported] unless
// all ranks share memory, as those of [proc.Comm.SplitHost] do.
func AllocateShared[T any](ctx context.Context, c *proc.Comm, n int, opts ...Option) (*Window[T], error) {
	return build[T](ctx, c, &builder{call: "AllocateShared", flavor: allocatedShared, count: n}, opts)
}

// CreateDynamic makes a window with no memory, to which each rank can
// [Window.Attach] its own at any time.
func CreateDynamic[T any](ctx context.Context, c *proc.Comm, opts ...Option) (*Window[T], error) {
	return build[T](ctx, c, &builder{call: "CreateDynamic", flavor: dynamic}, opts)
}

// A builder makes one rank's part of a window.
type builder struct {
	*window
	call    string
	flavor  flavor
	mem     []byte
	count   int
	parent  *pt2pt.Comm
	own     *rma.Memory
	heads   headLayout
	updates rma.UpdateLock // of the caller's part, if that is allocated
}

// A rankInfo is what each rank tells the others. It is laid out alike on all machines.
type rankInfo struct {
	Key              rma.Key
	Flavor           flavor
	Bytes, ElemBytes int64
	Fallback         uint32
	Ticket           onecopy.Ticket
	Address          rma.Address
	Refusal          refusal
}

func build[T any](ctx context.Context, c *proc.Comm, b *builder, opts []Option) (*Window[T], error) {
	b.parent = (*pt2pt.Comm)(c)
	if c == nil {
		return nil, pt2pt.ErrNil
	}
	e, t := b.parent.Endpoint().Engine, elem.Of[T]()
	w := &window{engine: e, endpoint: b.parent.Endpoint(), table: rma.Of(e), flavor: b.flavor, elemBytes: t.Size}
	b.window = w
	for _, opt := range opts {
		if opt != nil {
			opt(b)
		}
	}
	own, refused := b.prepare(t)
	if err := b.run(ctx, own, refused); err != nil {
		e.Lock()
		defer e.Unlock()
		w.release()
		return nil, err
	}
	return &Window[T]{w, t}, nil
}

// run makes the window with the other ranks, from what prepare has returned.
func (b *builder) run(ctx context.Context, own rankInfo, refused error) error {
	comm, infos, err := collective.DupAndShare(ctx, b.parent, b.call, own)
	if err != nil {
		return err
	}
	b.comm = comm
	comm.MakePrivate("window")
	if err := b.agree(infos, refused); err != nil {
		return err
	}
	targets := make([]target, len(infos))
	for rank, c := range infos {
		targets[rank] = target{peer: comm.Peer(rank), key: c.Key, bytes: c.Bytes, ticket: c.Ticket}
	}
	if b.flavor == allocatedShared {
		err = b.share(ctx, targets)
	} else {
		b.reach(infos, targets)
	}
	if err != nil {
		return err
	}
	b.install(infos, targets)
	// No rank may issue before all can serve, nor unlink before all have mapped.
	if err := collective.RunBarrier(ctx, comm, b.call); err != nil {
		return err
	}
	if b.own != nil {
		b.own.Unlink()
	}
	return nil
}

// prepare makes the caller's own part, or says why it cannot.
func (b *builder) prepare(t *elem.Type) (own rankInfo, err error) {
	own = rankInfo{Flavor: b.flavor, ElemBytes: int64(t.Size), Bytes: int64(len(b.mem))}
	if b.fallback {
		own.Fallback = 1
	}
	if err = checkElement(b.parent, t); err == nil && (b.flavor == allocated || b.flavor == allocatedShared) {
		err = b.allocate(&own, t)
	}
	b.region = rma.Region{Access: rma.All, Controller: (*controller)(b.window), Shared: b.flavor == allocatedShared || own.Address != rma.Address{}}
	if b.flavor == dynamic {
		b.region.Resolve = b.attached.resolve
	}
	b.engine.Lock()
	defer b.engine.Unlock()
	if b.flavor == created && len(b.mem) > 0 {
		b.exposePart(b.mem)
	}
	own.Key, own.Ticket, own.Refusal = b.table.Add(&b.region), b.ticket, refusalOf(err)
	return own, err
}

func (b *builder) allocate(own *rankInfo, t *elem.Type) error {
	b.heads = headLayoutOf(b.parent)
	size, err := rma.SizeOf(b.heads.units(), int64(b.count), t.Size)
	if err != nil {
		return err
	}
	own.Bytes = int64(size - b.heads.bytes())
	if b.flavor == allocatedShared {
		return b.checkShareable()
	}
	if b.own, err = b.table.Allocate(size, b.parent.HasNeighbours()); err != nil {
		return err
	}
	b.memories, b.mem, own.Address = append(b.memories, b.own), b.own.All[b.heads.bytes():], b.own.Address()
	return nil
}

func (b *builder) checkShareable() error {
	if b.fallback {
		return fmt.Errorf("%w: a shared window cannot use WithFallback", errors.ErrUnsupported)
	}
	for rank := range b.parent.Size() {
		if rank != b.parent.Rank() && !b.parent.Peer(rank).Neighbour {
			return fmt.Errorf("%w: ranks %d and %d do not share memory", errors.ErrUnsupported, b.parent.Rank(), rank)
		}
	}
	return nil
}

// agree returns the same result on every rank: the first refusal, if there is one.
func (b *builder) agree(infos []rankInfo, own error) error {
	for rank, c := range infos {
		var err error
		switch {
		case c.Refusal.Code != 0 && rank == b.comm.Rank():
			err = own
		case c.Refusal.Code != 0:
			err = c.Refusal.err(rank)
		case c.Flavor != infos[0].Flavor:
			err = fmt.Errorf("%w: ranks 0 and %d are making different kinds of window", proc.ErrOp, rank)
		case c.ElemBytes != infos[0].ElemBytes:
			err = fmt.Errorf("%w: an element has %d bytes on rank 0 and %d on rank %d", proc.ErrType, infos[0].ElemBytes, c.ElemBytes, rank)
		case c.Bytes < 0 || c.ElemBytes > 0 && c.Bytes%c.ElemBytes != 0:
			err = fmt.Errorf("%w: rank %d states a length of %d bytes, which is no number of elements", proc.ErrCount, rank, c.Bytes)
		}
		if err != nil {
			return b.wrap(b.call, err)
		}
	}
	return nil
}

// reach finds the targets that the caller can access directly.
func (b *builder) reach(infos []rankInfo, targets []target) {
	b.queue.word = new(lockWord)
	if b.own != nil {
		b.queue.word, b.updates = b.heads.locks(b.own, 0)
	}
	if b.fallback || b.flavor == dynamic {
		return
	}
	head := int64(b.heads.bytes())
	for rank := range targets {
		switch t, c := &targets[rank], &infos[rank]; {
		case rank == b.comm.Rank():
			t.mem, t.word, t.updates = b.mem, b.queue.word, b.updates
		case b.own != nil && t.peer.Neighbour && c.Address != rma.Address{} && c.Bytes <= math.MaxInt-head:
			m, err := b.table.Map(&c.Address, head+c.Bytes)
			if err != nil {
				b.engine.Logger().Info("a window cannot be mapped, and will be reached by messages", "target", rank, "error", err)
				continue
			}
			b.memories = append(b.memories, m)
			t.mem = m.All[head:][:c.Bytes]
			t.word, t.updates = b.heads.locks(m, 0)
		}
	}
}

// share makes the one segment of a shared window on the first rank, and maps it on
// the others. It holds every rank's head, and then every rank's part.
func (b *builder) share(ctx context.Context, targets []target) error {
	var total int64
	for rank := range targets {
		total += min(targets[rank].bytes, math.MaxInt64-total)
	}
	size, err := rma.SizeOf(len(targets)*b.heads.units(), total, 1)
	var own rankInfo
	switch {
	case err != nil || b.comm.Rank() != 0:
	case len(targets) == 1:
		b.own, err = b.table.Allocate(size, false)
	default:
		b.own, err = b.table.AllocateShared(size)
	}
	if b.own != nil {
		b.memories, own.Address = append(b.memories, b.own), b.own.Address()
	}
	infos, err := b.agreeAgain(ctx, own, err)
	if err != nil {
		return err
	}
	m := b.own
	if m == nil {
		if m, err = b.table.Map(&infos[0].Address, int64(size)); err == nil {
			b.memories = append(b.memories, m)
		}
	}
	if _, err := b.agreeAgain(ctx, rankInfo{}, err); err != nil {
		return err
	}
	b.whole = m.All[len(targets)*b.heads.bytes() : size]
	rest := b.whole
	for rank := range targets {
		t := &targets[rank]
		t.mem, rest = rest[:t.bytes], rest[t.bytes:]
		t.word, t.updates = b.heads.locks(m, rank)
	}
	self := &targets[b.comm.Rank()]
	b.mem, b.queue.word, b.updates = self.mem, self.word, self.updates
	return nil
}

// agreeAgain exchanges rankInfos again, and fails on all ranks if one has an error.
func (b *builder) agreeAgain(ctx context.Context, own rankInfo, refused error) ([]rankInfo, error) {
	own.Refusal = refusalOf(refused)
	infos, err := collective.Share(ctx, b.comm, b.call, own)
	if err != nil {
		return nil, err
	}
	return infos, b.agree(infos, refused)
}

// install lets the window serve and issue.
func (b *builder) install(infos []rankInfo, targets []target) {
	b.engine.Lock()
	defer b.engine.Unlock()
	b.targets, b.region.Mem = targets, b.mem
	if updates := b.updates; b.region.Shared {
		b.region.Updates, b.region.Postponer = &updates, (*postponer)(b.window)
	}
	b.pin, _ = b.table.Pins.Pin(b.mem, false) // only locking pages can fail
	for rank := range targets {
		b.served = b.served || targets[rank].word == nil || infos[rank].Fallback != 0
	}
	b.table.AddClient((*client)(b.window))
	for rank := range targets {
		if peer := targets[rank].peer; peer.Err() != nil {
			(*client)(b.window).PeerGone(peer)
		}
	}
}

// A refusal is a rank's error, as the other ranks get it.
type refusal struct {
	Code uint64 // zero for none, or one more than an index into refusals
	Text [248]byte
}

var refusals = []error{proc.ErrType, proc.ErrCount, errors.ErrUnsupported}

func refusalOf(err error) (r refusal) {
	if err != nil {
		i := slices.IndexFunc(refusals, func(kind error) bool { return errors.Is(err, kind) })
		r.Code = uint64(i) + 1
		if i < 0 {
			r.Code = math.MaxUint64
		}
		copy(r.Text[:], err.Error())
	}
	return r
}

func (r *refusal) err(rank int) error {
	text, _, _ := bytes.Cut(r.Text[:], []byte{0})
	if r.Code > uint64(len(refusals)) {
		return fmt.Errorf("rank %d failed: %q", rank, text)
	}
	return fmt.Errorf("%w, on rank %d: %q", refusals[r.Code-1], rank, text)
}
