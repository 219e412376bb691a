package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weft/weft/internal/launch"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/proctest"
)

// asProgram is the variable that makes the test binary behave as the example.
const asProgram = "WEFT_TEST_AS_WORKERS"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	m.Run()
}

// keepGoing runs the example on three workers, as "weft run --keep-going" does.
func keepGoing(t *testing.T, transport string, limit, crashes int) (status int, output string) {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var out strings.Builder
	status, err = launch.Run(ctx, launch.Spec{
		Program:   self,
		Args:      []string{"-limit", strconv.Itoa(limit), "-crashes", strconv.Itoa(crashes)},
		Env:       []string{asProgram + "=1", "GORACE=atexit_sleep_ms=0"},
		Ranks:     4,
		Transport: transport,
		KeepGoing: true,
		Stdout:    &out,
		Stderr:    &out,
	})
	if err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	return status, out.String()
}

func TestTheCountIsRightWhileAnyWorkerLives(t *testing.T) {
	for _, transport := range []string{"shm", "tcp"} {
		for _, c := range []struct{ limit, crashes, primes, status int }{
			{100_000, 0, 9592, 0},
			{100_000, 1, 9592, crashStatus},
			{100, 2, 25, crashStatus}, // the only task passes from worker to idle worker
		} {
			t.Run(fmt.Sprintf("%s/%d crashes", transport, c.crashes), func(t *testing.T) {
				status, output := keepGoing(t, transport, c.limit, c.crashes)
				answer := fmt.Sprintf("%d primes below %d,", c.primes, c.limit)
				if status != c.status || strings.Count(output, "lost worker") != c.crashes || !strings.Contains(output, answer) {
					t.Errorf("want status %d, %d lost workers and %q; got status %d and\n%s", c.status, c.crashes, answer, status, output)
				}
			})
		}
	}
}

func TestTheMasterGivesUpWhenEveryWorkerIsDead(t *testing.T) {
	status, output := keepGoing(t, "auto", 100_000, 3)
	if status == 0 || !strings.Contains(output, "every worker is gone, with 10 tasks undone") || strings.Contains(output, "primes") {
		t.Errorf("got status %d and\n%s", status, output)
	}
}

func TestAWorkerThatDiedBeforeItsFirstTaskIsPassedOver(t *testing.T) {
	ctx, jobs := testjob.Config{Path: testjob.Shm}.Start(t, 3)
	world := jobs[masterRank].World()
	jobs[1].Close(testjob.Ended())
	if _, err := proc.Recv[int64](ctx, world, 1, tagCount, nil); !gone(err) {
		t.Fatalf("a receive from the dead worker gave %v", err)
	}
	worked := make(chan error, 1)
	go func() { worked <- work(ctx, jobs[2].World(), false) }()
	if total, err := lead(ctx, world, divide(100), io.Discard); total != 25 || err != nil {
		t.Errorf("got %d primes and the error %v, want 25", total, err)
	}
	if err := <-worked; err != nil {
		t.Error(err)
	}
}

func TestTheCheckNoticesAWrongCount(t *testing.T) {
	proctest.Run(t, 2, func(ctx context.Context, world *proc.Comm) error {
		if world.Rank() != masterRank {
			if _, err := proc.Recv(ctx, world, masterRank, tagTask, make([]task, 1)); err != nil {
				return err
			}
			return proc.Send(ctx, world, masterRank, tagCount, []int64{24})
		}
		if err := run(ctx, world, problem{limit: 100}, io.Discard); err == nil || !strings.Contains(err.Error(), "a sieve finds 25") {
			t.Errorf("got %v, want an error with the right count", err)
		}
		return nil
	})
}

func TestAJobThatCannotWorkIsRefused(t *testing.T) {
	for ranks, want := range map[int]string{1: "at least 2 ranks", 2: "-limit -1"} {
		proctest.Run(t, ranks, func(ctx context.Context, world *proc.Comm) error {
			if err := run(ctx, world, problem{limit: -1}, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want an error with %q", err, want)
			}
			return nil
		})
	}
}
