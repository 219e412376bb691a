package coll_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// rejected checks the outcome of a call that some rank got wrong. This rank may
// have succeeded unless it is bound to fail, but not every rank, and the next
// collective must work.
func (m member) rejected(what string, err, want error, bound bool) {
	if (err != nil || bound) && !errors.Is(err, want) {
		m.Fatalf("%s: got error %q, want %q", what, fmt.Sprint(err), want)
	}
	if !m.anywhere(err != nil) {
		m.Fatalf("%s: no rank got an error", what)
	}
}

// oddOneOut has one rank call c with other arguments than the rest. If they are
// invalid by themselves, that rank is bound to fail.
func (m member) oddOneOut(c collective, odd int, usual, other trial, want error, invalid bool) {
	a := usual
	if m.me == odd {
		a = other
	}
	what := fmt.Sprintf("%s with %v, but on rank %d with %v", c.name, usual, odd, other)
	m.rejected(what, m.try(c, a), want, c.has(needsAll) || invalid && m.me == odd)
}

func TestLengthsThatDisagreeBetweenRanksGiveErrCount(t *testing.T) {
	// The pairs lie below the threshold, above it, across it and against zero.
	pairs := [][2]int{{1, 2}, {many, many + 1}, {few, many}, {many, few}, {0, few}, {few, 0}, {0, many}, {many, 0}}
	eachPath(t, []int{2, 4, 7}, func(m member) {
		turn := slices.Index(paths, m.Config.Path)
		for _, c := range m.sample(even) {
			for i, pair := range pairs {
				for odd := range m.size {
					if m.size > 2 && odd != (i+turn)%m.size && !testjob.Long() {
						continue
					}
					usual := trial{root: i / 2 % m.size, count: pair[0], operator: []operator{sum, compose}[(i/2+odd)%2], seed: odd}
					other := usual
					other.count = pair[1]
					m.oddOneOut(c, odd, usual, other, proc.ErrCount, false)
				}
			}
			m.Must(m.try(c, trial{count: many}))
		}
	})
}

// Each half agrees within itself, and on mixed hosts each is one host.
func TestHalvesThatChooseDifferentAlgorithmsGiveErrCount(t *testing.T) {
	eachPath(t, []int{4, 6}, func(m member) {
		for _, c := range m.sample(even) {
			for flip := range 2 {
				for _, half := range []int{2 * m.me / m.size, m.me % 2} {
					a := trial{root: 1, count: []int{few, many}[half^flip]}
					m.rejected(c.name, m.try(c, a), proc.ErrCount, c.has(needsAll))
				}
			}
		}
	})
}

