package coll_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// kinds returns one collective of each kind.
func kinds() []collective {
	return slices.CompactFunc(slices.Clone(collectives), func(a, b collective) bool { return a.kind == b.kind })
}

var side = regexp.MustCompile(`rank (\d+) calls (\w+(?: or \w+)?(?: \([^)]*\))?)`)

// givesBothSides checks that an error, if there is one, tells of two calls that differ,
// each of which starts as callOf says for its rank.
func (m member) givesBothSides(err error, callOf func(rank int) string) {
	if err == nil {
		return
	}
	sides := side.FindAllStringSubmatch(err.Error(), -1)
	if len(sides) != 2 || sides[0][2] == sides[1][2] || strings.Contains(err.Error(), "invalid operator") {
		m.Fatalf("error %q does not give two sides", err)
	}
	for _, s := range sides {
		rank, _ := strconv.Atoi(s[1])
		if want := callOf(rank); !regexp.MustCompile("^" + regexp.QuoteMeta(want) + `(\W|$)`).MatchString(s[2]) {
			m.Fatalf("error %q does not say that rank %d calls %s", err, rank, want)
		}
	}
}

// odd is the rank that disagrees. It has others below and above it, so it takes part in any scan.
const odd = 1

func ifOdd[T any](rank int, its, others T) T {
	if rank == odd {
		return its
	}
	return others
}

// disagree has the odd rank make another call than the rest. The roots are such that each side
// needs the other, since ranks that only send cannot find out.
func (m member) disagree(its, others collective, count int) {
	c, root := ifOdd(m.me, its, others), 0
	if c.has(fromRoot) != (m.me == odd) {
		root = odd
	}
	err := m.try(c, trial{root: root, count: count})
	m.rejected(its.name+" against "+others.name, err, proc.ErrOp, c.has(needsAll))
	m.givesBothSides(err, func(rank int) string { return ifOdd(rank, its, others).kind })
}

func TestDifferentCollectivesGiveAnErrorWithBothSides(t *testing.T) {
	t.Parallel() // it mostly sleeps
	sizes, all := []int{3}, kinds()
	if testjob.Long() {
		sizes, all = []int{3, 4, 7}, collectives
	}
	eachPath(t, sizes, func(m member) {
		for i, its := range all {
			for j, others := range all {
				if its.kind != others.kind && (testjob.Long() && m.size == 3 || paths[(i+j)%len(paths)] == m.Config.Path) {
					m.disagree(its, others, []int{few, many}[(i+j/3)%2])
				}
			}
		}
		m.matchReference(few)
	})
}

func TestDifferentRootsGiveAnErrorWithBothSides(t *testing.T) {
	t.Parallel() // it mostly sleeps
	eachPath(t, []int{3, 4}, func(m member) {
		for i, c := range m.sample(rooted) {
			name := c.kind
			if stem, ok := strings.CutSuffix(name, "vInto"); ok {
				name += " or " + stem + "Layout"
			}
			for its := range m.size {
				for others := range m.size {
					if its == others || m.size > 3 && (i+its+others)%3 != 0 && !testjob.Long() {
						continue
					}
					err := m.try(c, trial{root: ifOdd(m.me, its, others), count: []int{few, many}[(i+its)%2]})
					// Where each side only sends to the other, nobody need wait, and so nobody need notice.
					if unneeded := c.has(fromRoot) && its == odd || !c.has(fromRoot) && others == odd; !unneeded || m.anywhere(err != nil) {
						m.rejected(fmt.Sprint(c.name, " from roots ", its, " and ", others), err, proc.ErrRank, false)
					}
					m.givesBothSides(err, func(rank int) string {
						return fmt.Sprint(name, " (root ", ifOdd(rank, its, others))
					})
				}
			}
			m.Must(m.try(c, trial{count: many}))
		}
	})
}

// Each mistake has a communicator to itself, as with default settings it takes a second to show.
func TestMistakesThatNoMessageShowsAreFoundByAsking(t *testing.T) {
	t.Parallel() // it mostly sleeps
	mistakes := []func(m member){
		func(m member) { m.disagree(named("Bcast"), named("Scatter"), few) },
		func(m member) { // each waits for the next
			err := m.try(named("Ibcast"), trial{root: (m.me + 1) % m.size, count: few})
			m.rejected("a circle of roots", err, proc.ErrRank, true)
			m.givesBothSides(err, func(rank int) string { return fmt.Sprint("Bcast (root ", (rank+1)%m.size) })
		},
		func(m member) { m.comeLate("finished", false) },
		func(m member) { m.comeLate("freed", true) },
	}
	for _, c := range testjob.Configs() {
		t.Run(c.String(), func(t *testing.T) {
			t.Parallel()
			c.Run(t, 3, inWorld(func(m member) {
				var comms []member
				for range mistakes {
					comms = append(comms, m.dup().warm())
				}
				m.Together(len(mistakes), func(i int) { mistakes[i](comms[i]) })
				m.Must(coll.Barrier(m.Ctx, m.comm))
			}))
		})
	}
}

// comeLate has rank 2 wait for rank 1, which has finished another call in which it sent nothing.
func (m member) comeLate(event string, free bool) {
	if m.me == 2 {
		m.Await(event, 0)
		m.Await(event, 1)
		err := m.try(named("Scatter"), trial{root: 1, count: few})
		m.Fails(err, proc.ErrOp)
		m.givesBothSides(err, func(rank int) string { return []string{"Bcast", "Bcast", "Scatter"}[rank] })
	} else {
		m.Must(m.try(named("Bcast"), trial{count: few}))
		if free {
			m.Must(m.comm.Free())
		}
		m.Signal(event, m.me)
	}
	if !free {
		m.Must(m.try(named("Allreduce"), trial{count: few}))
	}
}

