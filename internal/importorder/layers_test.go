package importorder

// layers lists the module's packages from the top down. A package may import
// only from the lines below its own. A name may be a pattern for path.Match.
// Test files are exempt, since a test of a low layer often needs a whole job.
var layers = [][]string{
	{"cmd/weft", "examples/*", "internal/launch/agent", "internal/ports/probe", "internal/thresholds"},
	{"bench"},
	{"osc", "osc/rdma", "proc/proctest"},
	{"proc/coll"},
	{"proc"},
	{"internal/collective", "internal/rma"},
	{"internal/pt2pt"},
	{"internal/engine"},
	{"internal/launch"},
	{"internal/hostlist"},
	{"internal/bootstrap"},
	{"internal/shmlink", "internal/tcplink"},
	{"internal/bell"},
	{"internal/settings"},
	{"internal/network", "internal/pmi"},
	{"shm"},
	{"tcp"},
	{"rcache", "internal/transport", "internal/elem"},
	{"internal/cpu", "internal/epoll", "internal/fifo", "internal/pages", "internal/pool", "internal/ring"},
	{"internal/clock", "internal/fault", "internal/race"},
}

// forTests lists the packages that may import anything, and that only test
// files and each other may import.
var forTests = []string{"internal/cluster", "internal/faults", "internal/importorder", "internal/limits", "internal/ports", "internal/testenv", "internal/testhost", "internal/testjob", "internal/testspin", "internal/testwire", "shm/grpctest"}

// publicOnly lists the packages that show what a user can do, and so import
// nothing internal.
var publicOnly = []string{"bench", "examples/*"}
