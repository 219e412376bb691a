package rdma_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"weak"

	"github.com/edsrzf/mmap-go"

	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc/rdma"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/shm"
)

// shmDir returns a folder for one test's segments, in memory where the system allows.
func shmDir(t *testing.T) string {
	dir, err := os.MkdirTemp(shm.DefaultDir(), "rdma-test-")
	if err != nil {
		return testenv.TempDir(t)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// inheritedShmDir gives a test and the processes that it starts one such folder.
func inheritedShmDir(t *testing.T) {
	if os.Getenv(settings.EnvShmDir) == "" {
		t.Setenv(settings.EnvShmDir, shmDir(t))
	}
}

// traces counts the files in dir and, where /proc can tell, this process's
// mappings and descriptors of files that are or were there.
func traces(dir string) int {
	files, _ := os.ReadDir(dir)
	maps, _ := os.ReadFile("/proc/self/maps")
	count := len(files) + strings.Count(string(maps), dir)
	descriptors, _ := filepath.Glob("/proc/self/fd/*")
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); strings.HasPrefix(target, dir) {
			count++
		}
	}
	return count
}

func TestAThousandAllocCyclesLeaveNoMappingOrFile(t *testing.T) {
	dir := shmDir(t)
	p := direct.start(t, allocated, false, proc.WithShmDir(dir))
	before := traces(dir)
	for i := range 1000 {
		region, mem := p.fresh(4096, all)
		p.same(mem, make([]byte, 4096))
		// Some are released while the request to map them is on its way.
		request := rdma.Put(p.origin, region.Key(), 0, payload(i, 4096))
		if i%4 != 3 {
			p.must(p.wait(request))
			p.must(p.add(region.Key(), 0, 1))
		}
		if i == 0 && traces(dir) <= before {
			t.Fatal("a live region leaves no trace, so the count shows nothing")
		}
		p.must(region.Release())
		if err := p.wait(request); !errors.Is(err, rdma.ErrKey) {
			p.must(err)
		}
	}
	p.eventually("the origin to unmap", func() bool { return traces(dir) == before })
}

func TestEveryWayOfEndingLeavesNoMappingOrFile(t *testing.T) {
	for name, end := range map[string]func(p pair){
		"Close": func(p pair) { p.closeAll() },
		"failed Close": func(p pair) {
			p.fails(p.owner.Close(testjob.Ended()), testjob.Ended().Err())
		},
		"Job.Close and then Close": func(p pair) {
			p.must(p.jobs[0].Close(p.ctx))
			p.must(p.owner.Close(p.ctx))
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := shmDir(t)
			p := direct.start(t, allocated, false, proc.WithShmDir(dir))
			before := traces(dir)
			for range 5 {
				p.region(8, all)
			}
			end(p)
			p.eventually("the regions to go", func() bool { return traces(dir) <= before })
			for _, job := range p.jobs {
				p.must(job.Close(p.ctx))
			}
			if n := traces(dir); n != 0 {
				t.Errorf("%d files, mappings or descriptors are left", n)
			}
		})
	}
}

func TestAllocWorksWhereNothingCanBeSharedOrMapped(t *testing.T) {
	dir := shmDir(t)
	p := direct.start(t, allocated, false, proc.WithShmDir(dir))
	unmappable, first := p.fresh(64, all)
	if err := os.RemoveAll(dir); err != nil {
		t.Skipf("this system keeps files that are in use: %v", err)
	}
	private, second := p.fresh(64, all)
	for i := range 3 {
		p.must(p.put(unmappable.Key(), 0, payload(i, 64)))
		p.must(p.put(private.Key(), 0, payload(i, 64)))
		p.same(first, payload(i, 64))
		p.same(second, payload(i, 64))
	}
	p.must(unmappable.Release())
	p.refuses(unmappable.Key(), 8, rdma.ErrKey)
}

