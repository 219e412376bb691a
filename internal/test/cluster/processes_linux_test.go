//go:build !weft_portable

package cluster

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/weft/weft/internal/base/cpu"
	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testhost"
)

// asFirstProcess starts weft run as process 1 of a namespace of its own.
func asFirstProcess(t *testing.T, args ...string) *testhost.Process {
	t.Helper()
	launcher := []string{testenv.Program(t, "unshare"), "--pid", "--fork", "--mount-proc", built(t, "weft"), "run"}
	return testhost.Hosts(t, 1)[0].Start(nil, append(launcher, args...)...)
}

func TestTheFirstProcessReapsOrphansAndNotItsRanks(t *testing.T) {
	t.Parallel()
	const rank = `for i in 1 2 3 4 5; do
			orphan=$(setsid sh -c 'sleep 600 >/dev/null 2>&1 & echo $!')
			kill $orphan
			while [ -e /proc/$orphan ]; do sleep 0.01; done
		done
		echo reaped by $PPID; exit 7`
	state, output := asFirstProcess(t, "-n", "3", "--keep-going", "--timeout", "1m", "sh", "-c", rank).Wait()
	if state.ExitCode() != 7 || strings.Count(output, "reaped by 1\n") != 3 {
		t.Fatalf("it ended with %v:\n%s", state, output)
	}
}

func TestARankDrainsWithinTheGraceOrIsReportedKilled(t *testing.T) {
	onlyLong(t)
	t.Parallel()
	const stopped = `trap 'sleep %d; echo drained; exit 0' TERM; kill 1; while :; do sleep 0.1 & wait; done`
	patient := asFirstProcess(t, "-n", "1", "--grace", "1m", "sh", "-c", fmt.Sprintf(stopped, 5))
	asFirstProcess(t, "-n", "1", "sh", "-c", fmt.Sprintf(stopped, 600)).Failure("killed rank 0, still running 3s", "--grace")
	wantOnce(t, patient.Success(), "drained\n")
}

func needTwoProcessors(t *testing.T) {
	t.Helper()
	if cpu.Usable() < 2 {
		testenv.Missing(t, "two processors")
	}
}

func TestTheDefaultNumberOfRanksFollowsTheQuota(t *testing.T) {
	t.Parallel()
	needTwoProcessors(t)
	// A quota's file is mounted over each hierarchy, for this host alone.
	const limited = `for point in $(findmnt -n -l -o TARGET -t cgroup,cgroup2); do
			mount -n -t tmpfs tmpfs $point; echo 100000 100000 >$point/cpu.max
		done`
	testenv.Program(t, "findmnt")
	h := testhost.Hosts(t, 1)[0]
	h.Shell(limited)
	if output := h.Start(nil, built(t, "weft"), "run", "--dry-run", "app").Success(); output != "0 localhost\n" {
		t.Errorf("the ranks are:\n%s", output)
	}
}

func TestBoundRanksShareNoProcessor(t *testing.T) {
	t.Parallel()
	needTwoProcessors(t)
	hosts := testhost.Hosts(t, 1)
	env := startSSH(t, hosts)
	// The second mask is the launcher's or the agent's, which has to stay free.
	const rank = `"$0" survey >/dev/null && echo $(sed -n 's/^Cpus_allowed:\t//p' /proc/$$/status /proc/$PPID/status | tr -d ,)`
	for _, where := range [][]string{nil, {"--hosts", "node0"}} {
		command := slices.Concat([]string{built(t, "weft"), "run", "--bind-to", "core", "--per-host", "2"}, where, []string{"sh", "-c", rank, self})
		output := hosts[0].Start(env, command...).Success()
		var first, second, parent big.Int
		if _, err := fmt.Sscanf(output, "%x %x\n%x", &first, &parent, &second); err != nil {
			t.Fatalf("%v in %q", err, output)
		}
		if new(big.Int).And(&first, &second).Sign() != 0 || new(big.Int).Or(&first, &second).Cmp(&parent) != 0 {
			t.Errorf("with %q, the masks of each rank and its parent are:\n%s", where, output)
		}
	}
}
