package callsite

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
)

// nextLine returns the site of the line after its caller's.
func nextLine() string {
	_, _, line, _ := runtime.Caller(1)
	return fmt.Sprint("callsite_test.go:", line+1)
}

func TestAStackNamesTheLineThatCalledWeft(t *testing.T) {
	var s Stack
	want := nextLine()
	s.Capture()
	if got := s.Site(); got.String() != want || got.Call != "Stack.Capture" {
		t.Errorf("got %+v, want Stack.Capture at %s", got, want)
	}
}

//go:noinline
func descend(depth int, f func()) {
	if depth == 0 {
		f()
	} else {
		descend(depth-1, f)
	}
}

// The deeper stacks have been moved as they grew, and do not fit.
func TestTheCallersAreThoseThatTheRuntimeFinds(t *testing.T) {
	for _, depth := range []int{0, 5, 100, 10000} {
		var group sync.WaitGroup
		group.Go(func() {
			descend(depth, func() {
				var s Stack
				s.Capture()
				want := make([]uintptr, len(s)-3)
				want = want[:runtime.Callers(2, want)]
				if at := slices.Index(s[:], want[0]); at < 0 || !slices.Equal(s[at:][:len(want)], want) {
					t.Errorf("at depth %d: got %x, want %x", depth, s, want)
				}
			})
		})
		group.Wait()
	}
}

func TestACacheTellsLinesApartAndAllocatesOnlyAtFirst(t *testing.T) {
	c := Cache[string]{Make: Site.String}
	both := func() {
		first := c.Here()
		second := c.Here()
		if first == second || first == "" {
			t.Errorf("the lines are %q and %q", first, second)
		}
	}
	if n := testing.AllocsPerRun(10, both); n != 0 {
		t.Errorf("%v allocations", n)
	}
	want := nextLine()
	if got := c.Here(); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOnlyGoItselfIsNotTheProgram(t *testing.T) {
	for function, want := range map[string]bool{
		"runtime.gopark": true, "net/http.(*conn).serve": true, "slices.Sort[go.shape.[]a.b/c.T]": true, "golang.org/x/sys/unix.Poll": true,
		"main.main": false, "example.com/a.F": false, "example%2ecom.F": false, "gopkg.in/yaml%2ev3.F": false,
	} {
		if inGo(function) != want {
			t.Errorf("%s: want %t", function, want)
		}
	}
}
