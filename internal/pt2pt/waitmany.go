package pt2pt

import (
	"context"
	"errors"
	"reflect"
)

// WaitAll waits for every request that is not nil, and joins their errors.
func WaitAll(ctx context.Context, reqs []*Request) error {
	var errs []error
	for _, r := range reqs {
		if r != nil && r.isDone() && r.detail == nil && (r.ep == nil || !r.ep.Engine.InBurst()) {
			continue
		}
		if _, err := r.Wait(ctx); err != nil {
			errs = append(errs, err)
			if !r.isDone() {
				break
			}
		}
	}
	return errors.Join(errs...)
}

// WaitAny waits for any request that is not nil, and returns its index.
func WaitAny(ctx context.Context, reqs []*Request) (int, Status, error) {
	for {
		var ep *Endpoint
		manyJobs := false
		for i, r := range reqs {
			switch {
			case r == nil:
			case r.isDone():
				status, err := r.result()
				return i, status, err
			default:
				manyJobs = manyJobs || ep != nil && ep != r.ep
				ep = r.ep
			}
		}
		var err error
		switch {
		case ep == nil:
			return Undefined, nullStatus, nil
		case manyJobs:
			err = selectAny(ctx, reqs)
		default:
			err = awaitAny(ctx, ep, reqs)
		}
		if err != nil {
			return Undefined, Status{}, err
		}
	}
}

// awaitAny returns when one of the requests, all of one endpoint, may be done.
func awaitAny(ctx context.Context, ep *Endpoint, reqs []*Request) error {
	ep.Engine.Lock()
	defer ep.Engine.Unlock()
	for _, r := range reqs {
		if r != nil && r.isDone() {
			return nil
		}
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
