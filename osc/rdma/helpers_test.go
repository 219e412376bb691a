package rdma_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc/rdma"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

const (
	all = rdma.Read | rdma.Write | rdma.Atomic

	// moment is long enough for a call that should wait to have returned if it does not.
	moment = 5 * time.Millisecond
)

// A source is one way to make a region of zeroed, 8-byte aligned memory.
type source string

const (
	registered source = "Register"
	allocated  source = "Alloc"
)

var sources = []source{registered, allocated}

func (s source) make(d *rdma.Domain, size int, access rdma.Access) (*rdma.Region, []byte, error) {
	if s == allocated {
		return rdma.Alloc[byte](d, size, access)
	}
	mem := aligned(size)
	region, err := rdma.Register(d, mem, access)
	return region, mem, err
}

// aligned returns bytes that start on a multiple of 8, on 32-bit machines too.
func aligned(size int) []byte {
	words := make([]uint64, size/8+2)
	return unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), size)
}

func wordAt(mem []byte, offset int) *uint64 { return (*uint64)(unsafe.Pointer(&mem[offset])) }

var noise = sync.OnceValue(func() []byte {
	b := make([]byte, 9<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
})

// payload returns up to 8 MiB that differ with the seed, and must not be changed.
func payload(seed, size int) []byte { return noise()[seed%(1<<20):][:size:size] }

// A fixture is a domain whose ranks the test's goroutine drives.
type fixture struct {
	*testing.T
	ctx     context.Context
	config  testjob.Config
	jobs    []*proc.Job
	domains []*rdma.Domain
}

func start(t *testing.T, c testjob.Config, ranks int, jobOpts []proc.Option, opts ...rdma.Option) *fixture {
	f := &fixture{T: t, config: c}
	f.ctx, f.jobs = c.Start(t, ranks, jobOpts...)
	f.domains = f.open(opts...)
	return f
}

// everyRank runs fn for all ranks at once, and returns their errors.
func (f *fixture) everyRank(fn func(rank int) error) []error {
	errs := make([]error, len(f.jobs))
	var ranks sync.WaitGroup
	for rank := range f.jobs {
		ranks.Go(func() { errs[rank] = fn(rank) })
	}
	ranks.Wait()
	return errs
}

// open opens a domain of all ranks, which the end of the test releases.
func (f *fixture) open(opts ...rdma.Option) []*rdma.Domain {
	f.Helper()
	domains := make([]*rdma.Domain, len(f.jobs))
	f.must(errors.Join(f.everyRank(func(rank int) (err error) {
		domains[rank], err = rdma.Open(f.ctx, f.jobs[rank].World(), opts...)
		return err
	})...))
	f.Cleanup(func() {
		for _, d := range domains {
			_ = d.Close(testjob.Ended())
		}
	})
	return domains
}

func (f *fixture) closeAll() {
	f.Helper()
	f.must(errors.Join(f.everyRank(func(rank int) error { return f.domains[rank].Close(f.ctx) })...))
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) fails(err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Fatalf("got the error %v, want %v", err, want)
	}
}

func (f *fixture) same(got, want []byte) {
	f.Helper()
	if !bytes.Equal(got, want) {
		at := 0
		for at < min(len(got), len(want)) && got[at] == want[at] {
			at++
		}
		f.Fatalf("%d bytes differ from the %d wanted, first at byte %d", len(got), len(want), at)
	}
}

func (f *fixture) wait(r *proc.Request) error { return proc.WaitAll(f.ctx, r) }

// eventually waits for what the library does in the background.
func (f *fixture) eventually(what string, holds func() bool) {
	f.Helper()
	for !holds() {
		if f.ctx.Err() != nil {
			f.Fatalf("still waiting for %s", what)
		}
		time.Sleep(time.Millisecond)
	}
}

// A pair is an owner, which is rank 0, and an origin, which may be the same rank.
type pair struct {
	*fixture
	source        source
	owner, origin *rdma.Domain
}

