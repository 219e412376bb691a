package osc_test

import (
	"slices"
	"testing"

	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// A kind is a way for a window to get its memory.
type kind string

const (
	created   kind = "created"
	allocated kind = "allocated"
	shared    kind = "shared"
	dynamic   kind = "dynamic"
)

// A fallback says which ranks pass osc.WithFallback.
type fallback string

const (
	noRank    fallback = "no rank"
	oddRanks  fallback = "odd ranks"
	everyRank fallback = "every rank"
)

// A variant is one way to make a window.
type variant struct {
	kind     kind
	fallback fallback
}

func (v variant) String() string {
	return string(v.kind) + " window, fallback on " + string(v.fallback)
}

// variantsFor returns the variants that take different routes in a job.
func variantsFor(r *testjob.Rank) []variant {
	all := []variant{{created, noRank}, {allocated, noRank}, {dynamic, noRank}}
	if r.Config.Path == testjob.Shm || r.Size == 1 {
		return append(all, variant{shared, noRank}, variant{allocated, everyRank}, variant{allocated, oddRanks})
	}
	return append(all, variant{created, everyRank})
}

// A rank is one rank of a job, while it tests one variant.
type rank struct {
	*testjob.Rank
	variant
}

// The variants share a job, so each needs its own names for events.
func (r *rank) Signal(event ...any) { r.Rank.Signal(r.variant, event) }
func (r *rank) Await(event ...any)  { r.Rank.Await(r.variant, event) }
func (r *rank) Meet(event ...any)   { r.Rank.Meet(r.variant, event) }

func (r *rank) barrier()   { r.Must(coll.Barrier(r.Ctx, r.World)) }
func (r *rank) right() int { return (r.ID + 1) % r.Size }
func (r *rank) left() int  { return (r.ID + r.Size - 1) % r.Size }

func (r *rank) options() []osc.Option {
	if r.fallback == everyRank || r.fallback == oddRanks && r.ID%2 == 1 {
		return []osc.Option{osc.WithFallback()}
	}
	return nil
}

// eachVariant returns a job's function that runs fn for one variant after another.
func eachVariant(fn func(r *rank)) func(*testjob.Rank) {
	return func(job *testjob.Rank) {
		for _, v := range variantsFor(job) {
			(&rank{job, v}).run(fn)
		}
	}
}

// run calls fn, and names the variant if fn fails.
func (r *rank) run(fn func(r *rank)) {
	returned := false
	defer func() {
		if !returned {
			r.Fatalf("that was on a %v", r.variant)
		}
	}()
	fn(r)
	returned = true
}

// eachWindow runs fn as n ranks inside this process, for every kind of window on
// every path, with default and with shrunk thresholds.
func eachWindow(t *testing.T, n int, fn func(r *rank)) {
	t.Helper()
	for _, c := range testjob.Configs() {
		if worthRunning(c, n) {
			t.Run(c.String(), func(t *testing.T) { c.Run(t, n, eachVariant(fn)) })
		}
	}
}

// hurried says that the race detector, which is slow, gets fewer and smaller jobs.
func hurried() bool { return race.Enabled && !testjob.Long() }

// worthRunning reports whether a job of n ranks adds enough to the others. In a
// hurry two remain, which have both transports and both sets of thresholds.
func worthRunning(c testjob.Config, n int) bool {
	switch {
	case c.Path == testjob.Mixed && n <= 2: // two ranks on two hosts only repeat TCP
		return false
	case !hurried():
		return true
	case c.Path == testjob.Shm:
		return c.Shrunk
	}
	return !c.Shrunk && (c.Path == testjob.Mixed || n <= 2)
}

// eachWindowAndProcesses is eachWindow that also runs across real processes, with
// the limits that testjob.Run puts on a test.
func eachWindowAndProcesses(t *testing.T, n int, fn func(r *rank)) {
	t.Helper()
	if hurried() { // the detector cannot see from one process into another
		eachWindow(t, n, fn)
		return
	}
	testjob.Run(t, n, eachVariant(fn))
}

// A window hides how the kinds differ in where their elements are.
type window[T any] struct {
	*osc.Window[T]
	r     *rank
	mem   []T   // the caller's own part
	bases []int // the displacement of each rank's first element
}

// newWindow makes a window of r's variant over the world, with n zeroed elements
// on this rank. It is collective.
func newWindow[T any](r *rank, n int) *window[T] { return newWindowOn[T](r, r.World, n) }

func newWindowOn[T any](r *rank, c *proc.Comm, n int) *window[T] {
	w := &window[T]{r: r, bases: make([]int, c.Size())}
	var err error
	switch r.kind {
	case created:
		w.Window, err = osc.Create(r.Ctx, c, make([]T, n), r.options()...)
	case allocated:
		w.Window, err = osc.Allocate[T](r.Ctx, c, n, r.options()...)
	case shared:
		w.Window, err = osc.AllocateShared[T](r.Ctx, c, n, r.options()...)
	case dynamic:
		w.Window, err = osc.CreateDynamic[T](r.Ctx, c, r.options()...)
	}
	r.Must(err)
	w.mem = w.Local()
	if r.kind == dynamic {
		base := 0
		w.mem = make([]T, n)
		if n > 0 {
			base, err = w.Attach(w.mem)
			r.Must(err)
		}
		r.Must(coll.Allgather(r.Ctx, c, []int{base}, w.bases))
	}
	return w
}

// at returns the displacement of a target's element i.
func (w *window[T]) at(target, i int) int { return w.bases[target] + i }

func (w *window[T]) fence(asserts ...osc.Assert) { w.r.Must(w.Fence(w.r.Ctx, asserts...)) }
func (w *window[T]) free()                       { w.r.Must(w.Free(w.r.Ctx)) }

// equal fails the test at the first element where got and want differ.
func equal[T comparable](r *rank, what string, got, want []T) {
	if slices.Equal(got, want) {
		return
	}
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			r.Fatalf("%s: element %d of %d is %v, want %v", what, i, len(got), got[i], want[i])
		}
	}
	r.Fatalf("%s: got %d elements, want %d", what, len(got), len(want))
}
