package pt2pt

import (
	"context"
	"errors"
	"reflect"
	"runtime"
	"slices"
)

// WaitAll waits for every request that is not nil, and joins their errors.
func WaitAll(ctx context.Context, reqs []*Request) error {
	if ep := profiled(reqs...); ep != nil {
		defer ep.endWaiting(ep.beginWaiting())
	}
	// The last tends to finish last, so that one wait serves for all.
	plain := true
	for i := len(reqs) - 1; i >= 0; i-- {
		if reqs[i] == nil {
			continue
		}
		s := reqs[i].load()
		if s.phase == pending && reqs[i].await(ctx) == nil {
			s = reqs[i].load()
		}
		if s.phase == pending {
			plain = false
			break
		}
		plain = plain && s.phase == finished && s.err == nil && s.ep != nil && s.ep.checker == nil && !s.ep.Engine.InBurst()
	}
	if plain {
		return nil
	}
	return waitInTurn(ctx, reqs)
}

func waitInTurn(ctx context.Context, reqs []*Request) error {
	var failures []error
	for _, r := range reqs {
		if _, err := r.wait(ctx); err != nil {
			failures = append(failures, err)
			if !r.isDone() {
				break
			}
		}
	}
	return errors.Join(failures...)
}

// TestAll makes what progress it can, and is WaitAll if every request is then done.
func TestAll(reqs []*Request) (bool, error) {
	if ep := profiled(reqs...); ep != nil {
		defer ep.endWaiting(ep.beginWaiting())
	}
	pollFor(reqs)
	if slices.ContainsFunc(reqs, func(r *Request) bool { return !r.isDone() }) {
		return false, nil
	}
	return true, waitInTurn(context.Background(), reqs)
}

// TestAny makes what progress it can, and is WaitAny if that need not wait.
func TestAny(reqs []*Request) (int, Status, bool, error) {
	if ep := profiled(reqs...); ep != nil {
		defer ep.endWaiting(ep.beginWaiting())
	}
	pollFor(reqs)
	return firstDone(reqs)
}

// pollFor polls the jobs of the requests that are pending.
func pollFor(reqs []*Request) {
	var last *Endpoint
	for _, r := range reqs {
		if !r.isDone() && r.endpoint() != last {
			last = r.endpoint()
			last.Engine.Lock()
			last.Engine.Poll()
			if !r.isDone() {
				last.Engine.PolledInVain()
			}
			queued := last.goroutines > 0
			last.Engine.Unlock()
			if queued {
				runtime.Gosched() // a collective's own goroutine may be waiting for this thread
			}
		}
	}
}

// firstDone returns the first request that is done, apart from nil ones, and its result.
// It also reports true if all are nil.
func firstDone(reqs []*Request) (int, Status, bool, error) {
	allNil := true
	for i, r := range reqs {
		if r != nil && r.isDone() {
			status, err := r.result()
			return i, status, true, err
		}
		allNil = allNil && r == nil
	}
	if allNil {
		return Undefined, nullStatus, true, nil
	}
	return Undefined, Status{}, false, nil
}

// WaitAny waits for any request that is not nil, and returns its index.
func WaitAny(ctx context.Context, reqs []*Request) (int, Status, error) {
	if ep := profiled(reqs...); ep != nil {
		defer ep.endWaiting(ep.beginWaiting())
	}
	return waitAny(ctx, reqs)
}

func waitAny(ctx context.Context, reqs []*Request) (int, Status, error) {
	for {
		if i, status, found, err := firstDone(reqs); found {
			return i, status, err
		}
		if err := awaitAny(ctx, reqs); err != nil {
			return Undefined, Status{}, err
		}
	}
}

// WaitSome is WaitAny that returns the index of every request that is done.
func WaitSome(ctx context.Context, reqs []*Request) ([]int, error) {
	if ep := profiled(reqs...); ep != nil {
		defer ep.endWaiting(ep.beginWaiting())
	}
	if i, _, err := waitAny(ctx, reqs); i == Undefined {
		return nil, err
	}
	pollFor(reqs) // a wait ends with the first, though others may have come with it
	var indices []int
	var failures []error
	for i, r := range reqs {
		if r != nil && r.isDone() {
			_, err := r.result()
			indices, failures = append(indices, i), append(failures, err)
		}
	}
	return indices, errors.Join(failures...)
}

// awaitAny returns when one of the requests, which are not all nil, may be done.
func awaitAny(ctx context.Context, reqs []*Request) error {
	ep := reqs[slices.IndexFunc(reqs, func(r *Request) bool { return r != nil })].endpoint()
	if slices.ContainsFunc(reqs, func(r *Request) bool { return r != nil && r.endpoint() != ep }) {
		return selectAny(ctx, reqs)
	}
	ep.Engine.Lock()
	defer ep.Engine.Unlock()
	if slices.ContainsFunc(reqs, func(r *Request) bool { return r != nil && r.isDone() }) {
		return nil
	}
	return ep.Engine.Wait(ctx, &ep.anyDone)
}

// selectAny is awaitAny for requests of several jobs, which no one engine serves.
func selectAny(ctx context.Context, reqs []*Request) error {
	cases := []reflect.SelectCase{{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(ctx.Done())}}
	for _, r := range reqs {
		if r != nil {
			cases = append(cases, reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(r.Done())})
		}
	}
	if chosen, _, _ := reflect.Select(cases); chosen == 0 {
		return ctx.Err()
	}
	return nil
}
