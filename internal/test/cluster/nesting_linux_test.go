//go:build !weft_portable

package cluster

import (
	"slices"
	"testing"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testhost"
)

const threeOnOneHost = "[self shm shm] [shm self shm] [shm shm self]"

// torchrun sets the variables that torchrun does, for three ranks.
var torchrun = []string{"sh", "-c", `for rank in 0 1 2; do TORCHELASTIC_RUN_ID=none WORLD_SIZE=3 RANK=$rank "$@" & done; wait`, "sh"}

// nest starts the survey under launchers, outermost first.
func nest(h *testhost.Host, env []string, launchers ...[]string) *testhost.Process {
	return h.Start(env, append(slices.Concat(launchers...), self, "survey")...)
}

func hydra(t *testing.T, ranks string) []string {
	return []string{testenv.Program(t, "mpiexec.hydra"), "-n", ranks}
}

func mpirun(t *testing.T, ranks string) []string {
	return []string{testenv.Program(t, "mpirun.openmpi"), "--allow-run-as-root", "--oversubscribe", "-n", ranks}
}

func weftRun(t *testing.T, ranks string) []string {
	return []string{built(t, "weft"), "run", "-n", ranks}
}

func TestTheInnerLauncherFormsOneJob(t *testing.T) {
	t.Parallel()
	h, rooted := testhost.Hosts(t, 1)[0], []string{root, secret}
	wantSurvey(t, nest(h, rooted, hydra(t, "1"), mpirun(t, "3")).Success(), threeOnOneHost)
	wantSurvey(t, nest(h, rooted, hydra(t, "1"), torchrun).Success(), threeOnOneHost)
	wantSurvey(t, nest(h, nil, hydra(t, "1"), weftRun(t, "3")).Success(), threeOnOneHost)
	wantSurvey(t, nest(h, nil, mpirun(t, "1"), hydra(t, "3")).Success(), threeOnOneHost)
}

func TestALauncherInsideWeftRunIsAWrapperOrIsRefused(t *testing.T) {
	t.Parallel()
	h, unset := testhost.Hosts(t, 1)[0], []string{"env", "-u", "WEFT_RANK", "-u", "WEFT_SIZE", "-u", "WEFT_ROOT"}
	wantSurvey(t, nest(h, nil, weftRun(t, "3"), hydra(t, "1")).Success(), threeOnOneHost)
	nest(h, nil, weftRun(t, "1"), hydra(t, "3")).Failure("PMI_RANK is ", "unset WEFT_RANK, WEFT_SIZE and WEFT_ROOT")
	wantSurvey(t, nest(h, nil, weftRun(t, "1"), unset, hydra(t, "3")).Success(), threeOnOneHost)
}

func TestLaunchersNestWithSlurm(t *testing.T) {
	onlyLong(t)
	t.Parallel()
	hosts := testhost.Hosts(t, 2)
	h, env := hosts[0], startSlurm(t, hosts)
	rooted, task := append(slices.Clone(env), root, secret), []string{"srun", "--mpi=pmi2", "--nodelist=node0", "--ntasks=1"}
	wantSurvey(t, nest(h, rooted, task, mpirun(t, "3")).Success(), threeOnOneHost)
	wantSurvey(t, nest(h, rooted, task, torchrun).Success(), threeOnOneHost)
	wantSurvey(t, nest(h, env, task, hydra(t, "3"), []string{"-launcher", "fork"}).Success(), threeOnOneHost)
	wantSurvey(t, nest(h, env, task, weftRun(t, "3")).Success(), threeOnOneHost)

	step := []string{"srun", "--nodelist=node0", "--ntasks=3"}
	nest(h, env, weftRun(t, "1"), step).Failure("SLURM_PROCID is ", "unset WEFT_RANK")
	nest(h, rooted, mpirun(t, "1"), step).Failure("OMPI_COMM_WORLD_SIZE is 1 but SLURM_STEP_NUM_TASKS is 3")
}
