//go:build unix

package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// rankWord, as the first argument, makes the test binary a rank with a bug.
const rankWord = "test-rank"

func playRank(bug string) {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		rank, buf := world.Rank(), make([]byte, 5)
		next := (rank + 1) % world.Size()
		recv := func(source, tag int) error {
			_, err := proc.Recv(ctx, world, source, tag, buf)
			return err
		}
		fmt.Println(os.Getpid())
		switch bug {
		case "tags":
			return errors.Join(proc.Send(ctx, world, next, 7, buf), recv(next, 8))
		case "requests":
			if rank == 0 {
				return proc.Ssend(ctx, world, 1, 3, buf)
			}
			_, _, err := proc.WaitAny(ctx, proc.Irecv(world, 0, 4, buf), proc.Irecv(world, proc.AnySource, 5, buf))
			return err
		case "collective":
			if rank == 0 {
				return coll.Barrier(ctx, world)
			}
			<-ctx.Done()
		case "locks", "fence":
			w, err := osc.Allocate[byte](ctx, world, 1)
			switch {
			case err != nil:
				return err
			case bug == "locks":
				return errors.Join(w.Lock(ctx, osc.Exclusive, next), coll.Barrier(ctx, world), w.Lock(ctx, osc.Exclusive, rank))
			case rank == 0:
				return w.Fence(ctx)
			}
			return w.Start(ctx, []int{0})
		case "roots":
			backwards, err := world.Split(ctx, 0, -rank)
			if err != nil || rank == 0 {
				return errors.Join(err, recv(1, 0))
			}
			return coll.Bcast(ctx, backwards, 1, buf)
		case "last fails":
			if rank < world.Size()-1 {
				return recv(next, 0)
			}
			return errors.New("its own bug")
		}
		return nil
	})
}

// hereAndAcross runs a test with one rank for each host, on this one and then on
// those. In the script, $RANK is the command that plays a rank.
func hereAndAcross(t *testing.T, hosts, script string, test func(t *testing.T, spec Spec)) {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	script = strings.ReplaceAll(script, "$RANK", shellQuote(self)+" "+rankWord)
	t.Run("here", func(t *testing.T) {
		t.Parallel()
		test(t, shell(t, len(strings.Fields(hosts)), script))
	})
	t.Run("across hosts", func(t *testing.T) {
		t.Parallel()
		test(t, across(t, hosts, "export WEFT_HOST=$HOST\n"+script))
	})
}

// A watchedJob is a running job that can be asked for reports.
type watchedJob struct {
	*testing.T
	signals        chan os.Signal
	stdout, stderr func(lines int) string
	wait           func() result
}

func beginWatched(t *testing.T, spec Spec) *watchedJob {
	t.Helper()
	j := &watchedJob{T: t, signals: make(chan os.Signal, 1), stderr: watch(t, &spec)}
	spec.Stderr, spec.Signals = spec.Stdout, j.signals
	j.stdout = watch(t, &spec)
	j.wait = begin(t, spec)
	return j
}

// awaitReport sends SIGQUIT until the ranks have got so far that a report has a line
// for each pattern, and then ends the job, which must still be running.
func (j *watchedJob) awaitReport(patterns ...string) {
	j.Helper()
	var text string
	defer func() {
		if j.Failed() {
			j.Logf("the last reports were:\n%s", text[max(0, len(text)-1000):])
		}
	}()
	want := regexp.MustCompile("at present:\nweft: " + strings.Join(patterns, "\nweft: ") + "\n$")
	done := make(chan struct{})
	go func() {
		for {
			select {
			case j.signals <- syscall.SIGQUIT:
				time.Sleep(20 * time.Millisecond)
			case <-done:
				return
			}
		}
	}()
	for !want.MatchString(text[max(0, len(text)-2000):]) {
		text += j.stderr(1)
	}
	done <- struct{}{}
	j.signals <- syscall.SIGTERM
	j.wait().want(j.T, 143)
}

const doing = "the ranks are doing this:"

