//go:build unix

package launch

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// afterRankZero runs two ranks, the second once the launcher has reaped the first.
func afterRankZero(t *testing.T, first, second string) Spec {
	t.Helper()
	return shell(t, 2, `
		if [ $WEFT_RANK = 0 ]; then echo $$ >"$DIR/new"; mv "$DIR/new" "$DIR/pid"; `+first+`; fi
		await pid
		while kill -0 $(cat "$DIR/pid") 2>/dev/null; do sleep 0.01; done
		`+second)
}

func TestAFailureStopsTheOtherRanks(t *testing.T) {
	r := run(t, shell(t, 3, `
		[ $WEFT_RANK = 1 ] && { await 0; await 2; echo last words >&2; exit 7; }
		trap 'echo stopped; exit 9' TERM
		: >"$DIR/$WEFT_RANK"
		while :; do sleep 0.01 & wait; done`))
	r.want(t, 7)
	wantLines(t, r.stdout, "stopped", "stopped")
	if want := "last words\nweft: the job failed because rank 1 exited with status 7\n"; r.stderr != want {
		t.Errorf("stderr is %q, want %q", r.stderr, want)
	}
}

func TestARankThatIgnoresTheStopIsKilled(t *testing.T) {
	spec := shell(t, 2, `[ $WEFT_RANK = 1 ] && { await deaf; exit 1; }; trap '' TERM; : >"$DIR/deaf"; sleep 600; :`)
	spec.Grace = 50 * time.Millisecond
	run(t, spec).want(t, 1)
}

func TestTheCauseWinsOverAnEffectSeenSooner(t *testing.T) {
	for _, c := range []struct {
		sooner, later string
		status        int
	}{
		{"exit 1", "exit 2", 2},
		{"exit 1", "kill -KILL $$", 137},
		{"exit 2", "exit 7", 7},
		{"exit 7", "exit 139", 139},
		{"exit 7", "exit 1", 7},
	} {
		spec := afterRankZero(t, c.sooner, c.later)
		spec.stopDelay = forever
		run(t, spec).want(t, c.status)
	}
}

func TestKeepGoingLetsTheOthersFinish(t *testing.T) {
	spec := shell(t, 2, `[ $WEFT_RANK = 0 ] && exit 3; await go; echo finished; exit 4`)
	spec.KeepGoing, spec.stopDelay = true, time.Nanosecond
	next := watch(t, &spec)
	spec.Stderr = spec.Stdout
	wait := begin(t, spec)
	wantLines(t, next(1), "weft: rank 0 exited with status 3")
	if err := os.WriteFile(spec.getenv("DIR")+"/go", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	wait().want(t, 3)
	wantLines(t, next(3), "finished", "weft: rank 1 exited with status 4", "weft: the job failed because rank 0 exited with status 3")
}

func TestARankMaySucceedEarly(t *testing.T) {
	spec := afterRankZero(t, "exit 0", "sleep 0.05; echo finished")
	spec.stopDelay = time.Nanosecond
	r := run(t, spec)
	r.want(t, 0)
	wantLines(t, r.stdout+r.stderr, "finished")
}

func TestSignalsReachEveryRank(t *testing.T) {
	spec := shell(t, 2, `trap 'echo usr1' USR1; trap 'echo term; exit 0' TERM; echo up; while :; do sleep 0.01 & wait; done`)
	signals := make(chan os.Signal, 1)
	spec.Signals = signals
	next := watch(t, &spec)
	wait := begin(t, spec)
	next(2)
	signals <- syscall.SIGUSR1
	wantLines(t, next(2), "usr1", "usr1")
	signals <- syscall.SIGTERM
	wantLines(t, next(2), "term", "term")
	wait().want(t, 0)
}

func TestAStoppedRankStillGetsTheSignal(t *testing.T) {
	spec := shell(t, 1, `echo $$; exec sleep 600`)
	signals := make(chan os.Signal, 1)
	spec.Signals = signals
	next := watch(t, &spec)
	wait := begin(t, spec)
	if err := syscall.Kill(pidIn(t, next(1)), syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	signals <- syscall.SIGTERM
	wait().want(t, 143)
}

func TestACommandOutlivingItsShellGetsTheGrace(t *testing.T) {
	// The command holds neither output pipe, so only its group gives it away.
	spec := shell(t, 2, `
		[ $WEFT_RANK = 1 ] && { await ready; exit 5; }
		(trap 'sleep 0.1; : >"$DIR/tidy"; exit' TERM; : >"$DIR/ready"; while :; do sleep 0.01; done) >/dev/null 2>&1
		:`)
	run(t, spec).want(t, 5)
	if _, err := os.Stat(spec.getenv("DIR") + "/tidy"); err != nil {
		t.Fatalf("the job ended before the command had tidied up: %v", err)
	}
}

func pidIn(t *testing.T, line string) int {
	t.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(line))
	if err != nil || pid <= 1 {
		t.Fatalf("%q is not a process id", line)
	}
	return pid
}