func TestMoreRegionsThanMayStayMappedAreUsedAtOnce(t *testing.T) {
	const size = 1 << 20
	dir := shmDir(t)
	tight := route{path: testjob.Shm, ranks: 2, opts: []rdma.Option{rdma.WithCacheLimits(1, 1)}}
	p := tight.start(t, allocated, false, proc.WithShmDir(dir))
	keys, mems := make([]rdma.Key, 4), make([][]byte, 4)
	for i := range keys {
		var region *rdma.Region
		region, mems[i] = p.fresh(size, all)
		keys[i] = region.Key()
	}
	before := traces(dir)
	var users sync.WaitGroup
	for i, key := range keys {
		users.Go(func() {
			for range 40 {
				if err := errors.Join(p.add(key, 0, 1), p.put(key, 0, payload(i, size))); err != nil {
					t.Error(err)
				}
			}
		})
	}
	users.Wait()
	for i, mem := range mems {
		p.same(mem, payload(i, size))
	}
	// One mapping is cached and one was last used; each may have a descriptor.
	if extra := traces(dir) - before; extra > 4 {
		t.Errorf("the origin keeps %d mappings and descriptors", extra)
	}
}

func TestMemoryThatIsMappedAgainServesItsNewData(t *testing.T) {
	const size = 128 << 10
	for _, r := range routes {
		t.Run(r.name, func(t *testing.T) {
			p := r.start(t, registered, false)
			var old rdma.Key
			got := make([]byte, size)
			for i := range 10 {
				// Systems tend to hand out the address that was last unmapped.
				mem, err := mmap.MapRegion(nil, size, mmap.RDWR, mmap.ANON, 0)
				p.must(err)
				copy(mem, payload(i, size))
				region, err := rdma.Register(p.owner, mem, all)
				p.must(err)
				p.refuses(old, 8, rdma.ErrKey)
				p.must(p.get(region.Key(), 0, got))
				p.same(got, payload(i, size))
				old = region.Key()
				if i%2 == 0 {
					p.must(region.Release())
				}
				rdma.Invalidate(p.owner, mem)
				p.must(mem.Unmap())
				p.refuses(old, 8, rdma.ErrKey)
				p.fails(region.Release(), proc.ErrClosed)
			}
		})
	}
}

func TestInvalidateSparesAdjacentRegions(t *testing.T) {
	p := direct.start(t, registered, false)
	mem := aligned(24)
	var keys []rdma.Key
	for at := 0; at < len(mem); at += 8 {
		region, err := rdma.Register(p.owner, mem[at:at+8], all)
		p.must(err)
		keys = append(keys, region.Key())
	}
	rdma.Invalidate(p.owner, mem[4:4])
	rdma.Invalidate(p.owner, mem[8:16])
	p.must(p.add(keys[0], 0, 1))
	p.refuses(keys[1], 8, rdma.ErrKey)
	p.must(p.add(keys[2], 0, 1))
}

func TestRegisteredSlicesStayAliveAndIdleOnesAreBounded(t *testing.T) {
	const size, kept, rounds = 64 << 10, 4, 40
	for name, limits := range map[string]rdma.Option{
		"entries": rdma.WithCacheLimits(kept, 1<<30),
		"bytes":   rdma.WithCacheLimits(1000, kept*size),
	} {
		t.Run(name, func(t *testing.T) {
			p := route{path: testjob.Shm, ranks: 2, opts: []rdma.Option{limits}}.start(t, registered, false)
			var slices []weak.Pointer[byte]
			alive := func() (count int) {
				runtime.GC()
				for _, slice := range slices {
					if slice.Value() != nil {
						count++
					}
				}
				return count
			}
			got := make([]byte, size)
			for i := range rounds {
				region, mem := p.fresh(size, all)
				copy(mem, payload(i, size))
				slices = append(slices, weak.Make(&mem[0]))
				key := region.Key()
				if i%8 == 0 {
					runtime.GC()
				}
				p.must(p.get(key, 0, got))
				p.same(got, payload(i, size))
				p.must(region.Release())
				p.fails(p.get(key, 0, got), rdma.ErrKey)
			}
			p.eventually("all but the cached slices to be collected", func() bool { return alive() == kept })
			p.closeAll()
			p.eventually("the cached slices to be collected", func() bool { return alive() == 0 })
		})
	}
}

func TestARegionThatTheProgramDropsStillWorks(t *testing.T) {
	for _, s := range sources {
		p := direct.start(t, s, false)
		region, mem := p.fresh(4096, all)
		copy(mem, payload(1, 4096))
		key, got := region.Key(), make([]byte, 4096)
		runtime.GC()
		runtime.GC()
		p.must(p.get(key, 0, got))
		p.same(got, payload(1, 4096))
	}
}
