package cluster

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testhost"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

const (
	secret = "WEFT_SECRET=a secret for the cluster tests"
	root   = "WEFT_ROOT=node0:7000"

	// twoByTwo is the survey of four ranks, two on each of two hosts.
	twoByTwo = "[self shm tcp tcp] [shm self tcp tcp] [tcp tcp self shm] [tcp tcp shm self]"
	allShm   = "[self shm shm shm] [shm self shm shm] [shm shm self shm] [shm shm shm self]"
	allTCP   = "[self tcp tcp tcp] [tcp self tcp tcp] [tcp tcp self tcp] [tcp tcp tcp self]"
)

// survey is a rank that sends a message to every other. Rank 0 prints each pair's
// transport. Given "hold", the job then lasts until rank 0's input ends.
func survey() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		var row []string
		for peer := range world.Size() {
			row = append(row, world.Transport(peer))
		}
		var sends []*proc.Request
		for peer := range world.Size() {
			sends = append(sends, proc.Isend(world, peer, 0, fmt.Append(nil, row)))
		}
		var rows []string
		for peer := range world.Size() {
			theirs, _, err := proc.RecvAlloc[byte](ctx, world, peer, 0)
			if err != nil {
				return err
			}
			rows = append(rows, string(theirs))
		}
		if err := proc.WaitAll(ctx, sends...); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Printf("survey: %s\n", strings.Join(rows, " "))
			if slices.Contains(os.Args, "hold") {
				_, _ = io.Copy(io.Discard, os.Stdin) // an error is an end too
			}
		}
		return coll.Barrier(ctx, world)
	})
}

func wantSurvey(t *testing.T, output, want string) {
	t.Helper()
	wantOnce(t, output, "survey: "+want+"\n")
}

// wantOnce also catches a job that fell apart into several.
func wantOnce(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if n := strings.Count(output, text); n != 1 {
			t.Errorf("%q appears %d times in the output:\n%s", text, n, output)
		}
	}
}

// A job is ranks that have no launcher, only variables.
type job []*testhost.Process

// startJob starts the test binary on each host, perHost times.
func startJob(hosts []*testhost.Host, perHost int, env []string, args ...string) (j job) {
	size := len(hosts) * perHost
	for rank := range size {
		place := []string{"WEFT_RANK=" + strconv.Itoa(rank), "WEFT_SIZE=" + strconv.Itoa(size), root, secret}
		j = append(j, hosts[rank/perHost].Start(append(place, env...), append([]string{self}, args...)...))
	}
	return j
}

// success waits for ranks that must all succeed, and returns what they printed.
func (j job) success(t *testing.T) string {
	t.Helper()
	var all strings.Builder
	failed := false
	for _, p := range j {
		state, output := p.Wait()
		failed = failed || !state.Success()
		all.WriteString(output)
	}
	if failed {
		t.Fatalf("the job failed:\n%s", &all)
	}
	return all.String()
}

// eventually waits for something that announces itself in no other way.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); {
		waited := time.Since(began)
		if waited > time.Minute {
			t.Fatalf("waited a minute for %s", what)
		}
		time.Sleep(10*time.Millisecond + waited/4) // asking can be costly
	}
}

// listeners returns the addresses at which anything on a host listens by TCP.
func listeners(t *testing.T, h *testhost.Host) (all []netip.AddrPort) {
	t.Helper()
	for line := range strings.Lines(h.Shell("ss -ltnH")) {
		address, err := netip.ParseAddrPort(strings.Replace(strings.Fields(line)[3], "*", "[::]", 1))
		if err != nil {
			t.Fatalf("ss printed %q: %v", line, err)
		}
		all = append(all, address)
	}
	return all
}

func awaitListener(t *testing.T, h *testhost.Host, port uint16) {
	t.Helper()
	eventually(t, fmt.Sprintf("port %d of %s", port, h.Name), func() bool {
		return slices.ContainsFunc(listeners(t, h), func(a netip.AddrPort) bool { return a.Port() == port })
	})
}

// filter gives a host's firewall rules for its "input" or "output".
func filter(t *testing.T, h *testhost.Host, hook string, rules ...string) {
	t.Helper()
	table := fmt.Sprintf("table inet test { chain %[1]s { type filter hook %[1]s priority 0; %s; }; }", hook, strings.Join(rules, "; "))
	h.Start(nil, testenv.Program(t, "nft"), table).Success()
}

var someCounted = regexp.MustCompile(`packets [1-9]`)

// caught reports whether a rule with a counter has met a packet.
func caught(h *testhost.Host) bool { return someCounted.MatchString(h.Shell("nft list ruleset")) }

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}
