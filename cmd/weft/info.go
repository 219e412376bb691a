package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"text/tabwriter"

	"github.com/weft/weft/cmd/weft/internal/cli"
	"github.com/weft/weft/internal/base/cpu"
	"github.com/weft/weft/internal/bootstrap/network"
	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/launch"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
	"github.com/weft/weft/shm"
)

const infoUsage = `Usage: weft info

Show what weft finds on this host, and the settings that a rank would run with.
Started by a launcher as the ranks of a job, also show how each pair is linked:

  weft run -n 4 --fake-hosts 2 weft info
  srun --mpi=pmi2 weft info
`

func infoCommand(args []string) int {
	if len(args) == 1 && (args[0] == "--help" || args[0] == "-h") {
		fmt.Print(infoUsage)
		return 0
	}
	if len(args) > 0 {
		return cli.UsageError("weft info", fmt.Errorf("unexpected argument %q", args[0]))
	}
	s, err := settings.OfProcess().Resolve()
	if err != nil || s.Size == 1 && s.PMI == nil {
		describeHost(os.Stdout, s)
	} else {
		err = describeJob(context.Background(), os.Stdout, s)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "weft info:", err)
		return launch.StatusUsage
	}
	return 0
}

func describeHost(out io.Writer, s *settings.Settings) {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer func() { _ = w.Flush() }() // as with every print to the terminal
	row := func(name, value string) { fmt.Fprintf(w, "%s\t%s\n", name, value) }
	row("version", version())
	row("processors", fmt.Sprintf("%d usable, GOMAXPROCS %d", cpu.Usable(), runtime.GOMAXPROCS(0)))
	dir := settings.ShmDirOr(s.ShmDir)
	row("shared memory", describeShm(dir))
	row("addresses", describeAddresses(s.Network))
	row("launcher", cmp.Or(s.Launcher, "none"))

	ports, secret := "any", "not set"
	if s.Network.FirstPort != 0 {
		ports = fmt.Sprintf("%d-%d", s.Network.FirstPort, s.Network.LastPort)
	}
	if len(s.Secret) > 0 {
		secret = "set"
	}
	row(settings.EnvRank, fmt.Sprint(s.Rank))
	row(settings.EnvSize, fmt.Sprint(s.Size))
	row(settings.EnvRoot, cmp.Or(s.Root, "not set"))
	row(settings.EnvSecret, secret)
	row(settings.EnvTransport, s.Transport)
	row(settings.EnvHost, cmp.Or(s.Host, "not set"))
	row(settings.EnvShmDir, dir)
	row(network.EnvIface, cmp.Or(strings.Join(s.Network.Interfaces, ","), "any"))
	row(network.EnvPorts, ports)
	row(network.EnvTLS, fmt.Sprint(s.Network.TLS))
	row(settings.EnvJoinTimeout, s.JoinTimeout.String())
	row(settings.EnvPeerTimeout, s.PeerTimeout.String())
	row(settings.EnvLog, cmp.Or(os.Getenv(settings.EnvLog), "warn"))
}

func describeShm(dir string) string {
	segment, err := shm.Create(dir, 0)
	if err != nil {
		return "unusable: " + err.Error()
	}
	segment.Close()
	free, err := shm.FreeBytes(dir)
	if err != nil {
		return dir
	}
	return fmt.Sprintf("%s, %d MiB free", dir, free>>20)
}

func describeAddresses(policy network.Policy) string {
	usable, err := policy.Usable(netip.Addr{})
	if err != nil {
		return err.Error()
	}
	var texts []string
	for _, a := range usable {
		texts = append(texts, fmt.Sprintf("%s (%s)", a.IP, a.Interface))
	}
	return cmp.Or(strings.Join(texts, ", "), "loopback only")
}

// describeJob links every pair of ranks, and has rank 0 print how.
func describeJob(ctx context.Context, out io.Writer, s *settings.Settings) (err error) {
	job, err := proc.Init(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, job.Close(ctx)) }()
	world := job.World()
	rank, size := world.Rank(), world.Size()
	for step := 1; step < size; step++ {
		if _, err := proc.Sendrecv[byte](ctx, world, (rank+step)%size, 0, nil, (rank+size-step)%size, 0, nil); err != nil {
			return err
		}
	}
	host, _ := os.Hostname() // the column is only for the reader
	var rows []byte
	for _, peer := range job.Stats().Peers[rank+1:] {
		rows = fmt.Appendf(rows, "%d\t%s\t%d\t%s\t%s\n", rank, cmp.Or(s.Host, host), peer.Rank, peer.Transport, cmp.Or(peer.Address, "-"))
	}
	all, err := coll.Gatherv(ctx, world, 0, rows)
	if err != nil || rank != 0 {
		return err
	}
	s.Size = size
	describeHost(out, s)
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprint(w, "\nrank\thost\tpeer\ttransport\taddress\n")
	for _, rows := range all {
		fmt.Fprintf(w, "%s", rows)
	}
	return w.Flush()
}
