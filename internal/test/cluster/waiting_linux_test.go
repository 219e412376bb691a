package cluster

import (
	"syscall"
	"testing"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testhost"
	"github.com/weft/weft/internal/test/testjob"
)

func onlyLong(t *testing.T) {
	t.Helper()
	if !testjob.Long() {
		t.Skip("this takes seconds; set WEFT_TEST_LONG=1")
	}
}

func TestAReplacementForADeadRankSaysWhyItWaits(t *testing.T) {
	onlyLong(t)
	t.Parallel()
	hosts := testhost.Hosts(t, 1)
	ranks := startJob(hosts, 3, nil, "survey", "hold")
	ranks[0].Await("survey: ")
	ranks[2].Signal(syscall.SIGKILL)
	ranks[2].Wait()
	again := hosts[0].Start([]string{"WEFT_RANK=2", "WEFT_SIZE=3", root, secret}, self, "survey")
	again.Await("a rank that is started again cannot rejoin")
	wantOnce(t, again.Output(), "still waiting for rank 0")
}

func TestARankAtThePMIBarrierSaysSo(t *testing.T) {
	onlyLong(t)
	t.Parallel()
	const lateRank1 = `[ $PMI_RANK = 0 ] || until [ -e /run/go ]; do sleep 0.1; done; exec "$0" survey`
	h := testhost.Hosts(t, 1)[0]
	launcher := h.Start(nil, testenv.Program(t, "mpiexec.hydra"), "-n", "2", "sh", "-c", lateRank1, self)
	launcher.Await("still waiting for the launcher's PMI barrier")
	h.Shell(": >/run/go")
	wantSurvey(t, launcher.Success(), "[self shm] [shm self]")
}

func TestRanksThatAFirewallKeepsApartSaySo(t *testing.T) {
	onlyLong(t)
	t.Parallel()
	hosts := testhost.Hosts(t, 2)
	for _, h := range hosts {
		filter(t, h, "input", newCalls+" drop")
	}
	startJob(hosts, 1, nil, "survey")[0].Await("a firewall may block their ports")
}
