package resources

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/shm"
)

const overlayDir = "/dev/shm/root"

// onOverlay calls fn where overlayDir is an overlayfs, as a container's root is.
func onOverlay(t *testing.T, fn func()) {
	t.Helper()
	if known, _ := os.ReadFile("/proc/filesystems"); !strings.Contains(string(known), "\toverlay\n") {
		testenv.Missing(t, "overlayfs")
	}
	confine(t, tmpfs("size=64m")+`
		(cd /dev/shm; mkdir lower upper work root
		mount -n -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay root)`, fn)
}

func descriptorsIn(dir string) (count int) {
	for _, descriptor := range must2(filepath.Glob("/proc/self/fd/*")) {
		if target, _ := os.Readlink(descriptor); strings.HasPrefix(target, dir+"/") {
			count++
		}
	}
	return count
}

func TestASweepOnOverlayfsSparesALiveSegment(t *testing.T) {
	onOverlay(t, func() {
		made := must2(shm.Create(overlayDir, 1))
		defer made.Close()
		ok(t, shm.Sweep(overlayDir))
		opened, err := shm.Open(overlayDir, made.Name(), made.Token())
		ok(t, err)
		defer opened.Close()
		ok(t, made.Unlink())
		if n := descriptorsIn(overlayDir); n != 0 {
			t.Errorf("a segment with no file holds %d descriptors", n)
		}
	})
}

func TestRanksShareMemoryOnOverlayfs(t *testing.T) {
	onOverlay(t, func() {
		anyPath.Spawn(t, 4, func(r *testjob.Rank) {
			r.Must(allocate(r.Ctx, r.World))
			r.Must(shm.Sweep(overlayDir)) // as another job does when it starts
			if files := filesIn(t, overlayDir); len(files) != r.Size {
				r.Fatalf("the folder holds %q, want one file for each region", files)
			}
			if by := r.World.Transport((r.ID + 1) % r.Size); by != "shm" {
				r.Fatalf("a neighbour is reached by %s", by)
			}
			r.Must(exchange(r.Ctx, r.World, mib/4))
		}, proc.WithShmDir(overlayDir)).Wait()
		wantFiles(t, overlayDir)
	})
}

func TestAKilledRanksFileIsSweptFromOverlayfs(t *testing.T) {
	onOverlay(t, func() {
		job := overShm.Spawn(t, 1, func(r *testjob.Rank) {
			defer must2(shm.Create(overlayDir, 1)).Close()
			r.Signal("created", r.ID)
			<-r.Ctx.Done()
		})
		job.Await("created", 0)
		job.Kill(0)
		if files := filesIn(t, overlayDir); len(files) != 1 {
			t.Fatalf("the killed rank left %q, want one file", files)
		}
		ok(t, shm.Sweep(overlayDir))
		wantFiles(t, overlayDir)
	})
}

// A program may keep more regions than it may have descriptors.
func TestASegmentInTheUsualFolderHoldsNoDescriptor(t *testing.T) {
	skipIfPortable(t)
	confine(t, tmpfs("size=1m"), func() {
		defer must2(shm.Create("", 1)).Close()
		if n := descriptorsIn("/dev/shm"); n != 0 {
			t.Errorf("it holds %d", n)
		}
	})
}
