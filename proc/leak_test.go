package proc_test

import (
	"context"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

// leavesNothing checks that fn, given a folder for segments, leaves no
// goroutine or file, and on Linux no descriptor or mapping.
func leavesNothing(t *testing.T, fn func(t *testing.T, shmDir proc.Option)) {
	t.Helper()
	dir := testenv.TempDir(t)
	// The runtime opens its own descriptors when the network is first used.
	freeAddress(t)
	// A finalizer must not close what the library forgot.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	goroutines, before := goleak.IgnoreCurrent(), descriptors()

	t.Run("job", func(t *testing.T) { fn(t, proc.WithShmDir(dir)) })

	for _, open := range descriptors() {
		if !slices.Contains(before, open) {
			t.Errorf("descriptor %s is still open", open)
		}
	}
	goleak.VerifyNone(t, goroutines)
	if files, err := os.ReadDir(dir); err != nil || len(files) > 0 {
		t.Errorf("the folder of segments holds %v (%v)", files, err)
	}
	maps, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		if strings.Contains(line, dir) {
			t.Errorf("still mapped: %s", line)
		}
	}
}

// descriptors lists the open descriptors as "NUMBER TARGET", where /proc can tell.
func descriptors() []string {
	var open []string
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if target, err := os.Readlink("/proc/self/fd/" + entry.Name()); err == nil {
			open = append(open, entry.Name()+" "+target)
		}
	}
	return open
}

func TestCloseLeavesNothingBehind(t *testing.T) {
	eachDeparture(t, func(t *testing.T, depart func(end), _ func(end, error)) {
		testjob.Each(t, func(t *testing.T, c testjob.Config) {
			leavesNothing(t, func(t *testing.T, shmDir proc.Option) {
				c.Run(t, 5, func(r *testjob.Rank) {
					// Some connections are still opening when their rank goes.
					for peer := range r.Size {
						with(r, peer).isend(0, payload(0, long(c)))
						with(r, peer).irecv(peer%2, make([]byte, long(c))).Done()
					}
					depart(with(r, r.ID))
				}, shmDir)
			})
		})
	})
}

func TestFailedInitLeavesNothingBehind(t *testing.T) {
	for name, ranks := range map[string][]int{"no root": {1}, "root alone": {0}, "one missing": {0, 1}} {
		t.Run(name, func(t *testing.T) {
			leavesNothing(t, func(t *testing.T, shmDir proc.Option) {
				ctx, cancel := context.WithTimeout(t.Context(), 10*moment)
				defer cancel()
				m := newMeeting(t, 3, shmDir)
				var attempts []*attempt
				for _, rank := range ranks {
					attempts = append(attempts, m.join(ctx, rank))
				}
				for _, a := range attempts {
					a.fails()
				}
			})
		})
	}
}
