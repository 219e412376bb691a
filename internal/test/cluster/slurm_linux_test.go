package cluster

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testhost"
)

// The nodes claim more processors than the machine may have, and use no control groups.
const slurmConfig = `ClusterName=test
SlurmctldHost=node0
SlurmUser=root
StateSaveLocation=/run/slurm/state
SlurmdSpoolDir=/run/slurm/spool
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
NodeName=node[0-1] CPUs=64
PartitionName=all Nodes=ALL Default=YES
`

// startSlurm makes a cluster of node0 and node1, and returns the variables that
// Slurm's commands need on it.
func startSlurm(t *testing.T, hosts []*testhost.Host) (env []string) {
	t.Helper()
	munged, slurmctld, slurmd := testenv.Program(t, "munged"), testenv.Program(t, "slurmctld"), testenv.Program(t, "slurmd")
	testenv.Program(t, "srun")
	folder := t.TempDir()
	writeFile(t, folder+"/munge.key", rand.Text()+rand.Text())
	writeFile(t, folder+"/slurm.conf", slurmConfig)
	env = []string{"SLURM_CONF=" + folder + "/slurm.conf"}
	for _, h := range hosts {
		h.Shell("mkdir -p /run/munge /run/slurm/state /run/slurm/spool")
		h.Start(nil, munged, "--force", "--key-file", folder+"/munge.key", "--log-file", "/run/munge/log", "--seed-file", "/run/munge/seed").Success()
	}
	daemons := job{hosts[0].Start(env, slurmctld, "-D")}
	t.Cleanup(func() {
		for _, d := range daemons {
			if t.Failed() {
				t.Log(d.Output())
			}
		}
	})
	awaitListener(t, hosts[0], 6817)
	for _, h := range hosts {
		daemons = append(daemons, h.Start(env, slurmd, "-D"))
	}
	eventually(t, "Slurm's nodes", func() bool {
		return strings.TrimSpace(hosts[0].Start(env, "sinfo", "--noheader", "--format", "%D %t").Success()) == "2 idle"
	})
	return env
}

func TestJobsRunUnderSlurm(t *testing.T) {
	t.Parallel()
	hosts := testhost.Hosts(t, 2)
	login, env, srun := hosts[0], startSlurm(t, hosts), []string{"srun", "--nodes=2", "--ntasks-per-node=2"}

	// The documented script waits in the queue while the rest runs.
	login.Start(env, "sbatch", "--output=/run/report", "../../../docs/guide/deploy/slurm.sh", built(t, "heat"), "-steps", "50").Success()

	runsJobs(t, login, env, append(srun, "--mpi=pmi2")...)
	runsJobs(t, login, append(env, root, secret), srun...)
	login.Start(env, append(srun, self, "survey")...).Failure("WEFT_ROOT is not set", "--mpi=pmi2")

	eventually(t, "the batch job", func() bool { return login.Start(env, "squeue", "--noheader").Success() == "" })
	wantOnce(t, login.Start(env, "scontrol", "show", "job", "1").Success(), "JobState=COMPLETED")
	wantOnce(t, login.Shell("cat /run/report"), heatReport...)
}
