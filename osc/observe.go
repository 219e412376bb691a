package osc

import (
	"github.com/weft/weft/internal/profile"
	"github.com/weft/weft/internal/pt2pt"
)

// These tell a profile and the checking mode of a window's calls. No guard opens while either
// watches, so every call comes by. The lock is held.

const allTargets = pt2pt.AnySource

func (w *window) beginCall() *profile.Span {
	return w.endpoint.Profile.Begin(profile.Other, profile.Whole)
}

// beginFlush is for one after which the buffers of the operations on a target are free.
func (w *window) beginFlush(target int) *profile.Span {
	if w.broken == nil { // or else they are free already
		w.loans.Return(w.endpoint, target)
	}
	return w.beginCall()
}

// endAccess is for an operation, which counts unless it has been refused.
func (w *window) endAccess(span *profile.Span, rank, sent, fetched int, err error) {
	if err == nil && rank != pt2pt.Null {
		span.Accessed(w.targets[rank].peer.Rank, profile.Traffic{Sent: int64(sent), Fetched: int64(fetched)})
	}
	span.End()
}

// issueObserved is issue, with what the observers need to know.
func (w *window) issueObserved(o *operation) (travels bool, err error) {
	if !w.endpoint.Observed() {
		return w.issue(o)
	}
	span := w.beginCall()
	read := o.verb == put || o.verb == accumulate
	if read && o.request != nil {
		o.request.LendUntilDone(o.data)
	}
	travels, err = w.issue(o)
	if read && o.request == nil && err == nil && o.rank != pt2pt.Null {
		w.loans.Lend(w.endpoint, o.rank, o.data)
	}
	w.endAccess(span, o.rank, o.data.Len(), o.result.Len(), err)
	return travels, err
}