func TestSIGQUITShowsADeadlockAndTheJobGoesOn(t *testing.T) {
	t.Parallel()
	const at, id = `at report_test.go:\d+`, " [0-9a-f]{6}"
	const waited, cycle = `waited [\d.]+[mµ]?s ` + at + ` in `, "ranks 0, 1 wait in a cycle: rank 0 " + at + " for rank 1, rank 1 " + at + " for rank 0"
	for bug, want := range map[string][]string{
		"tags": {
			"rank 0 waits " + at + " in Recv from rank 1 with tag 8, and holds a message from rank 1 with tag 7: is the tag wrong.",
			"the like holds for rank 1", cycle, doing,
			"ranks 0, 1 have " + waited + "Recv from the next rank with tag 8",
			"ranks 0, 1 hold, unmatched, a message from the next rank with tag 7",
		},
		"requests": {
			"rank 1 waits " + at + " in WaitAny, for Irecv from rank 0 with tag 4, and holds a message from rank 0 with tag 3: is the tag wrong.",
			"ranks 0, 1 wait in a cycle: rank 0 " + at + " for rank 1, rank 1 " + at + " for rank 0", doing,
			"rank 0 has " + waited + "Ssend to rank 1 with tag 3: no receive has matched it",
			"rank 1 has " + waited + "WaitAny",
			"rank 1 has under way Irecv from rank 0 with tag 4",
			"rank 1 has under way Irecv from any rank with tag 5",
			"rank 1 holds, unmatched, a message from rank 0 with tag 3",
		},
		"collective": {
			`rank 1 has not reached collective 1 on the world \(Barrier, in which rank 0 waits ` + at + `\); it is outside weft, ` + at, doing,
			"rank 0 has " + waited + `Barrier \(collective 1 on the world\): it needs rank 1`,
			"rank 1 is outside weft, " + at,
			`rank 1 holds, unmatched, a message from rank 0 \(collective 1 on the world\)`,
		},
		"roots": {
			`rank 0 has not reached collective 1 on communicator` + id + ` \(Bcast with root 0, in which rank 1 waits ` + at + `\); it waits ` + at + " in Recv from rank 1 with tag 0", doing,
			"rank 0 has " + waited + "Recv from rank 1 with tag 0",
			"rank 1 has " + waited + "Bcast with root 0 .*: it needs rank 0",
			"communicator" + id + " is of ranks 0, 1, and was made by Comm.Split " + at,
		},
		"locks": {
			cycle, doing,
			"ranks 0, 1 have " + waited + "Lock of their own rank on window" + id,
			"ranks 0, 1 have under way a lock of the next rank on window" + id,
			"window" + id + " is of ranks 0, 1, and was made by Allocate " + at,
		},
		"fence": {
			`rank 1 has not reached collective 2 on window` + id + ` \(Fence, .*; it waits ` + at + " in Start, for the Post of rank 0 .*", doing,
			"rank 0 has " + waited + "Fence .*: it needs rank 1",
			"rank 1 has " + waited + "Start, for the Post of rank 0 on window" + id,
		},
	} {
		t.Run(bug, func(t *testing.T) {
			t.Parallel()
			hereAndAcross(t, "a b", "exec $RANK "+bug, func(t *testing.T, spec Spec) { beginWatched(t, spec).awaitReport(want...) })
		})
	}
}

func TestALoneRankIsReportedToo(t *testing.T) {
	t.Parallel()
	hereAndAcross(t, "a", "exec $RANK tags", func(t *testing.T, spec Spec) {
		beginWatched(t, spec).awaitReport("rank 0 waits .* in Recv from rank 0 with tag 8, .*is the tag wrong.")
	})
}

