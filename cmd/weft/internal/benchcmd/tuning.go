package benchcmd

import (
	"os"
	"runtime"
	"slices"
	"strconv"

	"github.com/weft/weft/internal/bootstrap/settings"
)

// mpiFamily is what the comparison knows about one implementation of MPI.
type mpiFamily struct {
	name             string
	banner           string // a pattern that takes the version from "mpiexec --version"
	compilerVariable string // tells mpicc which C compiler to wrap
	launcherArgs     func(job jobSpec) []string
	neverYields      bool // so where ranks outnumber processors, each wait takes time slices

	// Which settings are best depends on the size and the machine, by a factor
	// of two or more, so every plausible choice runs and the fastest counts.
	messages    mpiTunings
	collectives mpiTunings            // tried besides those for messages
	windows     map[string]mpiTunings // by the kind of window
}

// mpiTunings holds the choices for each transport.
type mpiTunings struct {
	shm, tcp []mpiTuning
}

// mpiTuning is one choice of an MPI's settings.
type mpiTuning struct {
	name      string
	variables string // NAME=VALUE entries for the environment, separated by spaces
}

func (f *mpiFamily) tunings(job jobSpec) []mpiTuning {
	switch {
	case job.window() != "":
		return f.windows[job.window()].over(job.transport)
	case job.hasCollective():
		return slices.Concat(f.messages.over(job.transport), f.collectives.over(job.transport))
	default:
		return f.messages.over(job.transport)
	}
}

func (t mpiTunings) over(transport string) []mpiTuning {
	if transport == settings.TCP {
		return t.tcp
	}
	return t.shm
}

// Open MPI 4 calls its shared memory "vader" and 5 calls it "sm", but takes the
// old name too. Each ignores the other's switch for the kernel's single copy.
// Unless told "any", it refuses UCX on a host with no RDMA card.
const (
	openMPIOwn     = "OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,"
	openMPITwoCopy = " OMPI_MCA_btl_vader_single_copy_mechanism=none OMPI_MCA_smsc=^cma"
	openMPIUCX     = "OMPI_MCA_pml=ucx OMPI_MCA_btl=self OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any "
)

// Open MPI's one-sided layer is chosen apart. Version 5 has no pt2pt, and naming
// an absent one is an error, so most settings say only which not to use.
const (
	openMPITCP    = openMPIOwn + "tcp OMPI_MCA_btl_tcp_if_include=127.0.0.0/8"
	openMPINoUCX  = " OMPI_MCA_osc=^ucx"
	openMPINoRDMA = " OMPI_MCA_osc=^ucx,rdma"
	openMPIOscUCX = " OMPI_MCA_osc=ucx"
)

// Open MPI has two sets of collectives that are off by default: sm, which works in
// shared memory, and UCC's. Naming the components makes a build without UCC fail,
// where it would otherwise run its default ones under the wrong name. A third, han,
// declines a job on one host.
const (
	openMPICollSM  = " OMPI_MCA_coll_sm_priority=100"
	openMPICollUCC = " OMPI_MCA_coll=ucc,tuned,libnbc,basic,self OMPI_MCA_coll_ucc_enable=1 OMPI_MCA_coll_ucc_priority=100 "
)

// MPICH is built on either UCX or libfabric, so it gets the settings of both.
const (
	ucxShm     = "UCX_TLS=self,sm"
	ucxTwoCopy = "UCX_TLS=self,posix,sysv"
	ucxTCP     = "UCX_TLS=self,tcp UCX_NET_DEVICES=lo"
	fabricTCP  = " FI_PROVIDER=tcp FI_TCP_IFACE=lo"
)

var mpichTunings = mpiTunings{
	shm: []mpiTuning{
		{"default", ucxShm + fabricTCP},
		{"two copies", ucxTwoCopy + fabricTCP + " MPIR_CVAR_CH4_CMA_ENABLE=0"},
	},
	tcp: []mpiTuning{
		{"default", ucxTCP + fabricTCP + " MPIR_CVAR_NOLOCAL=1"},
	},
}

