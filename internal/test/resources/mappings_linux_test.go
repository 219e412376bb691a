package resources

import (
	"bytes"
	"errors"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/weft/weft/internal/base/pages"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/osc/rdma"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
	"github.com/weft/weft/shm"
)

func countMappings() int { return bytes.Count(must2(os.ReadFile("/proc/self/maps")), []byte{'\n'}) }

// mapOwn makes mappings as a program might, behind weft's back.
func mapOwn(n int) {
	for range n {
		must2(syscall.Mmap(-1, 0, 1, syscall.PROT_READ, syscall.MAP_SHARED|syscall.MAP_ANON))
	}
}

func wantLimitNamed(r *testjob.Rank, call string, err error, limit int) {
	if err == nil || !strings.Contains(err.Error(), "vm.max_map_count") || !strings.Contains(err.Error(), strconv.Itoa(limit)) {
		r.Fatalf("%s gives %v, want an error that names the limit of %d", call, err, limit)
	}
}

// exhaustMappings allocates windows until rank 1, which has the given limit, is refused.
// Both ranks must then be refused alike, and be able to go on.
func exhaustMappings(r *testjob.Rank, limit int) {
	d := must2(rdma.Open(r.Ctx, r.World))
	if r.ID == 1 {
		mapOwn(limit / 2)
	}
	var windows []*osc.Window[int64]
	for len(windows) <= limit {
		w, err := osc.Allocate[int64](r.Ctx, r.World, 1)
		if err != nil {
			wantLimitNamed(r, "Allocate", err, limit)
			break
		}
		windows = append(windows, w)
	}
	if r.ID == 1 {
		if left := limit - countMappings(); left < limit/32 || left > limit/8 {
			r.Fatalf("after %d windows, %d of %d mappings are left", len(windows), left, limit)
		}
		mapOwn(limit / 64) // so that no mapping which the runtime gives back makes room
		_, _, err := rdma.Alloc[byte](d, 1, rdma.Read)
		wantLimitNamed(r, "Alloc", err, limit)
		_, err = rdma.Register(d, make([]byte, 1), rdma.Read|rdma.Resident)
		wantLimitNamed(r, "Register", err, limit)
		_, err = shm.Create("", 1)
		wantLimitNamed(r, "shm.Create", err, limit)
	}
	if r.Config.Path == testjob.Shm {
		_, err := osc.AllocateShared[int64](r.Ctx, r.World, 1)
		wantLimitNamed(r, "AllocateShared", err, limit)
	}

	// The heap grows, and what needs no mapping, or can do without, works.
	runtime.KeepAlive(make([]byte, 256*mib))
	dup, sum := must2(r.World.Dup(r.Ctx)), []int{0}
	for range 100 {
		r.Must(coll.Allreduce(r.Ctx, dup, []int{1}, sum, proc.Sum))
	}
	for _, w := range []*osc.Window[int64]{windows[len(windows)-1], must2(osc.Create(r.Ctx, dup, []int64{0}))} {
		r.Must(errors.Join(w.Fence(r.Ctx), w.Put(1-r.ID, 0, []int64{7}), w.Fence(r.Ctx)))
		if w.Local()[0] != 7 {
			r.Fatalf("a put is lost")
		}
	}
	for _, w := range windows {
		r.Must(w.Free(r.Ctx))
	}
	must2(osc.Allocate[int64](r.Ctx, r.World, 1))
}

func TestWindowsAreRefusedOnAllRanksBeforeOneRunsOutOfMappings(t *testing.T) {
	for _, path := range []testjob.Path{testjob.Shm, testjob.TCP} {
		t.Run(string(path), func(t *testing.T) {
			testjob.Config{Path: path}.Spawn(t, 2, func(r *testjob.Rank) {
				const limit = 1024
				if r.ID == 1 {
					pages.PretendMappingLimit(limit)
				}
				exhaustMappings(r, limit)
			}).Wait()
		})
	}
}

func TestTheHeapCanGrowAfterWindowsReachTheSystemsLimitOnMappings(t *testing.T) {
	skipIfPortable(t)
	limit := must2(strconv.Atoi(strings.TrimSpace(string(must2(os.ReadFile("/proc/sys/vm/max_map_count"))))))
	if !testjob.Long() || limit > 1<<17 {
		t.Skip("it needs WEFT_TEST_LONG=1, and a vm.max_map_count that is soon reached")
	}
	testjob.Config{Path: testjob.Shm}.Spawn(t, 2, func(r *testjob.Rank) { exhaustMappings(r, limit) }).Wait()
}
