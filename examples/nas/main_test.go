package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/proctest"
)

// shown is the start of a value of class S, as the benchmarks publish it.
var shown = map[string]string{
	"ep": "sum of x -3247.8346520", "cg": "zeta 8.59717750786", "mg": "norm 5.3077070057", "ft": "checksum 1 real 554.608700496", "is": "place of key 17148 28\n",
}

func verify(t *testing.T, path testjob.Path, ranks int, name, class string) {
	t.Run(fmt.Sprint(name, " ", class, "/", ranks, " ranks/", path), func(t *testing.T) {
		testjob.Config{Path: path}.Spawn(t, ranks, func(r *testjob.Rank) {
			var out strings.Builder
			r.Must(solve(r.Ctx, r.World, name, class, &out))
			if text := out.String(); r.ID == 0 && (!strings.Contains(text, "\nverified\n") || class == "S" && !strings.Contains(text, shown[name])) {
				r.Fatalf("it printed\n%s", text)
			}
		}).Wait()
	})
}

func TestClassSIsVerified(t *testing.T) {
	for name := range kernels {
		verify(t, testjob.Shm, 1, name, "S")
		verify(t, testjob.Mixed, 8, name, "S")
		for _, path := range []testjob.Path{testjob.Shm, testjob.TCP} {
			verify(t, path, 4, name, "S")
			if testjob.Long() {
				verify(t, path, 8, name, "S")
			}
		}
	}
	verify(t, testjob.Shm, 3, "cg", "S")
	verify(t, testjob.Shm, 7, "is", "S")
	verify(t, testjob.Shm, 16, "mg", "S")
}

func TestTheLargerClassesAreVerified(t *testing.T) {
	if !testjob.Long() {
		t.Skip("this test runs only with WEFT_TEST_LONG=1")
	}
	for name := range kernels {
		verify(t, testjob.Shm, 1, name, "W")
		verify(t, testjob.TCP, 8, name, "W")
		verify(t, testjob.Mixed, 4, name, "A")
	}
}

func TestAWrongAnswerOrNumberOfRanksIsAnError(t *testing.T) {
	defer delete(mgClasses, "wrong")
	wrong := mgClasses["S"]
	wrong.norm *= 1 + 1e-7
	mgClasses["wrong"] = wrong
	for _, c := range []struct {
		ranks             int
		name, class, text string
	}{{1, "mg", "wrong", "should be"}, {3, "mg", "S", "power of two"}, {3, "ft", "S", "power of two"}} {
		proctest.Run(t, c.ranks, func(ctx context.Context, world *proc.Comm) error {
			if err := solve(ctx, world, c.name, c.class, io.Discard); err == nil || !strings.Contains(err.Error(), c.text) {
				t.Errorf("%v gave %v", c, err)
			}
			return nil
		})
	}
}
