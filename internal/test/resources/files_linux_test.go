package resources

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/weft/weft/internal/launch"
	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/osc/rdma"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
	"github.com/weft/weft/proc/proctest"
)

// allocate makes every kind of shared memory. Only the region keeps a file.
func allocate(ctx context.Context, world *proc.Comm) error {
	_, errOwn := osc.Allocate[byte](ctx, world, 4096)
	_, errShared := osc.AllocateShared[byte](ctx, world, 4096)
	if errors.Is(errShared, errors.ErrUnsupported) { // The ranks are using TCP.
		errShared = nil
	}
	d, errOpen := rdma.Open(ctx, world)
	_, _, errRegion := rdma.Alloc[byte](d, 4096, rdma.Read)
	return errors.Join(errOwn, errShared, errOpen, errRegion, coll.Barrier(ctx, world))
}

// playHold allocates, prints its process id if given an argument, and waits in a
// barrier for rank 0, which waits for the end of its input.
func playHold(args []string) {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		must(allocate(ctx, world))
		if len(args) > 0 {
			fmt.Println(os.Getpid())
		}
		defer context.AfterFunc(ctx, func() { os.Exit(1) })()
		_, err := io.Copy(io.Discard, os.Stdin)
		return errors.Join(err, coll.Barrier(ctx, world))
	})
}

func filesIn(t *testing.T, dir string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, "*"))
	ok(t, err)
	// With weft_portable, a TMPDIR gets the user's default folder, which stays.
	own := filepath.Join(dir, fmt.Sprint("weft-", os.Geteuid()))
	return slices.DeleteFunc(files, func(file string) bool { return file == own && len(filesIn(t, file)) == 0 })
}

func wantFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	if got := filesIn(t, dir); !slices.Equal(got, want) {
		t.Fatalf("the folder holds %q, want %q", got, want)
	}
}

func TestTheLauncherLeavesNoFileHoweverTheJobEnds(t *testing.T) {
	for _, ending := range []string{"success", "interrupt", "kill"} {
		t.Run(ending, func(t *testing.T) {
			t.Parallel()
			input, feed, errIn := os.Pipe()
			lines, output, errOut := os.Pipe()
			ok(t, errors.Join(errIn, errOut, lines.SetDeadline(time.Now().Add(patience))))
			t.Cleanup(func() { ok(t, errors.Join(input.Close(), lines.Close(), output.Close())) })
			defer feed.Close()
			dir, signals, status := t.TempDir(), make(chan os.Signal, 1), make(chan int, 1)
			go func() {
				s, _ := launch.Run(t.Context(), launch.Spec{
					Program: self(), Args: role("hold", "aloud")[1:], Ranks: 4, Env: []string{"WEFT_SHM_DIR=" + dir, "TMPDIR=" + dir},
					Stdin: input, Stdout: output, Signals: signals,
				})
				status <- s
			}()
			var pid int
			_, err := fmt.Fscan(bufio.NewReader(lines), &pid)
			ok(t, err)
			if files := filesIn(t, dir); len(files) != 4 {
				t.Errorf("a running job has the files %q, want one for each region", files)
			}
			want := 0
			switch ending {
			case "success":
				feed.Close()
			case "interrupt":
				signals <- syscall.SIGINT
				want = 130
			case "kill":
				ok(t, syscall.Kill(pid, syscall.SIGKILL))
				want = 137
			}
			if got := <-status; got != want {
				t.Errorf("status %d, want %d", got, want)
			}
			wantFiles(t, dir)
		})
	}
}

// abandonFiles kills a job that has no launcher, and returns its folder.
func abandonFiles(t *testing.T) string {
	t.Helper()
	const envDir = "WEFT_SHM_DIR"
	if os.Getenv("WEFT_RANK") == "" {
		t.Setenv(envDir, t.TempDir())
	}
	job := overShm.Spawn(t, 2, func(r *testjob.Rank) {
		r.Must(allocate(r.Ctx, r.World))
		r.Signal("allocated", r.ID)
		<-r.Ctx.Done()
	})
	job.Await("allocated", 0)
	job.Await("allocated", 1)
	job.Kill(0)
	job.Kill(1)
	dir := os.Getenv(envDir)
	if files := filesIn(t, dir); len(files) != 2 {
		t.Fatalf("the killed job left %q, want one file for each region", files)
	}
	return dir
}

func TestTheNextJobSweepsADeadJobsFilesAndSparesALiveOnes(t *testing.T) {
	dir := abandonFiles(t)
	dead := filesIn(t, dir)
	var ranks sync.WaitGroup
	for _, job := range proctest.Start(t, 2, proc.WithShmDir(dir)) {
		ranks.Go(func() { must(allocate(t.Context(), job.World())) })
	}
	ranks.Wait()
	live := filesIn(t, dir)
	if len(live) != 2 || slices.Contains(live, dead[0]) || slices.Contains(live, dead[1]) {
		t.Fatalf("the folder held %q, and now holds %q", dead, live)
	}
	wantQuietSuccess(t, launch.Spec{Ranks: 2}, role("hold"))
	wantFiles(t, dir, live...)
}

func TestAnotherUsersFilesAreSparedAndBlockNothing(t *testing.T) {
	testenv.Root(t)
	const nobody = 65534
	dir := abandonFiles(t)
	theirs := filesIn(t, dir)[0]
	// This is the doorbell of a rank that was killed between removing its two files.
	bell := filepath.Join(dir, "weft-"+strings.Repeat("Z", 27)+".seg.bell")
	ok(t, errors.Join(syscall.Mkfifo(bell, 0o600), os.Chown(bell, nobody, nobody), os.Chown(theirs, nobody, nobody)))
	wantQuietSuccess(t, launch.Spec{Ranks: 2, Transport: "shm"}, role("hold"))
	wantFiles(t, dir, theirs, bell)
}
