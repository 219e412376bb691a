// Package settings gathers what a rank is told about its job: options first,
// then the environment, then defaults. It rejects a bad value by name.
package settings

import (
	"iter"
	"log/slog"
	"os"
	"time"

	"github.com/weft/weft/internal/bootstrap/network"
	"github.com/weft/weft/internal/bootstrap/pmi"
)

// The environment variables that weft reads.
const (
	EnvRank        = "WEFT_RANK"
	EnvSize        = "WEFT_SIZE"
	EnvRoot        = "WEFT_ROOT"
	EnvSecret      = "WEFT_SECRET" //nolint:gosec // the variable's name, not its value
	EnvSecretFile  = "WEFT_SECRET_FILE"
	EnvTransport   = "WEFT_TRANSPORT"
	EnvHost        = "WEFT_HOST"
	EnvShmDir      = "WEFT_SHM_DIR"
	EnvJoinTimeout = "WEFT_JOIN_TIMEOUT"
	EnvPeerTimeout = "WEFT_PEER_TIMEOUT"
	EnvLog         = "WEFT_LOG"
	EnvSpin        = "WEFT_SPIN"
	EnvProfile     = "WEFT_PROFILE"
	EnvCheck       = "WEFT_CHECK"
	EnvMinSize     = "WEFT_MIN_SIZE"
	EnvMaxSize     = "WEFT_MAX_SIZE"

	// EnvServed is set to 1 by a launcher that listens at the root address
	// itself, so that rank 0 dials it like any other rank.
	EnvServed = "WEFT_ROOT_SERVED"

	// EnvJoined is set by a rank while it is in the job that its environment describes, so
	// that the programs which it starts do not take that place for theirs.
	EnvJoined = "WEFT_JOINED"

	// EnvOuter is set by weft run to the Marks of a rank's environment, which tell the
	// launchers around it from one that runs inside the rank.
	EnvOuter = "WEFT_LAUNCH_OUTER"
)

// The values of EnvTransport.
const (
	Auto = "auto"
	Shm  = "shm"
	TCP  = "tcp"
)

// The values of EnvSpin, besides Auto.
const (
	Never  = "never"
	Always = "always"
)

// MaxRanks is the largest job.
const MaxRanks = 1 << 16

// MinPeerTimeout is the shortest value of EnvPeerTimeout, apart from zero.
const MinPeerTimeout = 10 * time.Millisecond

// A Lookup reads an environment, as os.LookupEnv does.
type Lookup = func(name string) (string, bool)

// Given is what the options said. An option that mirrors a variable is kept as
// that variable's text, so that both pass through one parser.
type Given struct {
	Vars map[string]string
	Env  Lookup
	// Ancestors are the environments of the parent, its parent and so on, if Env is this process's.
	Ancestors  iter.Seq[Lookup]
	Logger     *slog.Logger
	Detour     network.Detour
	Elastic    bool // the settings are those of a process whose job may change its size
	Generation int  // or else they may be those of one such job's generations
	Limits
}

// Limits holds the sizes that have no variable.
type Limits struct {
	EagerBytes int // the longest message sent before its receive is known
	Blocks     int // how many receive blocks hold unexpected messages; ByJobSize lets the job's size decide
	BlockBytes int // the size of each

	// Only tests set the rest, to reach every protocol with small messages.
	// Zero selects the tuned value.
	RingBytes           int  // the capacity of each ring
	FragmentBytes       int  // the longest frame body
	NeverOversubscribed bool // choose collectives as if every rank had a processor

	// AlwaysPull has the kernel copy every long message between neighbours that it can.
	AlwaysPull      bool
	CollectiveBytes int // every threshold between two collective algorithms
}

// ByJobSize is the value of Limits.Blocks until an option sets it.
const ByJobSize = -1 << 31

// Settings is the checked result of Resolve.
type Settings struct {
	Rank, Size       int
	MinSize, MaxSize int // of an elastic job
	Generation       int
	Root             string
	Launcher         string       // what started the rank, or nothing
	Joined           string       // the value for EnvJoined, if it is to be set
	PMI              *pmi.Contact // if the launcher is to be asked for the rest
	Network          network.Policy
	Served           bool
	Secret           []byte
	Transport        string
	Spin             string
	Host             string
	ShmDir           string
	Profile          string // the folder for the rank's record, if it keeps one
	Check            bool
	JoinTimeout      time.Duration
	PeerTimeout      time.Duration // 0 means never
	Logger           *slog.Logger
	Detour           network.Detour
	Limits
}

// Defaults returns what holds before any option is applied.
func Defaults(env Lookup) *Given {
	return &Given{
		Vars:   map[string]string{},
		Env:    env,
		Limits: Limits{EagerBytes: 64 << 10, Blocks: ByJobSize, BlockBytes: 256 << 10},
	}
}

// OfProcess returns the Defaults for this process's environment.
func OfProcess() *Given {
	g := Defaults(os.LookupEnv)
	g.Ancestors = ancestors
	return g
}

// ShmDirOr returns the folder for a job's segments, given the one that is named, if any.
func ShmDirOr(named string) string {
	if named != "" {
		return named
	}
	return defaultShmDir()
}
