package engine

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/transport"
)

// A link that carries nothing does not show which end is at fault. So from the link's first
// report, the rank holds a trial. In each round it probes a few witnesses, and the suspect by
// way of them (probe.go). Once the peer time-out has passed, it decides:
//
//   - If the suspect has answered, both are otherwise healthy. The one that is in more such
//     disputes resigns, or else the higher rank.
//   - If it has not and another host has, the suspect is at fault, and all are told that it died.
//   - If the links to all other ranks of other hosts have timed out too, the fault may be this
//     host's. It secedes: its ranks give up those links, and accuse nobody.
//
// A suspect that refuses dials has most likely ended, and is judged without that wait.
// suspicion.pml models the verdicts.
type suspicions struct {
	trials  map[*Peer]*trial
	answers uint    // to probes, from other hosts
	won     int     // disputes
	mended  []*Peer // disputes whose links seem well again, and have yet to carry a probe
}

type trial struct {
	transport.Trouble
	rounds        int
	overdueAt     clock.Time
	overdueRounds int

	answers   uint // the engine's count at the last round
	witnessed int  // rounds in which that rose

	// Of the suspect's own answers.
	passed, passedAt int // in how many rounds they came, and the last of those
	disputes         int
	lag              time.Duration

	counts [2]int // of this rank's disputes and the suspect's, at the last round
	steady int    // rounds for which they have not changed
}

func (t *trial) answering() bool { return t.passed > 0 && t.rounds-t.passedAt <= evidenceRounds }

// A verdict needs the same evidence in so many rounds, since a fault may just have passed, and
// the link itself be about to resume.
const evidenceRounds = 3

// A dispute lasts so many rounds beyond the time-out, for both ranks to learn of their others.
const disputeRounds = 7

// suspect takes a link's report.
func (e *Engine) suspect(p *Peer, trouble transport.Trouble) {
	switch {
	case !p.present():
		delete(e.trials, p)
		return
	case trouble.Cause == nil:
		e.adjournTrial(p)
		return
	case trouble.Refused && p.reported == left && !p.up:
		p.evict(errs.ErrLeft)
		return
	case e.finished != nil || !e.observed: // the job has no use for a verdict, and no witness
		if trouble.Refused {
			p.evict(trouble.Cause)
		} else if trouble.Overdue {
			p.evict(gaveUp(trouble.Cause))
		}
		return
	case e.trials[p] == nil:
		if e.trials == nil {
			e.trials = map[*Peer]*trial{}
		}
		e.trials[p] = &trial{answers: e.answers}
	}
	t := e.trials[p]
	t.Trouble, t.rounds = trouble, t.rounds+1
	if t.Overdue {
		t.overdueAt, t.overdueRounds = cmp.Or(t.overdueAt, clock.Now()), t.overdueRounds+1
	}
	witnessed := e.answers != t.answers
	if witnessed {
		t.answers, t.witnessed = e.answers, t.witnessed+1
	}
	if e.judge(p, t, witnessed) {
		return
	}
	for _, w := range e.witnesses(p) {
		w.probe(e.Rank(), p.Rank)
	}
	if !witnessed && t.rounds > 1 && (t.Refused || errors.Is(t.Cause, transport.ErrSilent)) {
		e.probeAll()
	}
}

// judge reports whether it has reached a verdict. Witnessed says that another host has just answered.
func (e *Engine) judge(p *Peer, t *trial, witnessed bool) bool {
	t.steady++
	if counts := [2]int{e.disputes(), max(t.disputes, 1)}; counts != t.counts {
		t.counts, t.steady = counts, 0
	}
	overdue := t.Overdue && clock.Now().Sub(t.overdueAt) >= t.lag
	switch {
	case overdue && t.answering() && t.passed >= evidenceRounds && t.overdueRounds > disputeRounds && t.steady >= evidenceRounds:
		e.settleDispute(p, t)
	case !overdue && !t.Refused || t.answering():
		return false
	case witnessed && t.witnessed >= evidenceRounds:
		p.evict(t.Cause)
	case !e.anyPeer(func(q *Peer) bool { t := e.trials[q]; return q.remote && (t == nil || !t.Overdue && !t.Refused) }):
		e.secede()
	default:
		return false
	}
	return true
}

// adjournTrial follows a link's report that it is well. One that loses long packets can seem so
// for a moment, and at one end only, so a dispute still counts until a probe has passed.
func (e *Engine) adjournTrial(p *Peer) {
	if t := e.trials[p]; t != nil && t.answering() && !slices.Contains(e.mended, p) {
		e.mended = append(e.mended, p)
		p.probe(e.Rank(), p.Rank)
	}
	delete(e.trials, p)
}

// endDispute reports whether a mended link was still in one.
func (e *Engine) endDispute(p *Peer) bool {
	before := len(e.mended)
	e.mended = slices.DeleteFunc(e.mended, func(q *Peer) bool { return q == p })
	return len(e.mended) < before
}

