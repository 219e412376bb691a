package chaos

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testhost"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

const (
	silenceRanks = 4

	// peerTimeout is long enough that a busy machine silences no rank by accident.
	peerTimeout = 2 * time.Second
)

// The cases spend their time asleep, so they all run at once, whatever -parallel says.
func TestSilentLinksFailAfterThePeerTimeout(t *testing.T) {
	t.Parallel()
	var cases sync.WaitGroup
	defer cases.Wait()
	for name, test := range map[string]func(*testing.T){
		"a host that drops every packet dies":                 droppingHostDies,
		"a host whose link goes down dies":                    unpluggedHostDies,
		"Shrink drops one of two ranks that cannot talk":      shrinkDropsOneOfAPair,
		"a host that hears nothing costs only itself":         faultyHost("input", "ip protocol tcp drop"),
		"as does one that loses long packets on their way in": faultyHost("input", "meta length gt 600 drop"),
		"or on their way out":                                 faultyHost("output", "meta length gt 600 drop"),
	} {
		cases.Go(func() { t.Run(name, test) })
	}
}

// onHosts runs fn as one rank on each host of a new network. The ranks join, wait
// while cut changes the network, and then call fn.
func onHosts(t *testing.T, cut func([]*testhost.Host), fn func(ctx context.Context, world *proc.Comm) error, opts ...proc.Option) (outputs []string) {
	if isRank {
		proc.Main(func(ctx context.Context, world *proc.Comm) error {
			ctx, cancel := context.WithTimeout(ctx, jobTimeout)
			defer cancel()
			fmt.Println("joined")
			if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
				return err
			}
			return fn(ctx, world)
		}, append(opts, proc.WithPeerTimeout(peerTimeout))...)
		os.Exit(0)
	}
	self, err := os.Executable()
	must(t, err)
	hosts, secret := testhost.Hosts(t, silenceRanks), rand.Text()
	var ranks []*testhost.Process
	for rank, host := range hosts {
		ranks = append(ranks, host.Start([]string{
			fmt.Sprint(settings.EnvRank, "=", rank), fmt.Sprint(settings.EnvSize, "=", len(hosts)),
			settings.EnvRoot + "=" + hosts[0].Name + ":7000", settings.EnvSecret + "=" + secret, "GORACE=atexit_sleep_ms=0",
		}, self, "-test.run=^"+t.Name()+"$"))
	}
	for _, p := range ranks {
		p.Await("joined")
	}
	cut(hosts)
	for _, p := range ranks {
		_, err := fmt.Fprintln(p.Stdin)
		must(t, err)
	}
	for _, p := range ranks {
		outputs = append(outputs, p.Success())
	}
	return outputs
}

// drop makes a host discard, without an answer, the packets that come from any of the others.
func drop(host *testhost.Host, others ...*testhost.Host) {
	for _, other := range others {
		filter(host, "input", fmt.Sprintf("ip saddr %v drop", other.IP))
	}
}

// filter applies a rule of nftables to a host's packets.
func filter(host *testhost.Host, hook, rule string) {
	host.Shell(fmt.Sprintf("nft 'add table inet cut; add chain inet cut c { type filter hook %s priority 0; }; add rule inet cut c %s'", hook, rule))
}

// faultyHost gives rank 0's host a rule, and has the ranks carry on as far as they can.
func faultyHost(hook, rule string) func(*testing.T) {
	return func(t *testing.T) {
		outputs := onHosts(t, func(hosts []*testhost.Host) {
			testenv.Program(t, "nft")
			filter(hosts[0], hook, rule)
		}, func(ctx context.Context, c *proc.Comm) error {
			blocks := make([]byte, silenceRanks*12_000)
			for {
				ok, err := c.Agree(ctx, coll.Alltoall(ctx, c, blocks, blocks) == nil)
				if ok && err == nil {
					fmt.Println("carried on with", c.Size())
					return nil
				}
				if c, err = c.Shrink(ctx); errors.Is(err, proc.ErrCanceled) {
					return nil
				} else if err != nil {
					return err
				}
			}
		})
		onlyOneIsLost(t, outputs, 0)
	}
}

func onlyOneIsLost(t *testing.T, outputs []string, lost int) {
	for rank, output := range outputs {
		if strings.Contains(output, "carried on") != (rank != lost) || rank != lost && !strings.Contains(output, "with 3") {
			t.Errorf("rank %d printed %q", rank, output)
		}
	}
}

func droppingHostDies(t *testing.T) {
	silence(t, func(victim *testhost.Host, others []*testhost.Host) {
		testenv.Program(t, "nft")
		for _, other := range others {
			drop(other, victim)
		}
		drop(victim, others...)
	})
}

func unpluggedHostDies(t *testing.T) {
	silence(t, func(victim *testhost.Host, _ []*testhost.Host) { victim.Shell("ip link set eth0 down") })
}

// silence cuts off the last rank. Rank 1 has never spoken to it, and the others have.
func silence(t *testing.T, cut func(victim *testhost.Host, others []*testhost.Host)) {
	const victim = silenceRanks - 1
	var start time.Time
	outputs := onHosts(t, func(hosts []*testhost.Host) {
		start = time.Now()
		cut(hosts[victim], hosts[:victim])
	}, func(ctx context.Context, world *proc.Comm) error {
		if world.Rank() == victim {
			if err := coll.Barrier(ctx, world); !blames(err, 0, 1, 2) {
				return fmt.Errorf("cut off, this rank got: %w", err)
			}
			return nil
		}
		if err := proc.Send(ctx, world, victim, 0, make([]byte, 1<<20)); !blames(err, victim) {
			return fmt.Errorf("a send to the silent rank gave: %w", err)
		}
		fmt.Println("noticed", time.Now().UnixNano())
		rest, err := world.Shrink(ctx)
		if err != nil {
			return err
		} else if rest.Size() != victim {
			return fmt.Errorf("%d ranks carry on, want %d", rest.Size(), victim)
		}
		return coll.Barrier(ctx, rest)
	})
	for rank, output := range outputs[:victim] {
		var noticed int64
		_, rest, _ := strings.Cut(output, "\nnoticed ") // after a warning of the death
		_, err := fmt.Sscan(rest, &noticed)
		must(t, err)
		// The silence began with the last heartbeat, a little before the cut.
		took := time.Unix(0, noticed).Sub(start)
		t.Logf("rank %d noticed after %v", rank, took)
		if took < peerTimeout/2 {
			t.Errorf("that is far less than the time-out of %v", peerTimeout)
		}
	}
}

// Ranks 1 and 3 cannot reach each other, which nobody else can see.
func shrinkDropsOneOfAPair(t *testing.T) {
	outputs := onHosts(t, func(hosts []*testhost.Host) {
		testenv.Program(t, "nft")
		drop(hosts[1], hosts[3])
		drop(hosts[3], hosts[1])
	}, func(ctx context.Context, c *proc.Comm) error {
		if c.Rank() == 1 {
			if err := proc.Ssend[byte](ctx, c, 3, 0, nil); !blames(err, 3) {
				return fmt.Errorf("a send over the broken link gave: %w", err)
			}
		}
		// The first agreement may be reached before the news has spread.
		for whole := true; whole; whole = c.Size() == silenceRanks {
			var err error
			if c, err = c.Shrink(ctx); err != nil && ownRank() == 3 && ctx.Err() == nil {
				return nil
			} else if err != nil {
				return err
			}
		}
		fmt.Println("carried on with", c.Size())
		return coll.Barrier(ctx, c)
	})
	onlyOneIsLost(t, outputs, 3)
}
