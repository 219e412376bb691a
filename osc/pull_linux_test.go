//go:build !weft_portable

package osc_test

import (
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
)

func alwaysPull(g *settings.Given) { g.AlwaysPull = true }

// pulledCount is a number of ints that takes several pieces.
const pulledCount = 600_001

var overShm = testjob.Config{Path: testjob.Shm}

// kernelReads reports whether this process may read the memory of the one that started it.
func kernelReads() bool {
	to := []unix.Iovec{{Base: new(byte), Len: 1}}
	_, err := unix.ProcessVMReadv(os.Getppid(), to, []unix.RemoteIovec{{Base: 1, Len: 1}}, 0)
	return errors.Is(err, unix.EFAULT)
}

// forbidKernelReads does to this process what some containers do.
func forbidKernelReads(r *rank) {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, Jf: 1, K: unix.SYS_PROCESS_VM_READV},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	r.Must(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	if kernelReads() { // an emulator has neither call
		r.Fatalf("the filter has no effect: %v", errno)
	}
}

func TestLongPutsAndGetsArriveWholeWhetherOrNotTheKernelMayCopyThem(t *testing.T) {
	overShm.Spawn(t, 3, func(job *testjob.Rank) {
		r := &rank{job, variant{created, noRank}}
		if r.ID == 1 {
			forbidKernelReads(r)
		}
		const half = pulledCount / 2
		for _, style := range epochStyles {
			w := newWindow[int](r, pulledCount+1)
			out, got := sequence(r.ID+int(style), pulledCount), make([]int, pulledCount)
			w.during(style, func() {
				r.Together(2, func(i int) {
					r.Must(w.Put(r.right(), 1+i*half, [][]int{out[:half], out[half:]}[i]))
				})
				r.Must(w.Accumulate(r.right(), 0, []int{7}, proc.Sum))
			})
			equal(r, "what was put", w.mem, slices.Concat([]int{7}, sequence(r.left()+int(style), pulledCount)))
			w.during(style, func() { r.Must(w.Get(r.right(), 1, got)) })
			equal(r, "what was got", got, out)
			w.free()
		}
	}, alwaysPull).Wait()
}

func TestALongGetNeedsNoTurnOfItsTargetAndALongPutWaitsForOne(t *testing.T) {
	if !kernelReads() {
		t.Skip("the kernel does not copy between processes here")
	}
	p := overShm.Spawn(t, 2, func(job *testjob.Rank) {
		r := &rank{job, variant{created, noRank}}
		w := newWindow[int](r, pulledCount)
		copy(w.mem, sequence(0, pulledCount))
		r.barrier()
		w.whileLocked(osc.Shared, 0, func() {
			job.AwaitFreeze()
			if r.ID == 0 {
				return
			}
			equal(r, "what was got", w.readNow(0, 0, pulledCount), w.mem)
			r.Must(w.Put(0, 0, sequence(5, pulledCount)))
			timesOut(r, func(ctx context.Context) error { return w.FlushLocal(ctx, 0) })
			job.Thaw()
			r.Must(w.Flush(r.Ctx, 0))
			equal(r, "what was put", w.readNow(0, 0, pulledCount), sequence(5, pulledCount))
		})
		w.free()
	}, alwaysPull)
	p.Freeze(0)
	p.Wait()
}

// The origin may not yet have heard that the window is broken.
func TestAGetNeverBringsWhatItsTargetStoresAfterFreeingABrokenWindow(t *testing.T) {
	overShm.Spawn(t, 2, func(job *testjob.Rank) {
		r := &rank{job, variant{created, noRank}}
		for round := range 20 {
			w := newWindow[int](r, pulledCount)
			if r.ID == 0 {
				r.Await("reading", round)
				r.Fails(w.Free(testjob.Ended()), context.Canceled)
				copy(w.mem, sequence(1, pulledCount))
				continue
			}
			r.Must(w.Lock(r.Ctx, osc.Shared, 0))
			r.Signal("reading", round)
			for got := make([]int, pulledCount); errors.Join(w.Get(0, 0, got), w.Flush(r.Ctx, 0)) == nil; {
				equal(r, "what was got", got, w.mem)
			}
			r.Fails(w.Free(r.Ctx), proc.ErrCanceled)
		}
	}, alwaysPull).Wait()
}
