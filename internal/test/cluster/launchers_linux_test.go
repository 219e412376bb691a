package cluster

import (
	"slices"
	"testing"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testhost"
)

// heatReport is what the example prints once, if four ranks solve the problem
// together over both transports.
var heatReport = []string{"ranks       4,", "transports  shm, tcp\n", "error       0 against"}

// runsJobs checks a launcher's command that puts two ranks on each of two hosts.
func runsJobs(t *testing.T, from *testhost.Host, env []string, launcher ...string) {
	t.Helper()
	run := func(program ...string) string { return from.Start(env, slices.Concat(launcher, program)...).Success() }
	wantOnce(t, run(built(t, "heat"), "-steps", "50"), heatReport...)
	wantSurvey(t, run(self, "survey"), twoByTwo)
}

func TestHydraNeedsNoSettings(t *testing.T) {
	t.Parallel()
	hydra, hosts := testenv.Program(t, "mpiexec.hydra"), testhost.Hosts(t, 2)
	env, launcher := startSSH(t, hosts), []string{hydra, "-launcher-exec", "ssh", "-hosts", "node0:2,node1:2", "-n", "4"}
	runsJobs(t, hosts[0], env, launcher...)
	wantSurvey(t, hosts[0].Start(append(env, "WEFT_TLS=1"), append(launcher, "-pmi-port", self, "survey")...).Success(), twoByTwo)
}

func TestOpenMPINeedsARootAndASecret(t *testing.T) {
	t.Parallel()
	mpirun, hosts := testenv.Program(t, "mpirun.openmpi"), testhost.Hosts(t, 2)
	env, launcher := startSSH(t, hosts), []string{mpirun, "--allow-run-as-root", "--host", "node0:2,node1:2", "-n", "4"}
	runsJobs(t, hosts[0], append(env, root, secret), append(launcher, "-x", "WEFT_ROOT", "-x", "WEFT_SECRET")...)
	hosts[0].Start(env, append(launcher, self, "survey")...).Failure("WEFT_ROOT is not set", "mpirun -x")
}

func TestWeftRunStartsRanksOverSSH(t *testing.T) {
	t.Parallel()
	hosts := testhost.Hosts(t, 3)
	env, launcher := startSSH(t, hosts), []string{built(t, "weft"), "run", "--hosts", "node1:2,node2:2"}
	runsJobs(t, hosts[0], env, launcher...)
	wantOnce(t, hosts[0].Start(append(env, "WEFT_TLS=1"), append(launcher, built(t, "heat"), "-steps", "50", "-window")...).Success(), heatReport...)
}

func TestWeftRunShipsToHostsThatHaveNothing(t *testing.T) {
	t.Parallel()
	hosts := testhost.Hosts(t, 3)
	env, weft := startSSH(t, hosts), built(t, "weft")
	for _, h := range hosts[1:] {
		h.Shell("mount -n -t tmpfs tmpfs " + bin)
	}
	hosts[0].Start(env, weft, "run", "--hosts", "node1:2,node2:2", self, "survey").Failure("--ship")
	wantOnce(t, hosts[0].Start(env, weft, "run", "--ship", "--hosts", "node1:2,node2:2", heatPackage, "-steps", "50").Success(), heatReport...)
}
