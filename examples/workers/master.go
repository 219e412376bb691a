package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/weft/weft/proc"
)

// master tracks where each unfinished task is: in todo, or held by one worker.
// So every task counts exactly once, whoever dies and whenever.
//
// It has a receive for each busy worker, and not one from proc.AnySource, so
// that every task handed out ends in either a count or an error of its own. It
// uses no collective, since a collective needs every rank alive.
type master struct {
	world *proc.Comm
	out   io.Writer
	todo  []task
	idle  []int // ranks
	total int64

	// These are indexed by rank.
	held    []task
	counts  []int64
	replies []*proc.Request // nil unless the worker is busy
}

// lead has the workers do the tasks, and returns the sum of their counts. It
// tells out of each worker that it loses.
func lead(ctx context.Context, world *proc.Comm, tasks []task, out io.Writer) (int64, error) {
	n := world.Size()
	m := master{
		world: world, out: out, todo: tasks,
		held: make([]task, n), counts: make([]int64, n), replies: make([]*proc.Request, n),
	}
	for worker := 1; worker < n; worker++ {
		m.idle = append(m.idle, worker)
	}
	// An idle worker is not stopped until the end: it may yet inherit a task.
	for len(m.todo) > 0 || m.busy() {
		var err error
		switch {
		case len(m.todo) > 0 && len(m.idle) > 0:
			err = m.handOut(ctx)
		case m.busy():
			err = m.collect(ctx)
		default:
			err = fmt.Errorf("every worker is gone, with %d tasks undone", len(m.todo))
		}
		if err != nil {
			return 0, err
		}
	}
	return m.total, m.stopWorkers(ctx)
}

func (m *master) busy() bool {
	return slices.ContainsFunc(m.replies, func(r *proc.Request) bool { return r != nil })
}

// handOut gives the next task to the next idle worker.
func (m *master) handOut(ctx context.Context) error {
	worker := m.idle[0]
	m.held[worker] = m.todo[0]
	m.idle, m.todo = m.idle[1:], m.todo[1:]
	if err := proc.Send(ctx, m.world, worker, tagTask, []task{m.held[worker]}); err != nil {
		return m.takeBack(worker, err)
	}
	m.replies[worker] = proc.Irecv(m.world, worker, tagCount, m.counts[worker:worker+1])
	return nil
}

// collect waits until a busy worker answers or dies.
func (m *master) collect(ctx context.Context) error {
	worker, _, err := proc.WaitAny(ctx, m.replies...)
	if worker == proc.Undefined {
		return err // the context has ended
	}
	m.replies[worker] = nil
	if err != nil {
		return m.takeBack(worker, err)
	}
	m.total += m.counts[worker]
	m.idle = append(m.idle, worker)
	return nil
}

// takeBack puts a worker's task back in the queue if err says that the worker
// is gone. It returns any other error.
func (m *master) takeBack(worker int, err error) error {
	if !gone(err) {
		return err
	}
	t := m.held[worker]
	m.todo = append(m.todo, t)
	fmt.Fprintf(m.out, "lost worker %d, and took back the numbers from %d to %d\n", worker, t.First, t.End-1)
	return nil
}

// stopWorkers ends those that remain. One that dies this late costs nothing.
func (m *master) stopWorkers(ctx context.Context) error {
	for _, worker := range m.idle {
		if err := proc.Send[task](ctx, m.world, worker, tagStop, nil); err != nil && !gone(err) {
			return err
		}
	}
	return nil
}

// gone reports whether a call failed because its peer died or left.
func gone(err error) bool {
	var peer *proc.PeerError
	return errors.As(err, &peer)
}
