package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weft/weft/internal/launch"
	"github.com/weft/weft/internal/test/testjob"
)

// asProgram is the variable that makes the test binary behave as the example.
const asProgram = "WEFT_TEST_AS_SURVIVE"

// The sequences that start from 1 to 10,000 take so many steps in all.
const limit, answer = 10_001, 849_666

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	m.Run()
}

func TestEverySurvivorHasTheAnswer(t *testing.T) {
	const ranks = 4
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for _, transport := range []string{"shm", "tcp"} {
		for crashes, wantStatus := range map[int]int{0: 0, 1: crashStatus, ranks - 1: crashStatus} {
			t.Run(fmt.Sprintf("%s/%d crashes", transport, crashes), func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				var out strings.Builder
				status, err := launch.Run(ctx, launch.Spec{
					Program:   self,
					Args:      []string{"-limit", strconv.Itoa(limit), "-crashes", strconv.Itoa(crashes)},
					Env:       []string{asProgram + "=1", "GORACE=atexit_sleep_ms=0"},
					Ranks:     ranks,
					Transport: transport,
					KeepGoing: true,
					Stdout:    &out,
					Stderr:    &out,
				})
				line := fmt.Sprintf(": %d steps below %d, finished by %d of %d ranks\n", answer, limit, ranks-crashes, ranks)
				if err != nil || status != wantStatus || strings.Count(out.String(), line) != ranks-crashes {
					t.Errorf("want status %d and %q from each survivor; got status %d, the error %v and\n%s", wantStatus, line, status, err, &out)
				}
			})
		}
	}
}

func TestARankThatIsABatchAheadGoesBack(t *testing.T) {
	testjob.Config{Path: testjob.Shm}.Run(t, 2, func(r *testjob.Rank) {
		s := survivor{comm: r.World, limit: limit, sums: make([]uint64, r.ID), crashAt: -1}
		if total, err := s.run(r.Ctx); total != answer || err != nil {
			r.Fatalf("got %d and the error %v, want %d", total, err, answer)
		}
	})
}
