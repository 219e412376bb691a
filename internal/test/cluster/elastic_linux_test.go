package cluster

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testhost"
)

var buildHeal = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-o", bin, "../../../examples/heal").CombinedOutput()
})

func heal(t *testing.T) string {
	t.Helper()
	if output, err := buildHeal(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return filepath.Join(bin, "heal")
}

// undisturbed returns the last line of the example, run alone.
func undisturbed(t *testing.T, h *testhost.Host, steps string) string {
	return regexp.MustCompile(`checksum \w+\n`).FindString(h.Start(nil, heal(t), "-steps", steps).Success())
}

func TestRanksThatAreKilledOnOtherHostsAreStartedAgainOverSSH(t *testing.T) {
	t.Parallel()
	hosts := testhost.Hosts(t, 3)
	env := startSSH(t, hosts[1:])
	job := hosts[0].Start(env, built(t, "weft"), "run", "--hosts", "node1:2,node2:2", "--restarts", "9",
		"sh", "-c", `echo $$ >/run/tmp/$WEFT_RANK; exec "$0" "$@"`, heal(t), "-steps", "400", "-pace", "10ms")
	for i, victims := range []string{"0", "3", "0 1"} { // the last are a whole host's
		eventually(t, "a step", func() bool { return strings.Count(job.Output(), "have done step") > i || job.Ended() })
		hosts[1+int(victims[0]-'0')/2].Shell("cd /run/tmp; kill -9 $(cat " + victims + ")")
	}
	wantOnce(t, job.Success(), "restart 4 of 9", undisturbed(t, hosts[0], "400"))
}

func TestAfterASplitOnlyOneSideGoesOnAndTheOtherComesBack(t *testing.T) {
	t.Parallel()
	hosts := testhost.Hosts(t, 2)
	var ranks job
	for rank := range 4 {
		env := []string{"WEFT_RANK=" + strconv.Itoa(rank), "WEFT_SIZE=4", "WEFT_MIN_SIZE=2", "WEFT_PEER_TIMEOUT=2s", root, secret}
		ranks = append(ranks, hosts[rank/2].Start(env, heal(t), "-steps", "1000000", "-pace", "5ms"))
	}
	ranks[0].Await("4 ranks have done")
	filter(t, hosts[1], "input", fmt.Sprintf("ip saddr %s drop", hosts[0].IP))
	filter(t, hosts[1], "output", fmt.Sprintf("ip daddr %s drop", hosts[0].IP))
	ranks[0].Await("2 ranks have done")
	ranks[2].Await("still waiting for the job's next generation")
	hosts[1].Shell("nft flush ruleset")
	eventually(t, "the far side's return", func() bool { return strings.Count(ranks[0].Output(), "4 ranks have done") > 1 })
	for _, p := range ranks {
		p.Signal(syscall.SIGKILL)
	}
	if output := ranks[2].Output() + ranks[3].Output(); strings.Contains(output, "have done") || strings.Count(ranks[0].Output(), "done step 1\n") != 1 {
		t.Errorf("the near side printed\n%s\nand the far one\n%s", ranks[0].Output(), output)
	}
}

func TestAFullDiskLeavesTheLastCheckpointWhole(t *testing.T) {
	t.Parallel()
	h := testhost.Hosts(t, 1)[0]
	h.Shell("mkdir /run/disk; " + testenv.Program(t, "mount") + " -t tmpfs -o size=128k tmpfs /run/disk")
	run := func(ranks, steps string) *testhost.Process {
		return h.Start(nil, built(t, "weft"), "run", "-n", ranks, heal(t), "-steps", steps, "-checkpoints", "/run/disk")
	}
	run("2", "10").Success()
	h.Shell("head -c 92k /dev/zero >/run/disk/filler")
	run("3", "20").Failure("Checkpoint", "no space left on device")
	wantOnce(t, h.Shell("rm /run/disk/filler; echo $(ls /run/disk)"), "checkpoint.weft\n")
	wantOnce(t, run("4", "30").Success(), "done step 11\n", undisturbed(t, h, "30"))
}
