package engine_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"log/slog"
	"testing"
	"time"

	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/rma"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/osc/rdma"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

const (
	eagerBytes = 128
	longBytes  = 512 // of a region, and of a transfer that flows
	guardBytes = 64
	guard      = 0xA5

	pairContext = 64
	selfContext = 0x5E1F5E1F00 // which no frame names, since a member may revoke what it names
)

// The keys of regions are random, so a frame names its scope by one of these.
const (
	inWorld = iota
	inCollective
	inPair
	inCreated
	inAllocated
	inDynamic
	inWritable
	inReadable
	inAlloc
	inMailbox
	scopes
)

// A victim is rank 0 of three, with every layer on its engine and an operation of
// every sort pending on rank 1. Rank 2 is in none of its windows.
type victim struct {
	*rank
	scopes   [scopes]uint64
	requests []*proc.Request
}

type rank struct {
	t           *testing.T
	mesh        *mockMesh
	engine      *engine.Engine
	world, pair *proc.Comm
	self        *proc.Comm
	windows     [3]*osc.Window[byte]
	domain      *rdma.Domain
	regions     [3]*rdma.Region
	sacred      [][]byte // what no frame may change
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// check panics, since it also runs beside the test's goroutine.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func newRank(t *testing.T, id int) *rank { return newObservedRank(t, id, pt2pt.Observers{}) }

func newObservedRank(t *testing.T, id int, observers pt2pt.Observers) *rank {
	r := &rank{t: t, mesh: newMockMesh(id, 3)}
	r.engine = must(engine.New(engine.Config{Rank: id, Size: 3, Meshes: []transport.Mesh{r.mesh}, Logger: slog.New(slog.DiscardHandler), SharesProcess: true}))
	terms := pt2pt.Terms{EagerBytes: eagerBytes, Credit: 4 * 1024 / 3}
	ep := pt2pt.New(r.engine, must(pt2pt.NewBlocks(8, 1024)), []pt2pt.Terms{terms, terms, terms}, false, "", observers)
	ep.HostOf = []int{0, 1, 2}
	rma.New(ep)
	world := ep.World()
	r.world, r.pair = (*proc.Comm)(world), (*proc.Comm)(world.Derive(pairContext, []int{0, 1}))
	r.self = (*proc.Comm)(world.Derive(selfContext, []int{id}))
	check(r.engine.Start(t.Context()))
	return r
}

// guarded returns n bytes between two guards.
func (r *rank) guarded(n int) []byte {
	all := bytes.Repeat([]byte{guard}, n+2*guardBytes)
	r.sacred = append(r.sacred, all[:guardBytes], all[guardBytes+n:])
	return all[guardBytes : guardBytes+n]
}

// readOnly returns n bytes that must not change either.
func (r *rank) readOnly(n int) []byte {
	mem := r.guarded(n)
	r.sacred = append(r.sacred, mem)
	return mem
}

func (r *rank) open(ctx context.Context) {
	r.windows = [...]*osc.Window[byte]{
		must(osc.Create(ctx, r.pair, r.guarded(longBytes))),
		must(osc.Allocate[byte](ctx, r.pair, longBytes)),
		must(osc.CreateDynamic[byte](ctx, r.pair)),
	}
	must(r.windows[2].Attach(r.guarded(longBytes)))
	r.domain = must(rdma.Open(ctx, r.pair))
	r.regions[0] = must(rdma.Register(r.domain, r.guarded(longBytes), rdma.Read|rdma.Write|rdma.Atomic))
	r.regions[1] = must(rdma.Register(r.domain, r.readOnly(longBytes), rdma.Read))
	var err error
	r.regions[2], _, err = rdma.Alloc[byte](r.domain, longBytes, rdma.Read|rdma.Write|rdma.Atomic)
	check(err)
}

// close makes the rank die, and unmaps what outlives that.
func (r *rank) close() {
	ended := testjob.Ended()
	_ = r.engine.Close(ended)
	for _, w := range r.windows {
		_ = w.Free(ended)
	}
	_ = r.domain.Close(ended)
}

// newVictim has a real rank 1 help to make the windows, and then takes its place.
func newVictim(t *testing.T) *victim {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	v, helper := &victim{rank: newRank(t, 0)}, newRank(t, 1)
	defer helper.close()
	toHelper, toVictim := v.mesh.links[1], helper.mesh.links[0]
	toHelper.to, toVictim.to = helper.mesh, v.mesh
	opened := make(chan struct{})
	go func() { defer close(opened); helper.open(ctx) }()
	v.open(ctx)
	<-opened
	v.locked(func() { toHelper.to = nil })
	helper.locked(func() { toVictim.to = nil })

	v.scopes[inCollective], v.scopes[inPair] = 1, pairContext
	for i, w := range helper.windows {
		check(w.Post([]int{0}))
		helper.locked(func() { v.scopes[inCreated+i] = toVictim.scopes[len(toVictim.scopes)-1] })
	}
	for i, region := range v.regions {
		key := region.Key()
		v.scopes[inWritable+i] = binary.LittleEndian.Uint64(key[16:])
	}
	v.scopes[inMailbox] = helper.mailboxOfVictim()
	v.begin(helper.regions[0].Key())
	return v
}

// mailboxOfVictim has the rank tell the victim of a region's release, and sees where to.
func (r *rank) mailboxOfVictim() (key uint64) {
	alloc := r.regions[2].Key()
	r.mesh.put(frame{header: transport.Header{Kind: engine.KindControl, Scope: binary.LittleEndian.Uint64(alloc[16:])}})
	r.locked(r.engine.Poll)
	check(r.regions[2].Release())
	r.locked(func() { key = r.mesh.links[0].scopes[len(r.mesh.links[0].scopes)-1] })
	return key
}

func (r *rank) locked(f func()) {
	r.engine.Lock()
	defer r.engine.Unlock()
	f()
}

// The IDs that begin's operations get.
const (
	idOffer    = 32
	idShortGet = 0
	idLongGet  = idShortGet + 1
	idFetch    = idShortGet + 2
)

func (v *victim) begin(remote rdma.Key) {
	ended := testjob.Ended()
	scattered := v.guarded(longBytes)
	for at := 8; at < longBytes; at += 16 {
		v.sacred = append(v.sacred, scattered[at:at+8])
	}
	everyOther := must(proc.Strided(longBytes/16, 8, 16))
	check(v.windows[0].Lock(ended, osc.Shared, 1, osc.NoCheck))
	check(v.windows[1].Lock(ended, osc.Shared, 1, osc.NoCheck))
	check(v.windows[1].Lock(ended, osc.Shared, 0))
	v.locked(func() {
		for v.engine.Peer(1).NewID() < idOffer-1 {
		}
	})
	v.requests = []*proc.Request{
		proc.Irecv(v.world, 1, 0, v.guarded(16)),
		proc.Irecv(v.world, 1, 1, v.guarded(longBytes)),
		proc.IrecvLayout(v.world, 1, 2, scattered, everyOther),
		proc.Irecv(v.pair, proc.AnySource, proc.AnyTag, v.guarded(16)),
		proc.Isend(v.world, 1, 0, v.readOnly(longBytes)),
		v.windows[0].Rget(1, 0, v.guarded(16)),
		v.windows[0].Rget(1, 0, v.guarded(longBytes)),
		v.windows[1].RgetAccumulate(1, 0, v.readOnly(8), v.guarded(8), proc.Sum),
		rdma.Get(v.domain, remote, 0, v.guarded(16)),
		coll.Ibcast(v.world, 1, v.guarded(16)),
	}
	// Giving up leaves the agreement open.
	if _, err := v.pair.Shrink(ended); err == nil {
		v.t.Fatal("Shrink did not wait for rank 1")
	}
}

// take delivers the frames, and returns why each rank's link has ended, if it has.
func (v *victim) take(frames []frame) (causes [3]error) {
	for _, f := range frames {
		if f.header.Scope < scopes && f.header.Kind != kindProbe {
			f.header.Scope = v.scopes[f.header.Scope]
		}
		v.mesh.put(f)
		v.locked(v.engine.Poll)
	}
	v.locked(func() { causes[1], causes[2] = v.engine.Peer(1).Err(), v.engine.Peer(2).Err() })
	return causes
}

// finish checks that the victim still works, that closing ends every operation, and
// that nothing was written where it should not be.
func (v *victim) finish() {
	ctx, cancel := context.WithTimeout(v.t.Context(), time.Minute)
	defer cancel()
	got := make([]byte, 4)
	if _, err := proc.Sendrecv(ctx, v.self, 0, 9, []byte("well"), 0, 9, got); err != nil || string(got) != "well" {
		v.t.Errorf("its message to itself gives %q, %v", got, err)
	}
	v.close()
	err := proc.WaitAll(ctx, v.requests...)
	if ctx.Err() != nil {
		v.t.Errorf("an operation outlives the job: %v", err)
	}
	for i, mem := range v.sacred {
		if bytes.Count(mem, []byte{guard}) != len(mem) {
			v.t.Errorf("guard %d has been written: % x", i, mem)
		}
	}
}