func TestRanksOutsideTheJobAreReportedAsThat(t *testing.T) {
	t.Parallel()
	hereAndAcross(t, "a b", `[ $WEFT_RANK = 0 ] && exec $RANK tags; exec sleep 600`, func(t *testing.T, spec Spec) {
		beginWatched(t, spec).awaitReport("no rank waits .*", doing, "rank 0 is in Init, .*", "rank 1 has not called Init, .*")
	})
	hereAndAcross(t, "a b", `[ $WEFT_RANK = 1 ] && exec $RANK none; exec $RANK none & wait; exec sleep 600`, func(t *testing.T, spec Spec) {
		beginWatched(t, spec).awaitReport("no rank waits .*", doing, "rank 0 .* has left the job", "rank 1 exited with status 0.*")
	})
}

func TestAStoppedRankDoesNotKeepTheOthersFromBeingReported(t *testing.T) {
	t.Parallel()
	hereAndAcross(t, "a b", `[ $WEFT_RANK = 1 ] && exec >/dev/null; exec $RANK tags`, func(t *testing.T, spec Spec) {
		j := beginWatched(t, spec)
		if err := syscall.Kill(pidIn(t, j.stdout(1)), syscall.SIGSTOP); err != nil {
			t.Fatal(err)
		}
		j.awaitReport("(.*\nweft: )?rank 0 does not answer.*, while rank 1 waits for it", doing, "rank 0 does not answer.*", "rank 1 has waited .*")
	})
}

func TestATimeoutReportsAndThenStopsTheJob(t *testing.T) {
	t.Parallel()
	// However far a rank has got, it has a line, and its own status does not count.
	hereAndAcross(t, "a b", `trap 'exit 0' TERM; $RANK tags & wait`, func(t *testing.T, spec Spec) {
		spec.Timeout = 500 * time.Millisecond
		r := run(t, spec)
		r.want(t, 124)
		const want = `(?s)^weft: the job has not ended after 500ms:\n.*doing this:\nweft: rank(s 0, 1| 0 .*\nweft: rank 1) .*\nweft: the job was stopped at its timeout of 500ms\n$`
		if !regexp.MustCompile(want).MatchString(r.stderr) {
			t.Errorf("stderr is:\n%s", r.stderr)
		}
	})
}

func TestATimeoutDoesNotTouchAJobThatEnds(t *testing.T) {
	spec := shell(t, 2, "exit 0")
	spec.Timeout = forever
	r := run(t, spec)
	r.want(t, 0)
	wantLines(t, r.stderr, "")
}

func TestATimeoutEndsAJobWhoseOutputNobodyReads(t *testing.T) {
	t.Parallel()
	spec := shell(t, 1, "exec yes")
	unread, w := io.Pipe()
	defer unread.Close()
	spec.Stdout, spec.Stderr, spec.Timeout, spec.Grace = w, w, 100*time.Millisecond, 100*time.Millisecond
	run(t, spec).want(t, 124)
}

func TestTheRankThatOthersBlameIsTheFirstFailure(t *testing.T) {
	t.Parallel()
	// Each shell outlasts the one before, so the cause is seen last, and with the
	// status that is least likely to be a cause.
	const script = `$RANK "last fails"
		case $WEFT_RANK in
		0) : >"$DIR/0"; exit 7;;
		1) await 0; : >"$DIR/1"; exit 2;;
		2) await 1; exit 1;;
		esac`
	hereAndAcross(t, "a b c", script, func(t *testing.T, spec Spec) {
		spec.stopDelay = forever
		r := run(t, spec)
		r.want(t, 1)
		if !strings.Contains(r.stderr, "the job failed because rank 2 exited with status 1") {
			t.Errorf("stderr is:\n%s", r.stderr)
		}
	})
}

func TestABlamedRankWhoseStatusIsLostIsStillNamed(t *testing.T) {
	t.Parallel()
	hereAndAcross(t, "a b", `$RANK "last fails"; [ $WEFT_RANK = 0 ] && exit 1; exec sleep 600`, func(t *testing.T, spec Spec) {
		r := run(t, spec)
		r.want(t, 1)
		if !regexp.MustCompile(`because rank 0 exited with status 1.*, after it lost rank 1\n`).MatchString(r.stderr) {
			t.Errorf("stderr is:\n%s", r.stderr)
		}
	})
}
