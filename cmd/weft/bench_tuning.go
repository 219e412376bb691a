package main

import (
	"os"
	"runtime"
	"strconv"

	"github.com/weft/weft/internal/settings"
)

// mpiFamily is what the comparison knows about one implementation of MPI.
type mpiFamily struct {
	name             string
	banner           string // a pattern that takes the version from "mpiexec --version"
	compilerVariable string // tells mpicc which C compiler to wrap
	launcherArgs     func(ranks int) []string

	// Which settings are best depends on the size and the machine, by a factor
	// of two or more, so every plausible choice runs and the fastest counts.
	shm, tcp []mpiTuning
}

// mpiTuning is one choice of an MPI's settings.
type mpiTuning struct {
	name      string
	variables string // NAME=VALUE entries for the environment, separated by spaces
}

func (f *mpiFamily) tunings(transport string) []mpiTuning {
	if transport == settings.TCP {
		return f.tcp
	}
	return f.shm
}

// Open MPI 4 calls its shared memory "vader" and 5 calls it "sm", but takes the
// old name too. Each ignores the other's switch for the kernel's single copy.
// Unless told "any", it refuses UCX on a host with no RDMA card.
const (
	openMPIOwn     = "OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,"
	openMPITwoCopy = " OMPI_MCA_btl_vader_single_copy_mechanism=none OMPI_MCA_smsc=^cma"
	openMPIUCX     = "OMPI_MCA_pml=ucx OMPI_MCA_btl=self OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any "
)

// MPICH is built on either UCX or libfabric, so it gets the settings of both.
const (
	ucxShm     = "UCX_TLS=self,sm"
	ucxTwoCopy = "UCX_TLS=self,posix,sysv"
	ucxTCP     = "UCX_TLS=self,tcp UCX_NET_DEVICES=lo"
	fabricTCP  = " FI_PROVIDER=tcp FI_TCP_IFACE=lo"
)

var mpiFamilies = []*mpiFamily{{
	name:             "Open MPI",
	banner:           `\((?:Open MPI|OpenRTE)\) (\S+)`,
	compilerVariable: "OMPI_CC",
	launcherArgs:     openMPIArgs,
	shm: []mpiTuning{
		{"ob1", openMPIOwn + "vader"},
		{"ob1, two copies", openMPIOwn + "vader" + openMPITwoCopy},
		{"UCX", openMPIUCX + ucxShm},
	},
	tcp: []mpiTuning{
		{"ob1", openMPIOwn + "tcp OMPI_MCA_btl_tcp_if_include=127.0.0.0/8"},
		{"UCX", openMPIUCX + ucxTCP},
	},
}, {
	name:             "MPICH",
	banner:           `HYDRA build details:\s+Version:\s+(\S+)`,
	compilerVariable: "MPICH_CC",
	launcherArgs:     hydraArgs,
	shm: []mpiTuning{
		{"default", ucxShm + fabricTCP},
		{"two copies", ucxTwoCopy + fabricTCP + " MPIR_CVAR_CH4_CMA_ENABLE=0"},
	},
	tcp: []mpiTuning{
		{"default", ucxTCP + fabricTCP + " MPIR_CVAR_NOLOCAL=1"},
	},
}}

// openMPIArgs gives each rank a core or, if there are too few, has it yield.
func openMPIArgs(ranks int) []string {
	n := strconv.Itoa(ranks)
	args := []string{"-n", n, "--host", "localhost:" + n}
	if os.Geteuid() == 0 {
		args = append(args, "--allow-run-as-root")
	}
	if ranks > runtime.NumCPU() {
		return append(args, "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1")
	}
	return append(args, "--bind-to", "core:overload-allowed")
}

func hydraArgs(ranks int) []string {
	args := []string{"-n", strconv.Itoa(ranks), "-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1"}
	if ranks > runtime.NumCPU() {
		return args
	}
	return append(args, "-bind-to", "core")
}