// withProgressThread adds the setting with which MPICH serves a window while its
// owner computes.
func withProgressThread(tunings []mpiTuning) []mpiTuning {
	return append(slices.Clip(tunings), mpiTuning{"progress thread", tunings[0].variables + " MPIR_CVAR_ASYNC_PROGRESS=1"})
}

var mpiFamilies = []*mpiFamily{{
	name:             "Open MPI",
	banner:           `\((?:Open MPI|OpenRTE)\) (\S+)`,
	compilerVariable: "OMPI_CC",
	launcherArgs:     openMPIArgs,
	messages: mpiTunings{
		shm: []mpiTuning{
			{"ob1", openMPIOwn + "vader"},
			{"ob1, two copies", openMPIOwn + "vader" + openMPITwoCopy},
			{"UCX", openMPIUCX + ucxShm},
		},
		tcp: []mpiTuning{
			{"ob1", openMPITCP},
			{"UCX", openMPIUCX + ucxTCP},
		},
	},
	collectives: mpiTunings{
		shm: []mpiTuning{
			{"coll sm", openMPIOwn + "vader" + openMPICollSM},
			{"coll ucc", openMPIOwn + "vader" + openMPICollUCC + ucxShm},
		},
		// Of UCC's transports, only ucp keeps to what UCX is told to use.
		tcp: []mpiTuning{
			{"coll ucc", openMPITCP + openMPICollUCC + ucxTCP + " UCC_TLS=self,ucp"},
		},
	},
	windows: map[string]mpiTunings{
		"allocated": {
			shm: []mpiTuning{
				{"osc sm", openMPIOwn + "vader" + openMPINoRDMA},
				{"osc ucx", openMPIUCX + ucxShm + openMPIOscUCX},
			},
			// Whatever the transport, osc rdma maps the allocated windows of one
			// host, and so would not use TCP at all.
			tcp: []mpiTuning{
				{"osc pt2pt", openMPITCP + " OMPI_MCA_osc=pt2pt"},
				{"osc ucx", openMPIUCX + ucxTCP + openMPIOscUCX},
			},
		},
		"created": {
			shm: []mpiTuning{
				{"osc rdma", openMPIOwn + "vader" + openMPINoUCX},
				{"osc rdma, two copies", openMPIOwn + "vader" + openMPINoUCX + openMPITwoCopy},
				{"osc pt2pt", openMPIOwn + "vader" + openMPINoRDMA},
				{"osc ucx", openMPIUCX + ucxShm + openMPIOscUCX},
			},
			tcp: []mpiTuning{
				{"ob1", openMPITCP + openMPINoUCX},
				{"osc ucx", openMPIUCX + ucxTCP + openMPIOscUCX},
			},
		},
	},
}, {
	name:             "MPICH",
	banner:           `HYDRA build details:\s+Version:\s+(\S+)`,
	compilerVariable: "MPICH_CC",
	launcherArgs:     hydraArgs,
	neverYields:      true,
	messages:         mpichTunings,
	windows: map[string]mpiTunings{
		"allocated": mpichTunings,
		"created":   {withProgressThread(mpichTunings.shm), withProgressThread(mpichTunings.tcp)},
	},
}}

// openMPIArgs gives each rank a core or, if there are too few, has it yield. A
// rank with several threads stays unbound, or they would share its core.
func openMPIArgs(job jobSpec) []string {
	n := strconv.Itoa(job.ranks)
	args := []string{"-n", n, "--host", "localhost:" + n}
	if os.Geteuid() == 0 {
		args = append(args, "--allow-run-as-root")
	}
	if job.ranks*job.threads() > runtime.NumCPU() {
		return append(args, "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1")
	}
	if job.threads() > 1 {
		return append(args, "--bind-to", "none")
	}
	return append(args, "--bind-to", "core:overload-allowed")
}

func hydraArgs(job jobSpec) []string {
	args := []string{"-n", strconv.Itoa(job.ranks), "-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1"}
	if job.ranks > runtime.NumCPU() || job.threads() > 1 {
		return args
	}
	return append(args, "-bind-to", "core")
}
