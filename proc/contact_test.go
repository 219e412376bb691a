package proc_test

import (
	"strconv"
	"sync"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

// greetAll has several goroutines for each peer make first contact at once.
// Each numbers its messages, so that a second stream or a lost frame shows.
func greetAll(r *testjob.Rank, goroutines int) {
	const messages = 4
	r.Together(r.Size*goroutines, func(i int) {
		e, tag := with(r, i/goroutines), i%goroutines
		var reqs []*proc.Request
		for n := range messages {
			reqs = append(reqs, e.isend(tag, payload(e.ID+n, 100*n)))
		}
		for n := range messages {
			e.expect(tag, payload(e.peer+n, 100*n))
		}
		e.wait(reqs...)
	})
}

func TestFirstContactByManyGoroutinesLosesNothing(t *testing.T) {
	t.Parallel()
	testjob.Run(t, 5, func(r *testjob.Rank) {
		r.Meet("joined")
		greetAll(r, 4)
	})
}

func TestBothEndsDialAtOnce(t *testing.T) {
	// Neighbours connect during Init, so a job needs many ranks to have pairs
	// that have not spoken.
	const jobs, ranks = 20, 8
	for i := range jobs {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			var ready sync.WaitGroup
			ready.Add(ranks)
			testjob.Config{Path: testjob.TCP, Shrunk: i%2 == 1}.Run(t, ranks, func(r *testjob.Rank) {
				ready.Done()
				ready.Wait()
				greetAll(r, 1)
			})
		})
	}
}
