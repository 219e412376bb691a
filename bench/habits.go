package bench

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// These benchmarks do what Go programs do and C programs do not, so they have no twin.

const (
	stepTime    = time.Microsecond     // of a solver's computing between its messages
	requestTime = 2 * time.Millisecond // between the requests to a lightly loaded server

	// About how long a round trip takes, by which a round of ping-pongs is made to last
	// the whole budget. Starting and ending the goroutines is then a small part of it.
	shmTripTime, tcpTripTime = time.Microsecond, 16 * time.Microsecond
)

// solver exchanges a halo, computes and sums a residual in each round.
func solver(ctx context.Context, t trial) (Result, error) {
	m := t.newRingMember()
	residual, total := []float64{1}, []float64{0}
	return t.measure(ctx, m.workload(func(ctx context.Context) error {
		if err := m.exchangeHalo(ctx); err != nil {
			return err
		}
		compute(stepTime)
		return coll.Allreduce(ctx, t.comm, residual, total, proc.Sum)
	}))
}

// solverWithListener runs solver while another goroutine of each rank waits for a
// message that never comes.
func solverWithListener(ctx context.Context, t trial) (Result, error) {
	const tagUnused = tagLeftward + 1
	listening, stop := context.WithCancel(ctx)
	heard := make(chan error)
	go func() {
		_, err := proc.Recv[byte](listening, t.comm, proc.AnySource, tagUnused, nil)
		heard <- err
	}()
	result, err := solver(ctx, t)
	stop()
	// A rank that has finished may have left already, which also ends the wait.
	if ended := <-heard; !errors.Is(ended, context.Canceled) && !errors.Is(ended, proc.ErrLeft) {
		err = errors.Join(err, ended)
	}
	return result, err
}

// spawningServer is a ping-pong in which each answer comes from a new goroutine.
func spawningServer(ctx context.Context, t trial) (Result, error) {
	c, partner := t.comm, t.partner()
	outbox, inbox := newOutbox(t.size, c.Rank()), newBuffer(t.size)
	if t.leads() {
		return t.measurePair(ctx, 1, inbox, t.pingPongRounds(c, partner, tagData, tagData, outbox, inbox))
	}
	return t.measurePair(ctx, 1, inbox, func(ctx context.Context, rounds int) error {
		ctx, fail := context.WithCancelCause(ctx)
		defer fail(nil)
		var answers sync.WaitGroup
		for i := 0; i < rounds && ctx.Err() == nil; i++ {
			if _, err := proc.Recv(ctx, c, partner, tagData, inbox); err != nil {
				fail(err)
				break
			}
			answers.Go(func() {
				if err := proc.Send(ctx, c, partner, tagData, outbox); err != nil {
					fail(err)
				}
			})
		}
		answers.Wait()
		return context.Cause(ctx)
	})
}

// lightLoad sends a server a request at every tick, and counts as the time of a round
// the processor time that the server's process has used meanwhile.
func lightLoad(ctx context.Context, t trial) (Result, error) {
	c, partner := t.comm, t.partner()
	used := []time.Duration{0}
	if !t.leads() {
		return t.measurePair(ctx, 1, nil, repeat(func(ctx context.Context) (err error) {
			if _, err = proc.Recv[byte](ctx, c, partner, tagData, nil); err != nil {
				return err
			}
			if used[0], err = processorTime(); err != nil {
				return err
			}
			return proc.Send(ctx, c, partner, tagData, used)
		}))
	}
	ticks := time.NewTicker(requestTime)
	defer ticks.Stop()
	ask := repeat(func(ctx context.Context) error {
		<-ticks.C
		_, err := proc.Sendrecv(ctx, c, partner, tagData, used[:0], partner, tagData, used)
		return err
	})
	var timed time.Duration
	w := t.pairWorkload(1, nil, func(ctx context.Context, rounds int) error {
		before := used[0]
		err := ask(ctx, rounds)
		timed = used[0] - before
		return err
	})
	w.timed = &timed
	return t.measure(ctx, w)
}

// pingPongs returns the benchmark in which so many goroutines of each rank have a
// ping-pong each. An operation is a round trip of any of them.
func pingPongs(goroutines int) func(context.Context, trial) (Result, error) {
	return func(ctx context.Context, t trial) (Result, error) {
		var each []workload
		for i := range goroutines {
			outbox, inbox := newOutbox(t.size, t.comm.Rank()), newBuffer(t.size)
			each = append(each, t.pairWorkload(1, inbox, t.pingPongRounds(t.comm, t.partner(), tagData+i, tagData+i, outbox, inbox)))
		}
		trips := t.budget / shmTripTime
		if partner := t.partner(); partner != proc.Null && t.comm.Transport(partner) != "shm" {
			trips = t.budget / tcpTripTime
		}
		return t.measure(ctx, concurrently(each, int(trips)/goroutines+1))
	}
}

// lonePair is a ping-pong between ranks 0 and 1, while the others wait in a barrier.
func lonePair(ctx context.Context, t trial) (result Result, err error) {
	all, color := t.comm, proc.Undefined
	if all.Rank() < 2 {
		color = 0
	}
	// Every link that a program would have is made first.
	if err := coll.Alltoall(ctx, all, make([]byte, all.Size()), make([]byte, all.Size())); err != nil {
		return Result{}, err
	}
	if t.comm, err = all.Split(ctx, color, 0); err != nil {
		return Result{}, err
	}
	if t.comm != nil {
		result, err = pingPong(ctx, t)
		if err = errors.Join(err, t.comm.Free()); err != nil {
			return Result{}, err
		}
	}
	return result, coll.Barrier(ctx, all)
}
