package rdma_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/edsrzf/mmap-go"
	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc/rdma"
)

// underLockLimit runs fn in a process of its own, which may lock four pages.
func underLockLimit(t *testing.T, fn func(r *testjob.Rank, d *rdma.Domain, pages func(from, to int) []byte)) {
	testjob.Config{Path: testjob.TCP}.Spawn(t, 1, func(r *testjob.Rank) {
		page := os.Getpagesize()
		r.Must(unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: uint64(4 * page), Max: uint64(4 * page)}))
		if os.Geteuid() == 0 {
			const nobody = 65534
			r.Must(syscall.Setuid(nobody)) // root has no limit
		}
		mem, err := mmap.MapRegion(nil, 16*page, mmap.RDWR, mmap.ANON, 0)
		r.Must(err)
		d := open(r)
		fn(r, d, func(from, to int) []byte { return mem[from*page : to*page] })
		r.Must(d.Close(r.Ctx))
		wantLocked(r, 0)
	}).Wait()
}

func wantLocked(r *testjob.Rank, pages int) {
	status, err := os.ReadFile("/proc/self/status")
	r.Must(err)
	_, field, _ := strings.Cut(string(status), "VmLck:")
	var kib int
	_, err = fmt.Sscan(field, &kib)
	r.Must(err)
	if kib<<10 != pages*os.Getpagesize() {
		r.Fatalf("%d KiB are locked, want %d pages", kib, pages)
	}
}

func TestResidentLocksPagesUpToTheSystemsLimit(t *testing.T) {
	underLockLimit(t, func(r *testjob.Rank, d *rdma.Domain, pages func(from, to int) []byte) {
		_, err := rdma.Register(d, pages(0, 16), all)
		r.Must(err)
		wantLocked(r, 0)
		first, err := rdma.Register(d, pages(0, 3), all|rdma.Resident)
		r.Must(err)
		wantLocked(r, 3)

		_, err = rdma.Register(d, pages(8, 10), all|rdma.Resident)
		r.Fails(err, syscall.ENOMEM)
		if !strings.Contains(err.Error(), "ulimit -l") {
			r.Fatalf("the error does not name the limit: %v", err)
		}
		_, _, err = rdma.Alloc[byte](d, len(pages(0, 2)), all|rdma.Resident)
		r.Fails(err, syscall.ENOMEM)
		wantLocked(r, 3)

		// The cache keeps the lock, until another region needs the room.
		r.Must(first.Release())
		wantLocked(r, 3)
		_, err = rdma.Register(d, pages(8, 10), all|rdma.Resident)
		r.Must(err)
		wantLocked(r, 2)

		own, _, err := rdma.Alloc[byte](d, 8, all|rdma.Resident)
		r.Must(err)
		wantLocked(r, 3)
		r.Must(own.Release())
		wantLocked(r, 2)
	})
}

func TestAPageStaysLockedWhileAnyResidentRegionIsOnIt(t *testing.T) {
	underLockLimit(t, func(r *testjob.Rank, d *rdma.Domain, pages func(from, to int) []byte) {
		mem := pages(0, 3)
		for _, half := range [][]byte{mem[:len(mem)/2], mem[len(mem)/2:]} {
			_, err := rdma.Register(d, half, rdma.Resident)
			r.Must(err)
		}
		wantLocked(r, 3)
		rdma.Invalidate(d, mem[:1])
		wantLocked(r, 2)
	})
}

func TestWaitLeavesTheProcessorIdle(t *testing.T) {
	const nap = 300 * time.Millisecond
	used := func(r *testjob.Rank) time.Duration {
		var usage syscall.Rusage
		r.Must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	testjob.Config{Path: testjob.Mixed}.Spawn(t, 3, func(r *testjob.Rank) {
		d := open(r)
		region, _, keys := expose(r, d, allocated, 8)
		if r.ID == 0 {
			time.Sleep(nap)
			for _, key := range keys[1:] {
				_, err := d.FetchAdd(r.Ctx, key, 0, 1)
				r.Must(err)
			}
		} else {
			before := used(r)
			_, err := region.Wait(r.Ctx, 0, 0)
			r.Must(err)
			if used(r)-before > nap/4 {
				r.Fatalf("waiting for %v took %v of processor time", nap, used(r)-before)
			}
		}
		r.Must(d.Close(r.Ctx))
	}).Wait()
}
