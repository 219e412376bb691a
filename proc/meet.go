package proc

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/weft/weft/internal/bootstrap"
	"github.com/weft/weft/internal/bootstrap/network"
	"github.com/weft/weft/internal/bootstrap/pmi"
	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/transport/tcplink"
)

// meet returns when every rank has come to the job's meeting point.
func (j *joiner) meet(ctx context.Context) (err error) {
	if j.PMI != nil {
		if err := j.askLauncher(ctx); err != nil {
			return err
		}
	}
	if j.Size > 1 || j.Served && j.Secret != nil { // A launcher wants to hear even from a lone rank.
		j.session, err = bootstrap.Join(ctx, bootstrap.Config{
			Root: j.Root, Rank: j.Rank, Size: j.Size, Generation: j.Generation, Secret: j.Secret, Served: j.Served, Network: j.Network, Logger: j.Logger,
		})
	}
	return err
}

// warnWhileWaiting logs text from time to time, until stop is called.
func (j *joiner) warnWhileWaiting(text string) (stop func()) {
	logger := j.Logger // which PMI may replace meanwhile
	return bootstrap.WhileWaiting(bootstrap.FirstWarning, func(waited time.Duration) { logger.Warn(text, "waited", waited) })
}

// askLauncher has rank 0 make a meeting point and a secret, and tell the other
// ranks through PMI. All else is exchanged there, which costs the launcher far
// less than every rank's fetching every other's address.
func (j *joiner) askLauncher(ctx context.Context) (err error) {
	defer j.warnWhileWaiting("still waiting for the launcher's PMI barrier; some rank may not have called Init")()
	if j.pmi, err = pmi.Open(ctx, *j.PMI); err != nil {
		return err
	}
	j.Rank, j.Size = j.pmi.Rank, j.pmi.Size
	if j.Size > settings.MaxRanks {
		return fmt.Errorf("the launcher started %d ranks, and the limit is %d", j.Size, settings.MaxRanks)
	}
	if j.PMI.Address != "" {
		j.Logger = j.Logger.With("rank", j.Rank)
	}
	if j.Size == 1 {
		return nil
	}
	var invitation string
	if j.Rank == 0 {
		secret := rand.Text()
		j.server, err = bootstrap.Serve(bootstrap.ServerConfig{Size: j.Size, Secret: []byte(secret), Network: j.Network, Remote: !j.pmi.OneHost(ctx)})
		if err != nil {
			return err
		}
		invitation = secret + " " + j.server.Addr()
	}
	if invitation, err = j.pmi.Share(ctx, invitation); err != nil {
		return err
	}
	secret, root, ok := strings.Cut(invitation, " ")
	if !ok {
		return errors.New("PMI: rank 0's message is damaged")
	}
	j.Secret, j.Root, j.Served = []byte(secret), root, j.Rank == 0
	return nil
}

// A listing is a rank's part in the round that only a job with several hosts holds.
type listing struct {
	Offered, Near []string
}

// linkHosts makes the TCP links to the ranks that do not share this one's memory.
func (j *joiner) linkHosts(ctx context.Context, apart map[int]error) error {
	for rank, c := range j.infos {
		if reason := apart[rank]; reason != nil && (j.Transport == settings.Shm || c.Transport == settings.Shm) {
			return fmt.Errorf("%s is shm, but ranks %d and %d cannot share memory: %w", settings.EnvTransport, j.Rank, rank, reason)
		}
	}
	l, err := j.listen()
	if err != nil {
		return err
	}
	cfg := tcplink.Config{
		Rank: j.Rank, Secret: j.Secret, Job: j.session.Job, TLS: j.Network.TLS,
		Timeout: j.PeerTimeout, FragmentBytes: j.FragmentBytes, Logger: j.Logger, Starved: j.starved, Detour: j.Detour,
	}
	if j.tcp, err = tcplink.New(l, cfg); err != nil {
		return err
	}
	listings, err := bootstrap.Exchange(ctx, j.session, listing{l.Offered, l.Near()}, false)
	if err != nil {
		return err
	}
	for rank, c := range j.infos {
		if apart[rank] == nil {
			continue
		}
		addresses := listings[rank].Near
		if c.Stack != j.infos[j.Rank].Stack {
			addresses = ownLast(listings[rank].Offered, l.Offered)
		}
		if len(addresses) == 0 {
			return fmt.Errorf("rank %d is on another host, and has no address but loopback", rank)
		}
		j.Logger.Info("using TCP", "peer", rank, "reason", apart[rank], "addresses", addresses)
		j.tcp.Add(rank, tcplink.Peer{Addresses: addresses, Timeout: c.PeerTimeout})
	}
	return nil
}

// listen opens the rank's listener, on loopback alone if that reaches every rank.
func (j *joiner) listen() (*network.Listener, error) {
	if len(j.Network.Interfaces) == 0 && !slices.ContainsFunc(j.infos, func(c rankInfo) bool { return c.Stack != j.infos[0].Stack }) {
		return j.Network.ListenLocal()
	}
	return j.Network.Listen(0, j.session.LocalAddr().AddrPort().Addr().Unmap())
}

// ownLast puts last the addresses of another host that this one has too, such as a
// container bridge's. Dialling those leads back here.
func ownLast(theirs, own []string) []string {
	ip := func(address string) netip.Addr {
		parsed, _ := netip.ParseAddrPort(address)
		return parsed.Addr()
	}
	var distinct, shared []string
	for _, address := range theirs {
		if slices.ContainsFunc(own, func(o string) bool { return ip(o) == ip(address) }) {
			shared = append(shared, address)
		} else {
			distinct = append(distinct, address)
		}
	}
	return append(distinct, shared...)
}