func TestLengthsThatDisagreeWithinACallGiveErrCount(t *testing.T) {
	eachPath(t, []int{1, 2, 5}, func(m member) {
		ctx, c, n := m.Ctx, m.comm, m.size
		buf := func(length int) []int32 { return make([]int32, length) }
		// The part that is off is that of the next rank.
		parts := func(extra int) [][]int32 {
			all := slices.Collect(slices.Chunk(buf(2*n), 2))
			all[(m.me+1)%n] = buf(2 + extra)
			return all
		}
		// With extra at zero each call is valid.
		calls := []struct {
			name string
			do   func(root, extra int) error
		}{
			{"Reduce", func(root, extra int) error { return coll.Reduce(ctx, c, root, buf(2), buf(2+extra), proc.Sum) }},
			{"Allreduce", func(_, extra int) error { return coll.Allreduce(ctx, c, buf(2), buf(2+extra), proc.Sum) }},
			{"Iallreduce", func(_, extra int) error { return waitFor(ctx, coll.Iallreduce(c, buf(2), buf(2+extra), proc.Sum)) }},
			{"Scan", func(_, extra int) error { return coll.Scan(ctx, c, buf(2), buf(2+extra), proc.Sum) }},
			{"Exscan", func(_, extra int) error { return coll.Exscan(ctx, c, buf(2), buf(2+extra), proc.Sum) }},
			{"ReduceScatter", func(_, extra int) error { return coll.ReduceScatter(ctx, c, buf(2*n), buf(2+extra), proc.Sum) }},
			{"Gather", func(root, extra int) error { return coll.Gather(ctx, c, root, buf(2), buf(2*n+extra)) }},
			{"Scatter", func(root, extra int) error { return coll.Scatter(ctx, c, root, buf(2*n+extra), buf(2)) }},
			{"Allgather", func(_, extra int) error { return coll.Allgather(ctx, c, buf(2), buf(2*n+extra)) }},
			{"Alltoall", func(_, extra int) error { return coll.Alltoall(ctx, c, buf(2*n), buf(2*n+extra)) }},
			{"GathervInto", func(root, extra int) error { return coll.GathervInto(ctx, c, root, buf(2), parts(extra)) }},
			{"ScattervInto", func(root, extra int) error { return coll.ScattervInto(ctx, c, root, parts(extra), buf(2)) }},
			{"AllgathervInto", func(_, extra int) error { return coll.AllgathervInto(ctx, c, buf(2), parts(extra)) }},
			{"AlltoallvInto", func(_, extra int) error { return coll.AlltoallvInto(ctx, c, parts(0), parts(extra)) }},
			{"GathervInto, the parts", func(root, extra int) error { return coll.GathervInto(ctx, c, root, buf(0), make([][]int32, n+extra)) }},
			{"ScattervInto, the parts", func(root, extra int) error { return coll.ScattervInto(ctx, c, root, make([][]int32, n+extra), nil) }},
			{"AllgathervInto, the parts", func(_, extra int) error { return coll.AllgathervInto(ctx, c, nil, make([][]int32, n+extra)) }},
			{"AlltoallLayout, the layouts", func(_, extra int) error {
				return coll.AlltoallLayout(ctx, c, buf(0), make([]*proc.Layout, n+extra), nil, make([]*proc.Layout, n))
			}},
			{"BcastLayout beyond its slice", func(root, extra int) error {
				l, err := proc.Strided(2, 1, 2+extra*extra)
				m.Must(err)
				return coll.BcastLayout(ctx, c, root, buf(3), l)
			}},
			{"ScatterValues", func(root, extra int) error {
				_, err := coll.ScatterValues(ctx, c, root, make([]string, n+extra))
				return err
			}},
			{"Scatterv", func(root, extra int) error {
				_, err := coll.Scatterv(ctx, c, root, make([][]int32, n+extra))
				return err
			}},
			{"Alltoallv", func(_, extra int) error {
				_, err := coll.Alltoallv(ctx, c, make([][]int32, n+extra))
				return err
			}},
		}
		for _, call := range calls {
			for odd, extra := range []int{-1, 1} {
				odd *= n - 1
				if m.me != odd {
					extra = 0
				}
				// A root need not wait to hear that a part which it has sent does not fit.
				m.rejected(call.name, call.do(odd, extra), proc.ErrCount, m.me == odd && call.name != "ScattervInto")
				m.Must(call.do(odd, 0))
			}
		}
	})
}

func TestArrayThatRanksCannotShareEvenlyGivesErrCount(t *testing.T) {
	eachPath(t, []int{3}, func(m member) {
		all := make([]int32, 2*m.size+1)
		m.Fails(coll.Alltoall(m.Ctx, m.comm, all, make([]int32, len(all))), proc.ErrCount)
		m.Fails(coll.Allgather(m.Ctx, m.comm, all, all), proc.ErrCount)
		m.rejected("Gather", coll.Gather(m.Ctx, m.comm, 0, all, all), proc.ErrCount, m.me == 0)
		m.rejected("Scatter", coll.Scatter(m.Ctx, m.comm, 0, all, all), proc.ErrCount, true)
	})
}

func TestInvalidRootGivesErrRank(t *testing.T) {
	eachPath(t, []int{1, 2, 5}, func(m member) {
		for _, c := range m.sample(rooted) {
			for _, root := range []int{-1, m.size, 256, proc.Null, proc.AnySource} {
				m.Fails(m.try(c, trial{root: root, count: few}), proc.ErrRank)
			}
			for odd := range m.size {
				for _, count := range []int{few, many} {
					m.oddOneOut(c, odd, trial{root: m.size / 2, count: count}, trial{root: m.size, count: count}, proc.ErrRank, true)
				}
			}
			m.Must(m.try(c, trial{count: many}))
		}
	})
}

