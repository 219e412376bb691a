package proc_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/internal/transport/faultnet"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// The cases spend their time asleep, so they all run at once. Their time-outs are short for
// the 170 ranks that then share this process, so no other test does.
func TestNetworkFaults(t *testing.T) {
	together(t, map[string]func(*testing.T){
		"a faulty rank or host costs the job only itself":                   faultyRankIsLostAlone,
		"a link that fails between healthy ranks costs one of them":         brokenLinkCostsOne,
		"a fault that passes within the peer time-out costs nothing":        passingFaultCostsNothing,
		"a rank that its neighbours vouch for still loses its disputes":     vouchedRankLoses,
		"a rank does not blame its neighbour for what it has yet to notice": slowNeighbourBlamesNobody,
		"a rank whose dials are refused accuses nobody":                     refusedRankAccusesNobody,
		"a rank that resigns does not turn its neighbours against others":   resignedRankIsNotBelieved,
		"a slow link is given time to mend":                                 slowLinkMends,
	})
}

// faultTimeout is the ranks' peer time-out. The race detector makes forming a link ten times as dear.
var faultTimeout = map[bool]time.Duration{false: 2 * time.Second, true: 5 * time.Second}[race.Enabled]

var starting sync.Mutex

// sleepyNetwork is for ranks that never spin. It also keeps their jobs from all forming at once.
func sleepyNetwork(t *testing.T) (*faultnet.Network, proc.Option) {
	starting.Lock()
	time.Sleep(150 * time.Millisecond)
	starting.Unlock()
	n, through := testjob.NewNetwork(t)
	return n, func(g *settings.Given) {
		through(g)
		proc.WithSpin("never")(g)
	}
}

// A fault acts on the traffic between a faulty rank and a healthy one.
type fault func(n *faultnet.Network, faulty, healthy int)

const packetBytes = 1000

var faults = map[string]fault{
	"deaf":               func(n *faultnet.Network, faulty, healthy int) { n.Freeze(healthy, faulty) },
	"mute":               func(n *faultnet.Network, faulty, healthy int) { n.Freeze(faulty, healthy) },
	"loses long inward":  func(n *faultnet.Network, faulty, healthy int) { n.FreezeLong(healthy, faulty, packetBytes) },
	"loses long outward": func(n *faultnet.Network, faulty, healthy int) { n.FreezeLong(faulty, healthy, packetBytes) },
}

// recoverFrom runs the recovery loop on ranks that lie on the given hosts, until one finds that
// all can exchange long blocks. It returns the world ranks that each carries on with, if it does.
func recoverFrom(t *testing.T, hosts string, linked bool, damage func(*faultnet.Network)) [][]int {
	n, through := sleepyNetwork(t)
	kept := make([][]int, len(hosts))
	exchange := func(r *testjob.Rank, c *proc.Comm) error {
		blocks := make([]byte, c.Size()*8*packetBytes)
		return errors.Join(coll.Alltoall(r.Ctx, c, blocks, blocks), coll.Barrier(r.Ctx, c))
	}
	testjob.Config{Path: testjob.TCP}.Run(t, len(hosts), func(r *testjob.Rank) {
		if linked {
			r.Must(exchange(r, r.World))
		}
		r.Meet("linked")
		if r.ID == 0 {
			damage(n)
		}
		r.Meet("damaged")
		defer r.Meet("settled") // so that no rank's leaving is in another's way
		for c := r.World; ; {
			failure := exchange(r, c)
			size := c.Size()
			var err error
			if c, err = c.Shrink(r.Ctx); errors.Is(err, proc.ErrCanceled) {
				return
			}
			r.Must(err)
			if failure == nil && c.Size() == size && size < r.Size {
				for rank := range size {
					kept[r.ID] = append(kept[r.ID], c.WorldRank(rank))
				}
				return
			}
		}
	}, through, testjob.OnHosts(hosts), proc.WithPeerTimeout(faultTimeout))
	return kept
}

func stayTogether(t *testing.T, kept [][]int, lost ...int) {
	t.Helper()
	var healthy []int
	for rank := range kept {
		if !slices.Contains(lost, rank) {
			healthy = append(healthy, rank)
		}
	}
	for rank, members := range kept {
		if slices.Contains(healthy, rank) && !slices.Equal(members, healthy) || len(lost) == 1 && rank == lost[0] && members != nil {
			t.Fatalf("the ranks carry on with %v, but only %v should be lost", kept, lost)
		}
	}
}

func faultyRankIsLostAlone(t *testing.T) {
	cases := map[string]func(*testing.T){}
	for _, c := range []struct {
		hosts  string
		faulty []int
		linked bool
	}{
		{"abcd", []int{0}, true}, {"abcde", []int{3}, false}, {"aabb", []int{0}, true}, {"aabcc", []int{0, 1}, false},
	} {
		for name, f := range faults {
			cases[fmt.Sprint(c, name)] = func(t *testing.T) {
				stayTogether(t, recoverFrom(t, c.hosts, c.linked, func(n *faultnet.Network) {
					for _, faulty := range c.faulty {
						for healthy := range len(c.hosts) {
							f(n, faulty, healthy)
						}
					}
				}), c.faulty...)
			}
		}
	}
	together(t, cases)
}

