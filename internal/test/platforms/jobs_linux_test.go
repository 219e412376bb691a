package platforms

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/weft/weft/internal/test/testenv"
)

func TestAJobRunsUnderItsTargetsOwnLauncher(t *testing.T) {
	for _, c := range []struct {
		target
		long bool
	}{{windows, false}, {i386, true}, {arm64, true}, {portable, true}, {arm, true}, {s390x, true}} {
		for _, transport := range []string{"shm", "tcp"} {
			t.Run(c.String()+"/"+transport, func(t *testing.T) {
				if c.long || transport == "tcp" {
					onlyWhenLong(t)
				}
				segments := t.TempDir()
				cmd := c.command(t, c.weft(t), "run", "-n", "3", "--transport", transport, c.probe(t))
				cmd.Env = append(cmd.Env, "WEFT_SHM_DIR="+segments)
				wantLines(t, cmd, c.reports(3, transport)...)
				if left, err := os.ReadDir(segments); len(left) > 0 || err != nil {
					t.Errorf("the job left %v (%v)", left, err)
				}
			})
		}
	}
}

// mixedJob returns the words that run a probe of each target as one job.
func mixedJob(t *testing.T, options []string, argument string, ranks ...target) []string {
	t.Helper()
	words := append([]string{amd64.weft(t), "run", "-n", strconv.Itoa(len(ranks))}, options...)
	script, probes := "case $WEFT_RANK in\n", []string{}
	for rank, g := range ranks {
		script += fmt.Sprintf("%d) exec %s \"${%d}\" %s ;;\n", rank, strings.Join(g.programs, ""), rank+1, argument)
		probes = append(probes, g.probe(t))
	}
	return append(append(words, "sh", "-c", script+"esac", "sh"), probes...)
}

func TestRanksOfOneWordSizeShareMemoryAcrossProcessors(t *testing.T) {
	onlyWhenLong(t)
	wantLines(t, command(t, mixedJob(t, nil, "", amd64, arm64)...),
		amd64.report(0, "shm", "accepted"), arm64.report(1, "shm", "accepted"))
}

func TestRanksOfTwoWordSizesUseTCPAndRefuseWordSizedTypes(t *testing.T) {
	onlyWhenLong(t)
	wantLines(t, command(t, mixedJob(t, nil, "", amd64, arm64, i386)...),
		amd64.report(0, "shm", "refused"), arm64.report(1, "tcp", "refused"), i386.report(2, "tcp", "refused"))
}

func TestAMessageTooLargeForA32BitRankIsAnError(t *testing.T) {
	onlyWhenLong(t)
	out := succeed(t, command(t, mixedJob(t, nil, "oversize", amd64, i386)...))
	if !regexp.MustCompile(`^weft: .*4294967301.*\n16 of 4294967301 bytes, truncated: true\n$`).MatchString(out) {
		t.Errorf("the job printed\n%s", out)
	}
}

func TestARankOfAnotherByteOrderFailsEveryRank(t *testing.T) {
	onlyWhenLong(t)
	words := mixedJob(t, []string{"--keep-going", "--tag-output"}, "", amd64, s390x, i386)
	out, err := command(t, words...).CombinedOutput()
	if err == nil {
		t.Error("the job succeeded")
	}
	for rank := range 3 {
		said := regexp.MustCompile(fmt.Sprintf(`(?m)^\[%d\] .*`, rank)).Find(out)
		if !strings.Contains(string(said), "big-endian") || !strings.Contains(string(said), "little-endian") {
			t.Errorf("rank %d does not name both byte orders in\n%s", rank, out)
		}
	}
}

func TestAnOrdinaryUserRunsAJobInARootThatHoldsOnlyTheBinaries(t *testing.T) {
	testenv.Root(t)
	const nobody = 65534
	for _, c := range []struct {
		name, transport string
		mode            os.FileMode
		env             []string
	}{
		{"read-only", "tcp", 0o755, []string{}},
		{"writable", "shm", 0o777, []string{"WEFT_SHM_DIR=/"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			root := t.TempDir()
			must(t, os.Chmod(root, c.mode))
			for _, path := range []string{amd64.weft(t), amd64.probe(t)} {
				must(t, os.Chmod(path, 0o755))
				must(t, os.Link(path, filepath.Join(root, filepath.Base(path))))
			}
			cmd := command(t, "/weft", "run", "-n", "3", "/probe")
			cmd.Dir, cmd.Env = "/", c.env
			cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: root, Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
			wantLines(t, cmd, amd64.reports(3, c.transport)...)
			if files, err := os.ReadDir(root); len(files) != 2 {
				t.Errorf("the root holds %v (%v)", files, err)
			}
		})
	}
}
