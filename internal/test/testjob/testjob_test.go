package testjob_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

func TestEveryRankRunsAndMeetsTheOthers(t *testing.T) {
	testjob.Run(t, 3, func(r *testjob.Rank) {
		r.Signal("ran", r.ID)
		r.Meet("all")
		r.Await("ran", (r.ID+1)%3)
	})
}

func TestFailedCheckEndsItsProcessAndSaysWhere(t *testing.T) {
	job := testjob.Config{Path: testjob.Shm}.Spawn(t, 1, func(r *testjob.Rank) {
		r.Together(1, func(int) { r.Fails(nil, proc.ErrTag) })
	})
	if state, output := job.Exit(0); state.Success() || !strings.HasPrefix(output, "rank 0: testjob_test.go:") {
		t.Errorf("the rank ended with %v and printed %q", state, output)
	}
}

func TestHangFailsAtTheDeadline(t *testing.T) {
	job := testjob.Config{Path: testjob.Shm, Timeout: 200 * time.Millisecond}.Spawn(t, 1, func(r *testjob.Rank) {
		r.Await("what never happens")
	})
	if state, output := job.Exit(0); state.Success() || !strings.Contains(output, "deadline") {
		t.Errorf("the rank ended with %v and printed %q", state, output)
	}
}
