package resources

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/weft/weft/internal/launch"
	"github.com/weft/weft/internal/test/testenv"
)

func TestRanksInNamespacesOfTheirOwnShareMemory(t *testing.T) {
	for name, flags := range map[string]string{"user": "--map-root-user", "pid": "--pid --fork --kill-child"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testenv.Root(t)
			unshare := append([]string{testenv.Program(t, "unshare")}, strings.Fields(flags)...)
			if exec.Command(unshare[0], append(unshare[1:], "true")...).Run() != nil {
				testenv.Missing(t, "the right to make namespaces")
			}
			wantQuietSuccess(t, launch.Spec{Ranks: 2, Transport: "shm"}, append(unshare, role("exchange")...))
		})
	}
}

func TestLongPathsAndHostNamesStopNothing(t *testing.T) {
	confine(t, tmpfs("size=64m"), func() {
		ok(t, syscall.Sethostname([]byte(strings.Repeat("h", 63))))
		dir := filepath.Join(t.TempDir(), strings.Repeat(" long name", 20))
		ok(t, os.Mkdir(dir, 0o700))
		var jobs sync.WaitGroup
		for _, shmDir := range []string{devShmSetting(), devShmSetting(), dir, dir} {
			spec := launch.Spec{Ranks: 2, Transport: "shm", Env: []string{"TMPDIR=" + dir, "WEFT_SHM_DIR=" + shmDir}}
			jobs.Go(func() { wantQuietSuccess(t, spec, role("hold")) })
		}
		jobs.Wait()
		wantFiles(t, dir)
		wantFiles(t, "/dev/shm")
	})
}
