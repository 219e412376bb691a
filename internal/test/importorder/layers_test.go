package importorder

// layers lists the module's packages from the top down. A package may import
// only from the lines below its own. A name may be a pattern for path.Match.
// Test files are exempt, since a test of a low layer often needs a whole job.
var layers = [][]string{
	{"cmd/weft", "examples/*", "internal/launch/agent", "internal/collective/thresholds", "internal/test/platforms/probe"},
	{"cmd/weft/internal/benchcmd", "cmd/weft/internal/profilecmd"},
	{"cmd/weft/internal/benchcmd/plot", "cmd/weft/internal/cli"},
	{"bench"},
	{"osc", "osc/rdma", "proc/elastic", "proc/grid", "proc/proctest", "proc/rpc"},
	{"proc/coll"},
	{"proc"},
	{"internal/service"},
	{"internal/collective", "internal/rma"},
	{"internal/pt2pt"},
	{"internal/engine"},
	{"internal/launch"},
	{"internal/launch/hostlist"},
	{"internal/checkpoint", "internal/hang", "internal/profile", "internal/roster"},
	{"internal/bootstrap"},
	{"internal/transport/faultnet", "internal/transport/shmlink", "internal/transport/tcplink"},
	{"internal/transport/bell", "internal/transport/board", "internal/transport/onecopy"},
	{"internal/mapped"},
	{"internal/bootstrap/settings"},
	{"internal/bootstrap/network", "internal/bootstrap/pmi"},
	{"shm"},
	{"tcp"},
	{"rcache", "internal/transport", "internal/value"},
	{"internal/elem", "internal/transport/ring"},
	{"internal/base/cpu", "internal/base/epoll", "internal/base/fifo", "internal/base/idmap", "internal/base/list", "internal/base/pages", "internal/base/pool"},
	{"internal/base/callsite", "internal/base/clock", "internal/base/errs", "internal/base/fips", "internal/base/mainfunc", "internal/base/race", "internal/base/redirect", "internal/base/throttle", "internal/base/unixsock"},
}

// forTests lists the packages that may import anything, and that only test
// files and each other may import.
var forTests = []string{"internal/test/*", "shm/grpctest", "shm/grpctest/callbench"}

// publicOnly lists the packages that show what a user can do, and so import
// nothing internal.
var publicOnly = []string{"bench", "examples/*"}
