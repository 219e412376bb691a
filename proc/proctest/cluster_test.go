package proctest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/proctest"
)

// moment is how long a test waits for what must not happen.
const moment = 50 * time.Millisecond

func send(t *testing.T, jobs []*proc.Job, from, to int) {
	t.Helper()
	if err := proc.Send(bounded(t.Context(), t), jobs[from].World(), to, 0, []byte{1}); err != nil {
		t.Fatal(err)
	}
}

func receive(ctx context.Context, jobs []*proc.Job, from, to int) error {
	_, _, err := proc.RecvAlloc[byte](ctx, jobs[to].World(), from, 0)
	return err
}

func arrives(t *testing.T, jobs []*proc.Job, from, to int) {
	t.Helper()
	if err := receive(bounded(t.Context(), t), jobs, from, to); err != nil {
		t.Fatal(err)
	}
}

func passes(t *testing.T, jobs []*proc.Job, from, to int) {
	t.Helper()
	send(t, jobs, from, to)
	arrives(t, jobs, from, to)
}

func isHeld(t *testing.T, jobs []*proc.Job, from, to int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), moment)
	defer cancel()
	if err := receive(ctx, jobs, from, to); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("rank %d's receive from rank %d gave %v, want its deadline", to, from, err)
	}
}

func wantTransports(t *testing.T, jobs []*proc.Job, want map[[2]int]string) {
	t.Helper()
	for pair, name := range want {
		passes(t, jobs, pair[0], pair[1])
		if got := jobs[pair[0]].World().Transport(pair[1]); got != name {
			t.Errorf("ranks %v use %s, want %s", pair, got, name)
		}
	}
}

func TestRanksShareMemoryOnlyWithinAHost(t *testing.T) {
	jobs := proctest.NewCluster(t, 2, 1, 2).Start(proc.WithHost("ignored"))
	wantTransports(t, jobs, map[[2]int]string{{0, 1}: "shm", {1, 2}: "tcp", {2, 3}: "tcp", {3, 4}: "shm", {4, 0}: "tcp"})
}

func TestARanksOwnOptionsBeatThoseOfAll(t *testing.T) {
	c := proctest.NewCluster(t, 3)
	c.Configure(2, proc.WithTransport("tcp"))
	wantTransports(t, c.Start(proc.WithTransport("auto")), map[[2]int]string{{0, 1}: "shm", {0, 2}: "tcp"})
}

func TestFreezeHoldsOneDirectionOfOneLinkUntilHealed(t *testing.T) {
	for _, tls := range []bool{false, true} {
		c := proctest.NewCluster(t, 1, 1, 1)
		jobs := c.Start(proc.WithTLS(tls))
		passes(t, jobs, 0, 1)
		c.Freeze(0, 1)
		send(t, jobs, 0, 1)
		passes(t, jobs, 1, 0)
		passes(t, jobs, 0, 2)
		isHeld(t, jobs, 0, 1)
		c.Heal(1, 0)
		arrives(t, jobs, 0, 1)
	}
}

func TestDelayHoldsBothDirections(t *testing.T) {
	c := proctest.NewCluster(t, 1, 1)
	jobs := c.Start()
	passes(t, jobs, 0, 1)
	c.Delay(0, 1, time.Hour)
	for from := range 2 {
		send(t, jobs, from, 1-from)
		isHeld(t, jobs, from, 1-from)
	}
	c.HealAll()
	arrives(t, jobs, 0, 1)
	arrives(t, jobs, 1, 0)
}

func TestLastingFaultIsADeath(t *testing.T) {
	for name, fault := range map[string]func(*proctest.Cluster){
		"Cut":     func(c *proctest.Cluster) { c.Cut(0, 1) },
		"Freeze":  func(c *proctest.Cluster) { c.Freeze(1, 0) },
		"Isolate": func(c *proctest.Cluster) { c.Isolate(1) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := proctest.NewCluster(t, 1, 1)
			jobs := c.Start(proc.WithPeerTimeout(500 * time.Millisecond))
			fault(c)
			err := receive(bounded(t.Context(), t), jobs, 1, 0)
			if peer, ok := errors.AsType[*proc.PeerError](err); !ok || peer.Rank != 1 || errors.Is(err, proc.ErrLeft) {
				t.Errorf("got %v, want the death of rank 1", err)
			}
		})
	}
}

func TestLeavingAndDyingAreToldApartWithoutATimeout(t *testing.T) {
	c := proctest.NewCluster(t, 1, 1, 1)
	c.Delay(0, 1, time.Millisecond)
	jobs := c.Start(proc.WithPeerTimeout(0))
	ctx := bounded(t.Context(), t)
	send(t, jobs, 1, 0)
	if err := jobs[1].Close(ctx); err != nil {
		t.Fatal(err)
	}
	arrives(t, jobs, 1, 0)
	if err := receive(ctx, jobs, 1, 0); !errors.Is(err, proc.ErrLeft) {
		t.Errorf("got %v, want ErrLeft", err)
	}
	ended, cancel := context.WithCancel(ctx)
	cancel()
	_ = jobs[2].Close(ended) // returns only that ending
	err := receive(ctx, jobs, 2, 0)
	if _, ok := errors.AsType[*proc.PeerError](err); !ok || errors.Is(err, proc.ErrLeft) {
		t.Errorf("got %v, want a death", err)
	}
}

func TestMisuseOfAClusterFailsTheTest(t *testing.T) {
	for i, misuse := range []struct {
		do   func(*proctest.Cluster)
		want string
	}{
		{func(c *proctest.Cluster) { c.Cut(0, 1) }, "Cut: ranks 0 and 1 are on one host"},
		{func(c *proctest.Cluster) { c.Isolate(1) }, "Isolate: ranks 1 and 0 are on one host"},
		{func(c *proctest.Cluster) { c.Isolate(7) }, "no rank 7"},
		{func(c *proctest.Cluster) { c.Isolate() }, "some of the ranks"},
		{func(c *proctest.Cluster) { c.Isolate(0, 1, 2) }, "not all"},
		{func(c *proctest.Cluster) { c.Reset(0, 3) }, "Reset: there is no rank 3"},
		{func(c *proctest.Cluster) { c.Freeze(-1, 2) }, "Freeze: there is no rank -1"},
		{func(c *proctest.Cluster) { c.Heal(2, 2) }, "itself"},
		{func(c *proctest.Cluster) { c.Delay(0, 2, -time.Second) }, "negative"},
		{func(c *proctest.Cluster) { c.Configure(3) }, "no rank 3"},
		{func(c *proctest.Cluster) { c.Start(); c.Configure(0) }, "already started"},
		{func(c *proctest.Cluster) { c.Start(); c.Start() }, "only one job"},
		{func(c *proctest.Cluster) {
			c.Run(func(context.Context, *proc.Comm) error { c.Cut(0, 1); return nil })
		}, "share memory"},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			failsWith(t, func(tb testing.TB) { misuse.do(proctest.NewCluster(tb, 2, 1)) }, misuse.want)
		})
	}
	failsWith(t, func(tb testing.TB) { proctest.NewCluster(tb) }, "a job has from 1")
	failsWith(t, func(tb testing.TB) { proctest.NewCluster(tb, 2, 0) }, "a host has from 1")
}