func TestUnsuitableOperatorGivesErrOp(t *testing.T) {
	wrong := []operator{
		{"Replace", proc.Replace, sum.apply},
		{"NoOp", proc.NoOp, sum.apply},
		{"MinLoc", proc.MinLoc, sum.apply},
		{"nil", nil, sum.apply},
		{"of another type", proc.NewOp(true, func(_, _ []int64) {}), sum.apply},
		{"with no function", proc.NewOp[uint64](true, nil), sum.apply},
	}
	eachPath(t, []int{1, 2, 5}, func(m member) {
		for _, c := range m.sample(reducing) {
			for i, op := range wrong {
				count := []int{few, many, 0}[i%3]
				m.Fails(m.try(c, trial{count: count, operator: op}), proc.ErrOp)
				m.oddOneOut(c, i%m.size, trial{count: count}, trial{count: count, operator: op}, proc.ErrOp, true)
			}
			m.Must(m.try(c, trial{count: many}))
		}
		m.Fails(allreduceOne[float64](m, proc.Xor), proc.ErrOp)
		m.Fails(allreduceOne[bool](m, proc.Sum), proc.ErrOp)
		m.Fails(allreduceOne[complex128](m, proc.Max), proc.ErrOp)
		m.Fails(allreduceOne[proc.Loc[int32]](m, proc.Min), proc.ErrOp)
	})
}

func allreduceOne[T any](m member, op proc.Op) error {
	return coll.Allreduce(m.Ctx, m.comm, make([]T, 1), make([]T, 1), op)
}

func TestOperatorsThatDisagreeBetweenRanksGiveErrOp(t *testing.T) {
	xor := operator{"Xor", proc.Xor, func(a, b uint64) uint64 { return a ^ b }}
	eachPath(t, []int{2, 5}, func(m member) {
		for _, c := range m.sample(reducing | even) {
			for odd := range m.size {
				for _, op := range []operator{xor, compose} {
					usual := trial{root: 1, count: []int{few, many}[odd%2]}
					other := usual
					other.operator = op
					m.oddOneOut(c, odd, usual, other, proc.ErrOp, false)
				}
			}
		}
	})
}

func TestUnsuitableElementTypeGivesErrType(t *testing.T) {
	eachPath(t, []int{2, 3}, func(m member) {
		ctx, c, words := m.Ctx, m.comm, make([]string, m.size)
		m.Fails(coll.Bcast(ctx, c, 0, words), proc.ErrType)
		m.Fails(waitFor(ctx, coll.Ibcast(c, 0, words)), proc.ErrType)
		m.Fails(coll.Allgather(ctx, c, words, words), proc.ErrType)
		m.Fails(allreduceOne[*int](m, proc.NewOp(true, func(_, _ []*int) {})), proc.ErrType)
		_, err := coll.Allgatherv(ctx, c, words)
		m.Fails(err, proc.ErrType)

		if m.me == 1 {
			err = allreduceOne[float64](m, proc.Sum)
		} else {
			err = allreduceOne[int64](m, proc.Sum)
		}
		m.rejected("float64 against int64", err, proc.ErrType, true)
	})
}

func TestElementsOfSizeZeroAreHarmless(t *testing.T) {
	eachPath(t, []int{3}, func(m member) {
		one, all := make([]struct{}, 1), make([]struct{}, m.size)
		m.Must(coll.Bcast(m.Ctx, m.comm, 1, all))
		m.Must(coll.Gather(m.Ctx, m.comm, 1, one, all))
		m.Must(coll.Alltoall(m.Ctx, m.comm, all, all))
		m.Must(allreduceOne[struct{}](m, proc.NewOp(false, func(_, _ []struct{}) {})))
		_, err := coll.Allgatherv(m.Ctx, m.comm, one)
		m.Must(err)
	})
}

func TestErrorsNameTheOperationAndTheRank(t *testing.T) {
	shrunk(testjob.Shm).Run(t, 3, inWorld(func(m member) {
		d := m.dup()
		m.Must(d.comm.Free())
		for _, c := range collectives {
			err := errors.Unwrap(d.try(c, trial{count: few}))
			if text := fmt.Sprint(err); !strings.Contains(text, strings.TrimSuffix(strings.Fields(c.name)[0], "One")) || !strings.Contains(text, fmt.Sprint("rank ", m.me)) {
				m.Fatalf("%s gives error %q", c.name, text)
			}
		}
	}))
}

func TestNilCommunicatorIsAnError(t *testing.T) {
	for _, c := range collectives {
		// The reference needs a size; only the library sees the communicator.
		err := errors.Unwrap(member{size: 1}.try(c, trial{ctx: t.Context(), count: few}))
		if !strings.Contains(fmt.Sprint(err), "communicator") {
			t.Errorf("%s gives error %q, want one about the communicator", c.name, fmt.Sprint(err))
		}
	}
}
