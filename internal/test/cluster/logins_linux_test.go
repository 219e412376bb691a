package cluster

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testhost"
)

func TestAHostFileGivesThePortOfEachLogin(t *testing.T) {
	t.Parallel()
	hosts := testhost.Hosts(t, 2)
	env, file := startSSH(t, hosts), t.TempDir()+"/hosts"
	folder := filepath.SplitList(strings.TrimPrefix(env[0], "PATH="))[0]
	hosts[1].Start(nil, testenv.Program(t, "sshd"), "-D", "-e", "-p", "2201", "-f", folder+"/sshd_config").Await("Server listening")
	filter(t, hosts[1], "input", "tcp dport 22 reject")
	writeFile(t, file, "node0:2 binding=map=0,3\nnode1 port=2201 slots=2\n")
	output := hosts[0].Start(env, built(t, "weft"), "run", "-hostfile", file, "-np", "1", self, "survey", ":", "-np", "3", self, "survey").Success()
	wantSurvey(t, output, twoByTwo)
}

func TestALoopAroundTheLauncherKeepsItsInputWithARedirection(t *testing.T) {
	t.Parallel()
	hosts := testhost.Hosts(t, 1)
	const loop = `printf 'a\nb\n' | while read -r line; do "$0" run -n 1 echo here $line; "$0" run --hosts node0 echo there $line </dev/null; done`
	output := hosts[0].Start(startSSH(t, hosts), "sh", "-ec", loop, built(t, "weft")).Success()
	wantOnce(t, output, "here a\nthere a\nhere b\nthere b\n")
}

func TestManyHostsStartThroughOneJumpHost(t *testing.T) {
	onlyLong(t)
	hosts := testhost.Hosts(t, 25)
	env := startSSH(t, hosts)
	output := hosts[0].Start(env, built(t, "weft"), "run", "--ssh", "ssh -T -o ProxyJump=node0", "--hosts", "node[1-24]", built(t, "heat"), "-steps", "5").Success()
	wantOnce(t, output, "ranks       24,")
}
