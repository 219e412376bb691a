package proc

import (
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/weft/weft/internal/bootstrap/network"
	"github.com/weft/weft/internal/bootstrap/settings"
)

// An Option changes a setting of [Init] or [Main]. It beats the environment
// variable of the same meaning.
type Option func(*settings.Given)

func set(variable, value string) Option {
	return func(g *settings.Given) { g.Vars[variable] = value }
}

// WithRank sets this process's rank, as WEFT_RANK does.
func WithRank(rank int) Option { return set(settings.EnvRank, strconv.Itoa(rank)) }

// WithSize sets the number of ranks, as WEFT_SIZE does.
func WithSize(size int) Option { return set(settings.EnvSize, strconv.Itoa(size)) }

// WithRoot sets the host:port at which rank 0 listens while the job forms, as
// WEFT_ROOT does.
func WithRoot(address string) Option {
	return func(g *settings.Given) { g.Vars[settings.EnvRoot], g.Vars[settings.EnvServed] = address, "" }
}

// WithSecret sets the secret that the job's ranks share, as WEFT_SECRET does.
func WithSecret(secret string) Option { return set(settings.EnvSecret, secret) }

// WithSecretFile names a file that holds the secret, as WEFT_SECRET_FILE does.
func WithSecretFile(path string) Option { return set(settings.EnvSecretFile, path) }

// WithTransport sets how ranks talk, as WEFT_TRANSPORT does: "auto", the default,
// uses shared memory where it can and TCP elsewhere; "shm" and "tcp" insist.
func WithTransport(name string) Option { return set(settings.EnvTransport, name) }

// WithSpin sets whether a call that waits may use a processor, as WEFT_SPIN does. With
// "auto", the default, it spins for as long as that has lately paid, up to a millisecond.
// With "never" it sleeps at once, and with "always" it spins until its wait is over.
func WithSpin(when string) Option { return set(settings.EnvSpin, when) }

// WithHost labels this rank's host, as WEFT_HOST does. Ranks with different
// labels never share memory.
func WithHost(label string) Option { return set(settings.EnvHost, label) }

// WithShmDir sets the folder for shared-memory segments, as WEFT_SHM_DIR does.
func WithShmDir(dir string) Option { return set(settings.EnvShmDir, dir) }

// WithIface limits listeners and the addresses that they offer, as WEFT_IFACE does.
// Each choice, best first, is an interface ("eth0", "ib*"), an address or a prefix
// ("10.1.0.0/16").
func WithIface(choices ...string) Option { return set(network.EnvIface, strings.Join(choices, ",")) }

// WithPorts keeps every listener within a range of ports, as WEFT_PORTS does.
func WithPorts(first, last int) Option {
	return set(network.EnvPorts, fmt.Sprintf("%d-%d", first, last))
}

// WithTLS sets whether every TCP connection is encrypted, as WEFT_TLS does. All
// ranks must agree.
func WithTLS(on bool) Option { return set(network.EnvTLS, strconv.FormatBool(on)) }

// WithJoinTimeout sets how long the job may take to form, as WEFT_JOIN_TIMEOUT
// does. The default is five minutes, and 0 means no limit.
func WithJoinTimeout(d time.Duration) Option { return set(settings.EnvJoinTimeout, d.String()) }

// WithPeerTimeout sets how long a TCP peer may be silent before it counts as
// dead, as WEFT_PEER_TIMEOUT does. The default is 30 seconds, and 0 means no
// limit, which suits a debugger. A rank that computes or sleeps is not silent.
func WithPeerTimeout(d time.Duration) Option { return set(settings.EnvPeerTimeout, d.String()) }

// WithLogLevel sets how much is logged to standard error, as WEFT_LOG does. The
// default is [slog.LevelWarn].
func WithLogLevel(level slog.Level) Option { return set(settings.EnvLog, level.String()) }

// WithLogger sends the log to l, which then decides the level. Its handler must
// not call into the job.
func WithLogger(l *slog.Logger) Option { return func(g *settings.Given) { g.Logger = l } }

// WithProfile has the rank keep a record of its calls, and its CPU profile, in a folder, as
// WEFT_PROFILE does. The command "weft profile" merges the ranks' records.
func WithProfile(dir string) Option { return set(settings.EnvProfile, dir) }

// WithCheck turns on the checking mode, as WEFT_CHECK does. It logs buffers that change while in
// flight, requests never waited for, messages never received and collectives that the ranks disagree
// about, and [Job.Close] then returns an error. It is slow, and holds for all ranks if any asks for it.
func WithCheck(on bool) Option { return set(settings.EnvCheck, strconv.FormatBool(on)) }

// WithEnv reads the environment through lookup instead of [os.LookupEnv].
func WithEnv(lookup func(name string) (string, bool)) Option {
	return func(g *settings.Given) { g.Env, g.Ancestors = lookup, nil }
}

// WithEagerLimit lowers the size of the longest message that is sent before its
// receive is known to be posted. Each transport has a limit of its own, which is
// the default: 64 KiB, or less on a small ring.
func WithEagerLimit(bytes int) Option { return func(g *settings.Given) { g.EagerBytes = bytes } }

// WithReceiveBlocks sets the number and size of the blocks that hold short
// messages which arrive before their receives. Senders are held back so that the
// blocks never overflow. The default is 8 blocks of 256 KiB for each rank in the
// job, from 16 to 128 in all; they take no memory until used. A block is at least
// 1 KiB, and four times the eager limit.
func WithReceiveBlocks(count, bytes int) Option {
	return func(g *settings.Given) { g.Blocks, g.BlockBytes = count, bytes }
}