// endTrial follows the loss of a rank.
func (e *Engine) endTrial(p *Peer) {
	t, mended := e.trials[p], e.endDispute(p)
	if mended || t != nil && t.answering() && t.Overdue {
		e.won++
	}
	delete(e.trials, p)
}

// disputes counts the ranks that this one cannot or could not reach, and others can.
func (e *Engine) disputes() int {
	count := e.won + len(e.mended)
	for p, t := range e.trials {
		if t.answering() && !slices.Contains(e.mended, p) {
			count++
		}
	}
	return count
}

func (e *Engine) settleDispute(p *Peer, t *trial) {
	if cmp.Or(cmp.Compare(t.counts[0], t.counts[1]), cmp.Compare(e.Rank(), p.Rank)) > 0 {
		e.resign(fmt.Sprintf("it cannot reach rank %d, which others can", p.Rank))
		return
	}
	p.evict(t.Cause)
}

// anyPeer reports whether a rank that is present fits.
func (e *Engine) anyPeer(fits func(*Peer) bool) bool { return e.findPeer(0, +1, fits) != nil }

// findPeer returns the first rank that is present and fits, going round in a direction, or nil.
func (e *Engine) findPeer(start, step int, fits func(*Peer) bool) *Peer {
	for i := range e.peers {
		if p := &e.peers[(start+i*step+len(e.peers))%len(e.peers)]; p.present() && fits(p) {
			return p
		}
	}
	return nil
}

// witnesses returns those of one round: the rank that observes the suspect, a neighbour, a rank
// of another host that is linked to this one, and another that need not be.
func (e *Engine) witnesses(suspect *Peer) (chosen []*Peer) {
	choose := func(start, step int, fits func(*Peer) bool) {
		if w := e.findPeer(start, step, func(p *Peer) bool { return e.trials[p] == nil && !slices.Contains(chosen, p) && fits(p) }); w != nil {
			chosen = append(chosen, w)
		}
	}
	choose(suspect.Rank, -1, func(*Peer) bool { return true })
	choose(rand.N(len(e.peers)), +1, func(p *Peer) bool { return p.Neighbour })
	choose(rand.N(len(e.peers)), +1, func(p *Peer) bool { return p.remote && p.up })
	choose(rand.N(len(e.peers)), +1, func(p *Peer) bool { return p.remote })
	return chosen
}

// gaveUp marks the cause with which a link ends through no proven fault of the peer's.
func gaveUp(cause error) error {
	return errs.Describe(errors.Join(cause, transport.ErrGaveUp), cause.Error())
}

// giveUpRemotes ends the links to other hosts.
func (e *Engine) giveUpRemotes(cause func(*Peer) error) {
	for rank := range e.peers {
		if p := &e.peers[rank]; p.remote && p.present() {
			p.evict(gaveUp(cause(p)))
		}
	}
}

func (e *Engine) tellNeighbours(h *Header, body []byte) {
	for rank := range e.peers {
		if p := &e.peers[rank]; p.Neighbour {
			p.Post(h, body, transport.Urgent)
		}
	}
}

// resign has all other ranks take this one for dead.
func (e *Engine) resign(why string) {
	e.cfg.Logger.Warn("this rank gives up its place in the job", "cause", why)
	cause := errs.Describe(transport.ErrEvicted, "this rank has given up its place in the job: "+why)
	e.giveUpRemotes(func(*Peer) error { return cause })
	e.tellNeighbours(&Header{Kind: kindDepartures}, binary.LittleEndian.AppendUint32(nil, uint32(e.Rank())<<1|1))
}

// secede follows the time-out of every link to another host. A rank that is left alone by the
// silence of several concludes that it is the one cut off.
func (e *Engine) secede() {
	cutOff := len(e.trials) > 1 && !e.anyPeer(func(p *Peer) bool { return p.Neighbour || e.trials[p].Refused })
	e.giveUpRemotes(func(p *Peer) error {
		cause := e.trials[p].Cause
		if cutOff {
			return errs.Describe(errors.Join(cause, transport.ErrEvicted), cause.Error()+", as was every other rank, so this one is cut off")
		}
		return cause
	})
	e.tellNeighbours(&Header{Kind: kindDepartures, Code: codeSecede}, nil)
}

// onSecede follows a neighbour, unless this rank has a link to another host that may be good.
// An answer on one then shows that the neighbour is at fault.
func (e *Engine) onSecede(from *Peer) {
	if e.anyPeer(func(p *Peer) bool { return p.remote && p.up && e.trials[p] == nil }) {
		from.seceded = true
		e.probeAll()
		return
	}
	cause := fmt.Errorf("rank %d found that no rank of another host answers", from.Rank)
	e.giveUpRemotes(func(*Peer) error { return cause })
}

func (e *Engine) evictSeceded() {
	for rank := range e.peers {
		if p := &e.peers[rank]; p.seceded && p.present() {
			p.evict(errors.New("it can reach no other host, as this rank can"))
		}
	}
}
