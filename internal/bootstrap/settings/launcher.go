package settings

import (
	"math"
	"net"
	"strconv"

	"github.com/weft/weft/internal/bootstrap/network"
	"github.com/weft/weft/internal/bootstrap/pmi"
)

// A launcher is something that starts ranks, and tells each its place through the
// environment.
type launcher struct {
	name       string
	sign       string // the variable that shows it
	rank, size string
	hint       string // another way to join its jobs
	asked      bool   // it speaks PMI, and is asked for the rest unless a root is given
}

var byDescriptor = launcher{name: "a PMI launcher", sign: "PMI_FD", rank: "PMI_RANK", size: "PMI_SIZE", asked: true}

// One launcher often runs inside another. Where nothing shows which, the earlier here counts as the inner.
var launchers = []launcher{
	{name: "the environment", sign: EnvRank, rank: EnvRank, size: EnvSize},
	byDescriptor,
	{name: "a PMI launcher", sign: "PMI_PORT", rank: "PMI_ID", asked: true},
	{name: "a PMI launcher", sign: "PMI_RANK", rank: "PMI_RANK", size: "PMI_SIZE"},
	{name: "Open MPI's mpirun", sign: "OMPI_COMM_WORLD_RANK", rank: "OMPI_COMM_WORLD_RANK", size: "OMPI_COMM_WORLD_SIZE", hint: "; pass them on with mpirun -x"},
	{name: "torchrun", sign: "TORCHELASTIC_RUN_ID", rank: "RANK", size: "WORLD_SIZE"},
	// A batch script has SLURM_PROCID too, though it is one process.
	{name: "Slurm's srun", sign: "SLURM_STEP_NUM_TASKS", rank: "SLURM_PROCID", size: "SLURM_STEP_NUM_TASKS", hint: "; or use srun --mpi=pmi2, which needs neither"},
	{name: "a PMIx launcher", sign: "PMIX_RANK", rank: "PMIX_RANK", size: EnvSize},
	{name: "a Kubernetes indexed Job", sign: "JOB_COMPLETION_INDEX", rank: "JOB_COMPLETION_INDEX", size: EnvSize},
}

// identity finds out which job this is, and which rank of it.
func (r *resolver) identity(s *Settings) {
	s.Size, s.MinSize, s.MaxSize = 1, 1, 1
	if r.placeIsTaken() {
		return
	}
	l, found := r.launcher()
	s.Root, s.Served = r.text(EnvRoot), r.text(EnvServed) == "1" && l.sign == EnvRank
	if !found && r.text(EnvSize)+s.Root == "" {
		return
	}
	s.Launcher, s.Joined = l.name, r.joined()
	if l.asked {
		r.pmi(s, l)
		return
	}
	if s.Served {
		s.Launcher = "weft run"
	}
	if !r.require(l, l.rank, l.size) {
		return
	}
	s.Size = r.number(l.size, 1, MaxRanks)
	r.sizes(s)
	s.Rank = r.number(l.rank, 0, s.MaxSize-1)
	if l.size != EnvSize && r.text(EnvSize) != "" && r.number(EnvSize, 1, MaxRanks) != s.Size {
		r.reject("%s is %s, but %s started %d ranks", EnvSize, r.text(EnvSize), l.name, s.Size)
	}
	if s.MaxSize == 1 && !s.Served {
		return
	}
	if r.require(l, EnvRoot) {
		r.checkRoot(s.Root)
	}
	s.Secret = r.secret()
}

// sizes finds between which a job's size may change.
func (r *resolver) sizes(s *Settings) {
	s.MinSize, s.MaxSize = s.Size, s.Size
	if r.Elastic && r.text(EnvMinSize) != "" {
		s.MinSize = r.number(EnvMinSize, 1, s.Size)
	}
	if r.Elastic && r.text(EnvMaxSize) != "" {
		s.MaxSize = r.number(EnvMaxSize, s.Size, MaxRanks)
	}
}

func (r *resolver) pmi(s *Settings, l launcher) {
	if l.size == "" {
		s.PMI = &pmi.Contact{Address: r.text(l.sign), ID: r.number(l.rank, 0, math.MaxInt32)}
		return
	}
	s.Size = r.number(l.size, 1, MaxRanks)
	s.Rank = r.number(l.rank, 0, s.Size-1)
	s.PMI = &pmi.Contact{FD: r.number(l.sign, 0, math.MaxInt32), Rank: s.Rank, Size: s.Size}
}

func (r *resolver) require(l launcher, names ...string) bool {
	before := len(r.errs)
	for _, name := range names {
		switch {
		case r.text(name) != "":
		case l.sign == EnvRank:
			r.reject("%s is not set; joining a job takes %s, %s, %s and %s", name, EnvRank, EnvSize, EnvRoot, EnvSecret)
		case name == EnvSize:
			r.reject("%s is not set; %s started this rank, but does not say how many there are", name, l.name)
		default:
			r.reject("%s is not set; %s started this rank, and every rank also needs %s, the host:port at which rank 0 is to listen, and %s%s",
				name, l.name, EnvRoot, EnvSecret, l.hint)
		}
	}
	return len(r.errs) == before
}

func (r *resolver) checkRoot(root string) {
	addresses := network.Split(root)
	valid := len(addresses) > 0
	for _, address := range addresses {
		_, port, err := net.SplitHostPort(address)
		n, portErr := strconv.ParseUint(port, 10, 16)
		valid = valid && err == nil && portErr == nil && n != 0
	}
	if !valid {
		r.reject("%s is %q, and must be the host:port at which rank 0 listens", EnvRoot, root)
	}
}
