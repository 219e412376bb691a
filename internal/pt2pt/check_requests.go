package pt2pt

import (
	"cmp"
	"errors"
	"hash/maphash"
	"maps"
	"runtime/debug"
	"slices"

	"github.com/weft/weft/internal/base/callsite"
	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/elem"
)

// A Loan is a buffer that the program must leave alone for now.
type Loan struct {
	site *callsite.Site
	buf  elem.Buffer
	sum  uint64
}

// A flight is a request whose end the program has yet to learn of. Its buffers are on loan until
// then, even if the operation is over: on another day it would not be.
type flight struct {
	input, result Loan
	brief         bool // the program may learn of its end by other means, so it is watched only until that
	keptBytes     int
}

func (k *checker) newFlight(input, result elem.Buffer) *flight {
	return &flight{input: k.lend(input), result: k.lend(result)}
}

var sumSeed = maphash.MakeSeed()

// sum returns zero for no memory, and for that which is no longer mapped.
func (k *checker) sum(b elem.Buffer) (sum uint64) {
	if len(b.Mem) == 0 {
		return 0
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }()
	if !b.Scattered() {
		return maphash.Bytes(sumSeed, b.Mem)
	}
	const pieceBytes = 32 << 10
	var h maphash.Hash
	h.SetSeed(sumSeed)
	k.scratch = slices.Grow(k.scratch[:0], pieceBytes)
	for at := 0; at < b.Len(); at += pieceBytes {
		piece := k.scratch[:min(b.Len()-at, pieceBytes)]
		b.Pack(piece, at)
		_, _ = h.Write(piece) // documented never to fail
	}
	return h.Sum64()
}

func (k *checker) lend(b elem.Buffer) Loan {
	if b.Type != nil && b.Type.Err != nil { // the call is about to be refused
		b = elem.Buffer{}
	}
	return Loan{k.sites.Here(), b, k.sum(b)}
}

func (k *checker) verify(l *Loan) {
	if sum := k.sum(l.buf); sum != l.sum {
		l.sum = sum
		k.report(mistake{"a buffer changed while in flight", l.site.String()}, "that of "+l.site.Call+at(l.site.String()))
	}
}

func (k *checker) watch(r *Request, f *flight) {
	if earlier := k.flights[r]; earlier != nil { // it is persistent
		k.reportFlight(earlier)
		k.unwatch(r, earlier)
	}
	if len(k.flights) < maxWatched {
		k.flights[r] = f
	}
}

func (k *checker) unwatch(r *Request, f *flight) {
	k.keptBytes -= f.keptBytes
	delete(k.flights, r)
}

// matched precedes the writing of a receive's buffer.
func (k *checker) matched(r *Request) {
	if f := k.flights[r]; f != nil {
		k.verify(&f.result)
	}
}

// completed follows the end of a request's operation.
func (k *checker) completed(r *Request, err error) {
	f := k.flights[r]
	if f == nil {
		return
	}
	if err == nil {
		k.verify(&f.input)
	}
	switch bytes := len(f.input.buf.Mem) + len(f.result.buf.Mem); {
	case f.brief || errors.Is(err, errs.ErrRevoked):
		k.unwatch(r, f)
	case bytes > maxKeptBytes-k.keptBytes:
		*f = flight{input: Loan{site: f.input.site}}
	default:
		f.result.sum, f.keptBytes = k.sum(f.result.buf), bytes
		k.keptBytes += bytes
	}
}

// collected is for a request that the program has been given the result of, or may be at any moment.
func (k *checker) collected(r *Request) {
	if f := k.flights[r]; f != nil && !r.isDone() {
		f.brief = true
	} else if f != nil {
		k.verify(&f.input)
		k.verify(&f.result)
		k.unwatch(r, f)
	}
}

// observeResult is collected for a caller that lacks the lock.
func (ep *Endpoint) observeResult(r *Request) {
	if ep != nil && ep.checker != nil {
		ep.Engine.Lock()
		ep.checker.collected(r)
		ep.Engine.Unlock()
	}
}

func (k *checker) reportFlight(f *flight) {
	k.report(mistake{"a request was never waited for", f.input.site.String()}, "that of "+f.input.site.Call+at(f.input.site.String()))
}

func (k *checker) reportFlights() {
	for _, r := range slices.SortedFunc(maps.Keys(k.flights), func(a, b *Request) int {
		x, y := k.flights[a].input.site, k.flights[b].input.site
		return cmp.Or(cmp.Compare(x.File, y.File), x.Line-y.Line)
	}) {
		o := r.state.op
		awaited := !r.isDone() && (k.ep.anyDone.Awaited() || o != nil && o.extension != nil && o.finished.Awaited())
		if f := k.flights[r]; !f.brief && !awaited {
			k.reportFlight(f)
		}
	}
}

// Loans are the buffers of one-sided operations that have yet to be flushed, by their targets. The
// zero Loans has none. The lock guards them.
type Loans struct {
	byTarget map[int][]Loan
	count    int
}

// Lend adds one, if the rank is checked.
func (l *Loans) Lend(ep *Endpoint, target int, b elem.Buffer) {
	if ep.checker == nil || l.count == maxWatched || len(b.Mem) == 0 {
		return
	}
	if l.byTarget == nil {
		l.byTarget = map[int][]Loan{}
	}
	l.byTarget[target] = append(l.byTarget[target], ep.checker.lend(b))
	l.count++
}

// Return ends those of a target, or with AnySource all, as the program begins to wait for them.
func (l *Loans) Return(ep *Endpoint, target int) {
	if l.count > 0 {
		l.verify(ep.checker, target)
	}
}

func (l *Loans) verify(k *checker, target int) {
	targets := []int{target}
	if target == AnySource {
		targets = slices.Collect(maps.Keys(l.byTarget))
	}
	for _, t := range targets {
		for i := range l.byTarget[t] {
			k.verify(&l.byTarget[t][i])
		}
		l.count -= len(l.byTarget[t])
		delete(l.byTarget, t)
	}
}

// LendUntilDone watches the buffer of another layer's pending request, if the rank is checked.
// The lock is held.
func (r *Request) LendUntilDone(b elem.Buffer) {
	if k := r.state.ep.checker; k != nil {
		r.pendingOp().observation()
		k.watch(r, &flight{input: k.lend(b), brief: true})
	}
}