func brokenLinkCostsOne(t *testing.T) {
	cases := map[string]func(*testing.T){}
	for name, f := range faults {
		cases[name] = func(t *testing.T) {
			stayTogether(t, recoverFrom(t, "abcd", true, func(n *faultnet.Network) { f(n, 0, 2) }), 2)
		}
		cases[name+" to two"] = func(t *testing.T) {
			stayTogether(t, recoverFrom(t, "abcde", true, func(n *faultnet.Network) {
				f(n, 0, 2)
				f(n, 0, 3)
			}), 0)
		}
	}
	together(t, cases)
}

func passingFaultCostsNothing(t *testing.T) {
	cases := map[string]func(*testing.T){}
	for name, f := range faults {
		cases[name] = func(t *testing.T) {
			n, through := sleepyNetwork(t)
			testjob.Config{Path: testjob.TCP}.Run(t, 3, func(r *testjob.Rank) {
				if r.ID == 0 {
					f(n, 0, 1)
					f(n, 0, 2)
					time.AfterFunc(faultTimeout/2, n.HealAll)
				}
				r.Meet("damaged")
				blocks := make([]byte, r.Size*8*packetBytes)
				for range 2 { // the second comes once the time-out would have run out
					r.Must(coll.Alltoall(r.Ctx, r.World, blocks, blocks))
					time.Sleep(faultTimeout * 3 / 4)
				}
			}, through, proc.WithPeerTimeout(faultTimeout))
		}
	}
	together(t, cases)
}

// Only rank 3 has anything to say to rank 1, so the other dispute must be looked for.
func vouchedRankLoses(t *testing.T) {
	n, through := sleepyNetwork(t)
	testjob.Config{Path: testjob.TCP}.Run(t, 5, func(r *testjob.Rank) {
		if r.ID == 3 {
			n.Freeze(3, 1)
			n.Freeze(4, 1)
			with(r, 1).died(proc.Ssend[byte](r.Ctx, r.World, 1, 0, nil))
			r.Signal("judged")
		}
		r.Await("judged")
		if r.ID != 1 {
			hasMembers(r, shrinkOf(r, r.World), allBut(r, 1))
		}
		r.Meet("settled")
	}, through, testjob.OnHosts("aaabb"), proc.WithPeerTimeout(faultTimeout))
}

// To rank 3 it is the other host that dies, and it says so as its window breaks.
func resignedRankIsNotBelieved(t *testing.T) {
	n, through := sleepyNetwork(t)
	testjob.Config{Path: testjob.TCP}.Run(t, 4, func(r *testjob.Rank) {
		w, err := osc.Create(r.Ctx, r.World, []int64{0})
		r.Must(err)
		r.Meet("made")
		switch r.ID {
		case 2: // it then reads the resignation and the accusation together
			with(r, 3).frozen(func() { r.Await("resigned") })
		case 3:
			n.Freeze(3, 0)
			r.Fails(proc.Ssend[byte](r.Ctx, r.World, 0, 0, nil), transport.ErrEvicted)
			r.Signal("resigned")
		}
		if r.ID != 3 {
			with(r, 3).died(w.Fence(r.Ctx))
		}
		r.Meet("settled")
	}, through, testjob.OnHosts("aabb"), proc.WithPeerTimeout(faultTimeout))
}

func slowNeighbourBlamesNobody(t *testing.T) {
	n, through := sleepyNetwork(t)
	testjob.Config{Path: testjob.TCP}.Run(t, 3, func(r *testjob.Rank) {
		if r.ID == 0 {
			n.Freeze(2, 0)
			n.Freeze(2, 1)
		}
		if r.ID != 2 {
			with(r, 2).died(with(r, 2).awaitLoss())
			hasMembers(r, shrinkOf(r, r.World), allBut(r, 2))
		}
		r.Meet("settled")
	}, through, testjob.OnHosts("aab"), func(g *settings.Given) {
		timeouts := map[string]time.Duration{"0": faultTimeout / 2, "1": 2 * faultTimeout}
		proc.WithPeerTimeout(timeouts[g.Vars[settings.EnvRank]])(g)
	})
}

func refusedRankAccusesNobody(t *testing.T) {
	n, through := sleepyNetwork(t)
	var refusing atomic.Bool
	testjob.Config{Path: testjob.TCP}.Run(t, 4, func(r *testjob.Rank) {
		r.Meet("joined")
		if r.ID == 0 {
			refusing.Store(true)
			for rank := 1; rank < r.Size; rank++ {
				n.Freeze(rank, 0)
			}
			n.Reset(0, 1)
			time.Sleep(1500 * time.Millisecond)
			refusing.Store(false)
			n.HealAll()
		}
		r.Meet("healed")
		blocks := make([]byte, r.Size*packetBytes)
		r.Must(coll.Alltoall(r.Ctx, r.World, blocks, blocks))
	}, through, func(g *settings.Given) {
		detour, firewalled := g.Detour, g.Vars[settings.EnvRank] == "0"
		g.Detour = func(ctx context.Context, peer int, address string) (string, error) {
			if firewalled && refusing.Load() {
				return "127.0.0.1:0", nil // at which nothing can listen
			}
			return detour(ctx, peer, address)
		}
	})
}
