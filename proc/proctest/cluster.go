package proctest

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/transport/faultnet"
	"github.com/weft/weft/proc"
)

// A Cluster runs one job on pretended hosts, joined by a network that the test can break.
// Ranks on one host share memory, and the others use TCP.
//
// A link joins two ranks on different hosts. Naming two ranks of one host as a link, or
// a rank that does not exist, fails the test. Faults may be set from any goroutine,
// a rank's included, and hold from when the call returns. They may precede the job, but
// a job may fail to form across a link that is cut or frozen.
//
// A rank gives up a peer for good once it has heard nothing from it for the time set by
// [proc.WithPeerTimeout], 30 seconds by default. So a test of recovery shortens that time,
// and a test of a passing fault heals it sooner.
type Cluster struct {
	t       testing.TB
	hostOf  []int
	network *faultnet.Network

	mu      sync.Mutex
	options map[int][]proc.Option
	started bool
}

// NewCluster returns a cluster with one host for each number, which says how many ranks
// it holds. Ranks fill the hosts in order: NewCluster(t, 2, 1) puts ranks 0 and 1 on one
// host and rank 2 on another. The cluster ends with the test.
func NewCluster(t testing.TB, ranksPerHost ...int) *Cluster {
	t.Helper()
	c := &Cluster{t: t, network: faultnet.New(), options: map[int][]proc.Option{}}
	t.Cleanup(c.network.Close)
	for host, ranks := range ranksPerHost {
		if ranks < 1 || ranks > settings.MaxRanks {
			t.Fatalf("proctest: a host has from 1 to %d ranks, not %d", settings.MaxRanks, ranks)
		}
		c.hostOf = append(c.hostOf, slices.Repeat([]int{host}, ranks)...)
	}
	checkSize(t, len(c.hostOf))
	return c
}

// Configure gives one rank options of its own, which beat those given to all. It must
// precede Run or Start. No option moves a rank to another host.
func (c *Cluster) Configure(rank int, opts ...proc.Option) {
	c.t.Helper()
	c.checkRank("Configure", rank)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.started {
		c.t.Fatal("proctest: Configure: the job has already started")
	}
	c.options[rank] = append(c.options[rank], opts...)
}

// Run is like the function [Run], with the cluster's ranks.
func (c *Cluster) Run(fn func(ctx context.Context, world *proc.Comm) error, opts ...proc.Option) {
	c.t.Helper()
	run(c.t, c.Start(opts...), fn)
}

// Start is like the function [Start], with the cluster's ranks.
func (c *Cluster) Start(opts ...proc.Option) []*proc.Job {
	c.t.Helper()
	c.mu.Lock()
	again := c.started
	c.started = true // so the options no longer change
	c.mu.Unlock()
	if again {
		c.t.Fatal("proctest: a cluster runs only one job; call NewCluster again for another")
	}
	return start(c.t, len(c.hostOf), func(rank int) []proc.Option {
		return slices.Concat(opts, c.options[rank], []proc.Option{
			proc.WithHost("host" + strconv.Itoa(c.hostOf[rank])),
			func(g *settings.Given) { g.Detour = c.network.Detour(rank) },
		})
	})
}

func (c *Cluster) checkRank(call string, rank int) {
	c.t.Helper()
	if rank < 0 || rank >= len(c.hostOf) {
		c.t.Fatalf("proctest: %s: there is no rank %d in a cluster of %d", call, rank, len(c.hostOf))
	}
}
