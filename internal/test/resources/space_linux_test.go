package resources

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"syscall"
	"testing"

	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/launch"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/osc/rdma"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

var (
	overShm = testjob.Config{Path: testjob.Shm}
	// anyPath leaves the choice of transport to the ranks.
	anyPath = testjob.Config{Path: "auto"}

	shortage = regexp.MustCompile(`\d+ bytes are needed in /dev/shm, which has \d+ free`)
)

// unusableFolders gives, for each state of /dev/shm, what an error has to say.
var unusableFolders = []struct {
	name, script string
	reason       *regexp.Regexp
}{
	{"small", tmpfs("size=1m"), shortage},
	{"full", tmpfs("size=1m") + "; head -c 1048576 /dev/zero >/dev/shm/ballast", shortage},
	{"out of inodes", tmpfs("nr_inodes=1"), regexp.MustCompile(`\d+ bytes .* in /dev/shm: .*no space`)},
	{"read-only", tmpfs("ro"), regexp.MustCompile(`\d+ bytes .* in /dev/shm: .*read-only`)},
	{"absent", "mount -n -t tmpfs tmpfs /dev; mknod -m 666 /dev/null c 1 3", regexp.MustCompile(`\d+ bytes .* in /dev/shm: .*no such file`)},
}

func fill(mem []byte, b byte) {
	for n := copy(mem, []byte{b}); n < len(mem); {
		n += copy(mem[n:], mem[:n])
	}
}

// useWindow writes all of an allocated window, and the far end of the next rank's.
func useWindow(r *testjob.Rank, size func(rank int) int) {
	w, err := osc.Allocate[byte](r.Ctx, r.World, size(r.ID))
	r.Must(err)
	fill(w.Local(), 1)
	next := (r.ID + 1) % r.Size
	r.Must(w.Fence(r.Ctx))
	r.Must(w.Put(next, size(next)-1, []byte{2}))
	r.Must(w.Fence(r.Ctx))
	if last := w.Local()[size(r.ID)-1]; last != 2 {
		r.Fatalf("the window ends in %d", last)
	}
	r.Must(w.Free(r.Ctx))
}

// useRegion is useWindow for a region.
func useRegion(r *testjob.Rank, size func(rank int) int) {
	d, err := rdma.Open(r.Ctx, r.World)
	r.Must(err)
	region, mem, err := rdma.Alloc[byte](d, size(r.ID), rdma.Write)
	r.Must(err)
	fill(mem, 1)
	keys, next := make([]rdma.Key, r.Size), (r.ID+1)%r.Size
	r.Must(coll.Allgather(r.Ctx, r.World, []rdma.Key{region.Key()}, keys))
	for value := range byte(3) { // Only a later put could use a mapping.
		r.Must(proc.WaitAll(r.Ctx, rdma.Put(d, keys[next], int64(size(next)-1), []byte{value})))
	}
	r.Must(coll.Barrier(r.Ctx, r.World))
	if last := mem[len(mem)-1]; last != 2 {
		r.Fatalf("the region ends in %d", last)
	}
	r.Must(d.Close(r.Ctx))
}

func wantNoRoomForASharedWindow(r *testjob.Rank, size int) {
	if _, err := osc.AllocateShared[byte](r.Ctx, r.World, size); !shortage.MatchString(fmt.Sprint(err)) {
		r.Fatalf("AllocateShared gave %v", err)
	}
}

func twoMiB(int) int { return 2 * mib }

func TestAJobWorksWithoutRoomForSharedMemory(t *testing.T) {
	for _, folder := range unusableFolders {
		t.Run(folder.name, func(t *testing.T) {
			confine(t, folder.script, func() {
				anyPath.Spawn(t, 3, func(r *testjob.Rank) {
					r.Must(exchange(r.Ctx, r.World, mib/4))
					useWindow(r, twoMiB)
					useRegion(r, twoMiB)
					_, err := osc.AllocateShared[byte](r.Ctx, r.World, 1)
					r.Fails(err, errors.ErrUnsupported)
				}).Wait()
			})
		})
	}
}

func TestDemandingSharedMemoryWithoutRoomSaysWhatIsLacking(t *testing.T) {
	for _, folder := range unusableFolders {
		t.Run(folder.name, func(t *testing.T) {
			confine(t, folder.script, func() {
				spec := launch.Spec{Ranks: 3, Transport: "shm", KeepGoing: true}
				status, output := runJob(t, spec, role("exchange"))
				failures := regexp.MustCompile(`Init: .*`+folder.reason.String()).FindAllString(output, -1)
				if status != 1 || len(failures) != spec.Ranks {
					t.Fatalf("status %d:\n%s", status, output)
				}
			})
		})
	}
}

func TestRanksThatFindRoomAndRanksThatDoNotFormOneJob(t *testing.T) {
	confine(t, tmpfs("size=8m"), func() {
		anyPath.Spawn(t, 4, func(r *testjob.Rank) {
			r.Must(exchange(r.Ctx, r.World, mib/4))
			useWindow(r, twoMiB)
			useRegion(r, twoMiB)
		}).Wait()
	})
}

func TestMemoryLargerThanTheFolderIsPrivateOrRefusedOnEveryRank(t *testing.T) {
	confine(t, tmpfs("size=64m"), func() {
		overShm.Spawn(t, 3, func(r *testjob.Rank) {
			lopsided := func(rank int) int { return []int{mib, 128 * mib, mib}[rank] }
			useWindow(r, lopsided)
			useRegion(r, lopsided)
			wantNoRoomForASharedWindow(r, lopsided(r.ID))
			// Any one of these fits, and the ranks compete for the room.
			useWindow(r, func(int) int { return 30 * mib })
		}).Wait()
	})
}

func TestFillingTheFolderAfterStartUpHarmsNothing(t *testing.T) {
	confine(t, tmpfs("size=16m"), func() {
		overShm.Spawn(t, 3, func(r *testjob.Rank) {
			// No page of these, or of the rings, is touched until the folder is full.
			window, err := osc.Allocate[byte](r.Ctx, r.World, mib)
			r.Must(err)
			shared, err := osc.AllocateShared[byte](r.Ctx, r.World, mib)
			r.Must(err)
			d, err := rdma.Open(r.Ctx, r.World)
			r.Must(err)
			_, region, err := rdma.Alloc[byte](d, mib, rdma.Write)
			r.Must(err)
			r.Meet("allocated")
			if r.ID == 0 {
				r.Fails(os.WriteFile("/dev/shm/ballast", make([]byte, 16*mib), 0o600), syscall.ENOSPC)
			}
			r.Meet("filled")
			for _, mem := range [][]byte{window.Local(), shared.Local(), region} {
				fill(mem, 1)
			}
			r.Must(exchange(r.Ctx, r.World, 2*mib/4))
			useWindow(r, twoMiB)
			useRegion(r, twoMiB)
			wantNoRoomForASharedWindow(r, mib)
			r.Must(d.Close(r.Ctx))
		}).Wait()
	})
}

func TestManyRanksFitInSixtyFourMiB(t *testing.T) {
	for _, ranks := range []int{16, 64} {
		t.Run(fmt.Sprint(ranks), func(t *testing.T) {
			if race.Enabled && ranks > 16 && !testjob.Long() {
				t.Skip("needs WEFT_TEST_LONG=1 under the race detector")
			}
			confine(t, tmpfs("size=64m"), func() {
				overShm.Spawn(t, ranks, func(r *testjob.Rank) {
					r.Must(exchange(r.Ctx, r.World, mib/4/ranks)) // which wraps the smallest rings
				}).Wait()
			})
		})
	}
}