// A route is one way in which an origin reaches an owner.
type route struct {
	name  string
	path  testjob.Path
	ranks int
	opts  []rdma.Option
}

var (
	fallback     = []rdma.Option{rdma.WithFallback()}
	direct       = route{"shm", testjob.Shm, 2, nil}
	remoteRoutes = []route{direct, {"shm-fallback", testjob.Shm, 2, fallback}, {"tcp", testjob.TCP, 2, nil}}
	routes       = append([]route{{"self", testjob.Shm, 1, nil}, {"self-fallback", testjob.Shm, 1, fallback}}, remoteRoutes...)
)

func (r route) start(t *testing.T, s source, shrunk bool, jobOpts ...proc.Option) pair {
	f := start(t, testjob.Config{Path: r.path, Shrunk: shrunk, Timeout: 30 * time.Second}, r.ranks, jobOpts, r.opts...)
	return pair{f, s, f.domains[0], f.domains[r.ranks-1]}
}

// eachPair runs fn on each route, with each source, under default and shrunk thresholds.
func eachPair(t *testing.T, routes []route, fn func(p pair)) {
	for _, r := range routes {
		for _, s := range sources {
			t.Run(r.name+"/"+string(s), func(t *testing.T) { fn(r.start(t, s, false)) })
			t.Run(r.name+"-shrunk/"+string(s), func(t *testing.T) { fn(r.start(t, s, true)) })
		}
	}
}

// long returns a size that is above every threshold between two protocols.
func (p pair) long() int { return 128<<10 + 24 }

// fresh makes a region that the origin has never used.
func (p pair) fresh(size int, access rdma.Access) (*rdma.Region, []byte) {
	p.Helper()
	region, mem, err := p.source.make(p.owner, size, access)
	p.must(err)
	return region, mem
}

// region makes a region that the origin has used, and so has mapped if it can.
func (p pair) region(size int, access rdma.Access) (*rdma.Region, []byte) {
	p.Helper()
	region, mem := p.fresh(size, access)
	if err := p.get(region.Key(), 0, nil); !errors.Is(err, rdma.ErrAccess) {
		p.must(err)
	}
	return region, mem
}

func (p pair) put(key rdma.Key, offset int64, src []byte) error {
	return p.wait(rdma.Put(p.origin, key, offset, src))
}

func (p pair) get(key rdma.Key, offset int64, dst []byte) error {
	return p.wait(rdma.Get(p.origin, key, offset, dst))
}

func (p pair) add(key rdma.Key, offset int64, delta uint64) error {
	_, err := p.origin.FetchAdd(p.ctx, key, offset, delta)
	return err
}

func (p pair) swap(key rdma.Key, offset int64, old, new uint64) error {
	_, err := p.origin.CompareAndSwap(p.ctx, key, offset, old, new)
	return err
}

// refuses checks that each kind of operation fails, and that a Get writes nothing.
func (p pair) refuses(key rdma.Key, size int, want error) {
	p.Helper()
	dst := bytes.Clone(payload(1, size))
	p.fails(p.put(key, 0, payload(2, size)), want)
	p.fails(p.get(key, 0, dst), want)
	p.fails(p.add(key, 0, 1), want)
	p.fails(p.swap(key, 0, 0, 1), want)
	p.same(dst, payload(1, size))
}

// expose has every rank of a job make a region, and returns the caller's and all the keys.
func expose(r *testjob.Rank, d *rdma.Domain, s source, size int) (*rdma.Region, []byte, []rdma.Key) {
	region, mem, err := s.make(d, size, all)
	r.Must(err)
	keys := make([]rdma.Key, r.Size)
	r.Must(coll.Allgather(r.Ctx, r.World, []rdma.Key{region.Key()}, keys))
	return region, mem, keys
}

func open(r *testjob.Rank, opts ...rdma.Option) *rdma.Domain {
	d, err := rdma.Open(r.Ctx, r.World, opts...)
	r.Must(err)
	return d
}
