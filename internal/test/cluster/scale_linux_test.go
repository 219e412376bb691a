package cluster

import (
	"bufio"
	"context"
	"fmt"
	"math/bits"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/test/testhost"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

const (
	perPeer   = 2 // connections: one for control and one for data
	observers = 2 // peers that every rank has from the start: the next and the previous
	treeWidth = 8 // the most children that one of 16 hosts has in an allreduce
	talker    = 1 // the rank that sends to all others
)

func TestConnectionsFollowThePeersTalkedTo(t *testing.T) {
	for _, c := range []struct{ hosts, perHost int }{{2, 2}, {8, 4}, {16, 16}} {
		size := c.hosts * c.perHost
		t.Run(fmt.Sprintf("%d ranks on %d hosts", size, c.hosts), func(t *testing.T) {
			if size > 4 && !testjob.Long() {
				t.Skip("this size is in the long suite")
			}
			hosts, began := testhost.Hosts(t, c.hosts), time.Now()
			ranks := &rankSet{t: t, job: startJob(hosts, c.perHost, nil, "obey")}
			ranks.order("wake")
			t.Logf("starting the processes: %v; %v", time.Since(began).Round(time.Millisecond), ranks.awaitConnections(0))

			took := ranks.order("join")
			t.Logf("joining: %v; %v", took, ranks.awaitConnections(observers))

			// One rank speaks for each host. It meets a peer for each bit of their number
			// or, where processors are short, its children in a wide tree.
			took, peers := ranks.order("allreduce"), observers+max(bits.Len(uint(c.hosts-1)), min(c.hosts-1, treeWidth))
			t.Logf("the first allreduce: %v; %v", took, ranks.awaitConnections(peers))

			ranks.order("talk")
			remote := size - c.perHost
			eventually(t, "the talker to have all peers, and the rest one more", func() bool {
				all := ranks.measure()
				return all[talker].connections == perPeer*remote && slices.Delete(all, talker, talker+1).mostConnections() <= perPeer*(peers+1)
			})
			ranks.order("leave")
			ranks.success(t)
		})
	}
}

// A rankSet is a job whose ranks run obey.
type rankSet struct {
	job
	t      *testing.T
	orders int
}

// order has every rank do something, and returns how long the last one took.
func (r *rankSet) order(verb string) time.Duration {
	r.t.Helper()
	r.orders++
	began := time.Now()
	for _, p := range r.job {
		if _, err := fmt.Fprintln(p.Stdin, verb); err != nil {
			r.t.Fatalf("%v:\n%s", err, p.Output())
		}
	}
	for _, p := range r.job {
		p.Await(fmt.Sprintf("done %d\n", r.orders))
	}
	return time.Since(began).Round(time.Millisecond)
}

func (r *rankSet) measure() (all usages) {
	r.t.Helper()
	r.order("measure")
	for _, p := range r.job {
		var u usage
		output := p.Output()
		if _, err := fmt.Sscanf(output[strings.LastIndex(output, "usage"):], usageFormat, &u.connections, &u.privateKiB, &u.sharedKiB); err != nil {
			r.t.Fatalf("%v:\n%s", err, output)
		}
		all = append(all, u)
	}
	return all
}

// awaitConnections waits until no rank has more connections than so many peers need. For a
// moment there are more, when two ranks dial each other.
func (r *rankSet) awaitConnections(peers int) (all usages) {
	r.t.Helper()
	defer func() {
		if r.t.Failed() {
			r.t.Log(all)
		}
	}()
	eventually(r.t, fmt.Sprintf("every rank to have at most %d peers", peers), func() bool {
		all = r.measure()
		return all.mostConnections() <= perPeer*peers
	})
	return all
}

// A usage is what one rank holds. Shared memory is divided among those that map it.
type usage struct{ connections, privateKiB, sharedKiB int }

const usageFormat = "usage %d %d %d\n"

type usages []usage

func (all usages) mostConnections() int {
	return slices.MaxFunc(all, func(a, b usage) int { return a.connections - b.connections }).connections
}

func (all usages) String() string {
	var private, shared int
	for _, u := range all {
		private, shared = private+u.privateKiB, shared+u.sharedKiB
	}
	return fmt.Sprintf("a rank has at most %d connections, and on average %d KiB of private and %d KiB of shared memory in use",
		all.mostConnections(), private/len(all), shared/len(all))
}

// obey is a rank that does what each line of its input says.
func obey() {
	var job *proc.Job
	ctx, lines := context.Background(), bufio.NewScanner(os.Stdin)
	for order := 1; lines.Scan(); order++ {
		var err error
		switch lines.Text() {
		case "join":
			job, err = proc.Init(ctx)
		case "allreduce":
			err = sumRanks(ctx, job.World())
		case "talk":
			err = talkToAll(ctx, job.World())
		case "measure":
			fmt.Printf(usageFormat, connections(), memoryKiB("Pss_Anon:"), memoryKiB("Pss_Shmem:"))
		case "leave":
			err = job.Close(ctx)
			os.Stdin.Close()
		}
		check(err)
		fmt.Println("done", order)
	}
}

func sumRanks(ctx context.Context, world *proc.Comm) error {
	sum, want := []int{0}, world.Size()*(world.Size()-1)/2
	if err := coll.Allreduce(ctx, world, []int{world.Rank()}, sum, proc.Sum); err != nil || sum[0] == want {
		return err
	}
	return fmt.Errorf("the ranks add up to %d, want %d", sum[0], want)
}

func talkToAll(ctx context.Context, world *proc.Comm) error {
	if world.Rank() != talker {
		_, err := proc.Recv[byte](ctx, world, talker, 0, nil)
		return err
	}
	var sends []*proc.Request
	for peer := range world.Size() {
		if peer != talker {
			sends = append(sends, proc.Isend[byte](world, peer, 0, nil))
		}
	}
	return proc.WaitAll(ctx, sends...)
}

// connections counts this process's TCP sockets, other than listeners.
func connections() (n int) {
	open, err := os.ReadDir("/proc/self/fd")
	check(err)
	for _, entry := range open {
		fd, _ := strconv.Atoi(entry.Name())
		if info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO); err == nil && info.State != unix.BPF_TCP_LISTEN {
			n++
		}
	}
	return n
}

func memoryKiB(label string) (n int) {
	totals, err := os.ReadFile("/proc/self/smaps_rollup")
	check(err)
	_, rest, _ := strings.Cut(string(totals), label)
	_, err = fmt.Sscan(rest, &n)
	check(err)
	return n
}