func TestErrorGivesTheLengthTypeAndOperatorOfBothSides(t *testing.T) {
	t.Parallel() // it mostly sleeps
	eachPath(t, []int{3, 6}, func(m member) {
		allreduce := func(buf []int64, op proc.Op) error { return coll.Allreduce(m.Ctx, m.comm, buf, buf, op) }
		for _, c := range []struct {
			want error
			text string
			call func() error
		}{
			{proc.ErrCount, "Allreduce (3 × int64 = 24 bytes, Sum)", func() error { return allreduce(make([]int64, 3), proc.Sum) }},
			{proc.ErrOp, "Allreduce (1 × int64 = 8 bytes, Max)", func() error { return allreduce([]int64{0}, proc.Max) }},
			{proc.ErrOp, "Allreduce (1 × int64 = 8 bytes, an operator from NewOp)", func() error {
				return allreduce([]int64{0}, proc.NewOp(true, func(_, _ []int64) {}))
			}},
			{proc.ErrType, "Allreduce (1 × float64 = 8 bytes, Sum)", func() error { return allreduceOne[float64](m, proc.Sum) }},
			{proc.ErrOp, "Reduce (root 1, 2 × int32 = 8 bytes, Min)", func() error {
				return coll.Reduce(m.Ctx, m.comm, odd, make([]int32, 2), make([]int32, 2), proc.Min)
			}},
		} {
			err := ifOdd(m.me, c.call, func() error { return allreduceOne[int64](m, proc.Sum) })()
			m.rejected(c.text, err, c.want, true)
			m.givesBothSides(err, func(rank int) string { return ifOdd(rank, c.text, "Allreduce (1 × int64 = 8 bytes, Sum)") })
		}
	})
}

func TestValueThatCannotTravelIsAnError(t *testing.T) {
	eachPath(t, []int{3}, func(m member) {
		_, err := coll.AllgatherValues(m.Ctx, m.comm, ifOdd[any](m.me, func() {}, 1))
		m.rejected("a function", err, proc.ErrType, true)

		text := "text"
		m.rejected("a nil pointer", coll.BcastValue(m.Ctx, m.comm, odd, ifOdd(m.me, nil, &text)), proc.ErrType, true)
		if m.me == odd {
			m.Fails(coll.BcastValue(m.Ctx, m.comm, 0, new(record)), proc.ErrType)
		} else {
			m.Must(coll.BcastValue(m.Ctx, m.comm, 0, &text))
		}
		m.Must(coll.Barrier(m.Ctx, m.comm))
	})
}

func TestOperatorThatPanicsOnOneRankFailsOnlyThatCall(t *testing.T) {
	eachPath(t, []int{2, 5}, func(m member) {
		for i, c := range having(reducing) {
			panics := 0
			for culprit := range m.size {
				if m.panicOn(culprit, c, trial{root: i % m.size, count: []int{3, many}[(i+culprit)%2], seed: 2}) {
					panics++
				}
			}
			// Between two ranks, an exclusive scan has nothing to combine.
			if panics == 0 && (c.kind != "Exscan" || m.size > 2) {
				m.Fatalf("%s has called its operator on no rank", c.name)
			}
			m.Must(m.try(c, trial{count: many, operator: compose}))
		}
	})
}

// panicOn reports whether the culprit has had to combine anything.
func (m member) panicOn(culprit int, c collective, a trial) bool {
	const value = "the operator's own panic"
	var panicked atomic.Bool
	a.operator = sum
	a.operator.op = proc.NewOp(true, func(left, right []uint64) {
		if m.me == culprit {
			panicked.Store(true)
			panic(value)
		}
		for i := range right {
			right[i] += left[i]
		}
	})
	var err error
	var recovered any
	func() {
		defer func() { recovered = recover() }()
		err = m.try(c, a)
	}()
	happened := m.anywhere(panicked.Load())
	switch {
	case panicked.Load() && !c.has(nonblocking):
		if recovered != value {
			m.Fatalf("%s gives the panic %v and the error %v", c.name, recovered, err)
		}
	case recovered != nil:
		m.Fatalf("%s panics with %v", c.name, recovered)
	case !happened:
		m.Must(err)
	case !errors.Is(err, proc.ErrOp) || !strings.Contains(err.Error(), "panicked") || panicked.Load() && !strings.Contains(err.Error(), value):
		m.Fatalf("after a panic on rank %d, %s gives the error %v", culprit, c.name, err)
	}
	return happened
}

func TestFailureReachesManyRanksOverFewNewLinks(t *testing.T) {
	const n = 32
	testjob.Config{Path: testjob.TCP}.Run(t, n, inWorld(func(m member) {
		links := func(event string) (count int) {
			m.Meet(event)
			for _, peer := range m.Job.Stats().Peers {
				if peer.Address != "" {
					count++
				}
			}
			m.Meet(event, "and counted")
			return count
		}
		m.Must(m.try(named("Bcast"), trial{count: few}))
		before := links("linked")
		root := 0
		if m.me == 0 {
			root = n
		}
		m.Fails(m.try(named("Bcast"), trial{root: root, count: few}), proc.ErrRank)
		// A rank has an end of the link that it opens, and of the one that its neighbour does.
		added := links("failed") - before
		if before == 0 || added > 2 {
			m.Fatalf("the failure adds %d links to this rank's %d", added, before)
		}
		m.Must(m.try(named("Bcast"), trial{count: few}))
	}))
}
