package roster

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weft/weft/internal/bootstrap"
)

const (
	// maxStarts processes in a row may have a rank without making progress.
	maxStarts = 10

	// A generation that could form without some ranks waits this long for one, which may just be
	// dialling again or restarting. It waits longer for several, since they may hold both copies of a shard.
	patienceForOne     = 200 * time.Millisecond
	patienceForSeveral = 2 * time.Second
	// A roster that has not seen its members go waits for them as for a silent peer, or failing that for so long.
	patienceForUnseen = 30 * time.Second
	// A job that may have more ranks than it starts with may have them already, from before this roster.
	patienceForFirst = time.Second
)

// A roster is the rules of membership. It neither waits nor sends, and has no lock of its own.
type roster struct {
	// launched is how many ranks a launcher runs. If there is none, rank 0 runs the roster.
	launched int
	began    time.Time

	seats     map[int]*seat
	current   *Generation
	over      bool // the current one is
	adopted   bool // and was formed by an earlier roster
	original  bool // this roster formed the job's first, and is rank 0's
	committed int
	verdict   verdict

	waiting string // what the next generation waits for
	stuck   bool   // which no passing of time will bring
}

// A seat is what the roster knows of one rank.
type seat struct {
	status            // the latest, of the latest process
	verdict   verdict // on that process
	informed  bool    // a process of this rank knows the verdict on the job
	connected bool
	awaySince time.Time
	ended     bool // the connection of its process in the current generation was closed, and did not fall silent

	gone    bool // the launcher will start no further process
	greeted bool // the launcher's latest process has been heard from

	starts       int    // as in a Place
	lastPlaced   string // the process that those have last counted
	progressedIn int    // the latest generation in which it has made progress
}

func (s *seat) present() bool { return s.connected && s.verdict.Kind == undecided }

func (r *roster) seat(rank int) *seat {
	if r.seats[rank] == nil {
		r.seats[rank] = &seat{status: status{Rank: rank}, awaySince: r.began}
	}
	return r.seats[rank]
}

// present returns those seats, in order of rank.
func (r *roster) present() (seats []*seat) {
	for _, rank := range slices.Sorted(maps.Keys(r.seats)) {
		if s := r.seats[rank]; s.present() {
			seats = append(seats, s)
		}
	}
	return seats
}

func failure(format string, args ...any) verdict {
	return verdict{Kind: failed, Reason: fmt.Sprintf(format, args...)}
}

// admit seats a process that has connected, or returns why not.
func (r *roster) admit(hello status) verdict {
	s, others := r.seat(hello.Rank), r.present()
	stranger := hello.Last != nil && r.current != nil && hello.Last.Job != r.current.Job
	switch same := s.Process == hello.Process; {
	case stranger && r.verdict.Kind != undecided:
		return verdict{Kind: taken, Reason: "another job is ending there"}
	case r.verdict.Kind == finished && !same && s.Program == hello.Program:
		return failure("this process has finished the job already")
	case r.verdict.Kind != undecided:
		return r.verdict
	case stranger && hello.Committed > 0 && r.original:
		r.verdict = failure("this job started afresh while rank %d held the state of an earlier one; start its ranks again to join that", hello.Rank)
		return verdict{Kind: taken, Reason: r.verdict.Reason}
	case stranger:
		return failure("the job has started afresh without this rank")
	case len(others) > 0 && hello.Rank >= others[0].Sizes.Most:
		return failure("there is no rank %d in a job of at most %d, as rank %d has it", hello.Rank, others[0].Sizes.Most, others[0].Rank)
	case s.connected && !same:
		return verdict{Kind: taken, Reason: fmt.Sprintf("another process is rank %d", hello.Rank)}
	case !same:
		s.verdict = verdict{}
	}
	if last := hello.Last; last != nil && (r.current == nil || last.Number > r.current.Number) {
		r.adopt(last)
	}
	s.connected, s.greeted = true, true
	s.ended = s.ended && !r.current.has(hello.Rank, hello.Process)
	r.update(hello)
	return verdict{}
}

// adopt takes over from the roster that formed a generation.
func (r *roster) adopt(g *Generation) {
	r.current, r.over, r.adopted, r.committed = g, true, true, max(r.committed, g.Committed)
	for _, p := range g.Members {
		s := r.seat(p.Rank)
		s.lastPlaced, s.starts = p.Process, p.Starts
	}
}

// update takes a seated process's status.
func (r *roster) update(st status) {
	st.Last = nil
	r.seat(st.Rank).status, r.committed = st, max(r.committed, st.Committed)
	if st.Verdict.Kind == finished || st.Verdict.Kind == failed {
		r.verdict, r.seat(st.Rank).informed = cmp.Or(r.verdict, st.Verdict), true
	}
	if r.current.has(st.Rank, st.Process) && r.current.Number == st.Progressed && r.seat(st.Rank).progressedIn != st.Progressed {
		r.noteProgress()
	}
}

// noteProgress takes one member's for that of all, since it needs them all.
func (r *roster) noteProgress() {
	for _, p := range r.current.Members {
		s := r.seat(p.Rank)
		s.starts, s.progressedIn = 0, r.current.Number
	}
}

// lose notes the end of a seat's connection.
func (r *roster) lose(s *seat, silent bool, now time.Time) {
	s.connected, s.awaySince = false, now
	if r.current.has(s.Rank, s.Process) {
		s.ended = !silent
	}
}

// decide draws the consequences of any change. It reports whether a generation has begun, and
// how soon it should be called again even if nothing changes, or 0.
func (r *roster) decide(now time.Time) (begun bool, again time.Duration) {
	if r.verdict.Kind != undecided {
		return false, 0
	}
	r.dismiss()
	present := r.present()
	r.over = r.over || r.current != nil && r.mustEnd(present)
	r.waiting, r.stuck = "", false
	if r.current != nil && !r.over || len(present) == 0 {
		return false, 0
	}
	if busy := ranksOf(present, r.isBusy); len(busy) > 0 {
		r.waiting = "the function has yet to return on " + bootstrap.NameRanks(busy)
		return false, 0
	}
	staying := len(ranksOf(present, func(s *seat) bool { return !s.Leaving }))
	if staying == 0 {
		return false, r.disband(present, now)
	}
	if again = r.await(present, staying, now); r.waiting != "" || r.verdict.Kind != undecided {
		return false, again
	}
	return r.begin(present), 0
}

// disband lets every rank go, since all that are present ask to. But one that is missing may yet come
// and take over. It returns how much longer that is awaited.
func (r *roster) disband(present []*seat, now time.Time) time.Duration {
	missing, since := r.missing(present[0].Sizes)
	if left := since.Add(patienceForSeveral).Sub(now); len(missing) > 0 && left > 0 {
		r.waiting = "missing " + bootstrap.NameRanks(missing)
		return left
	}
	for _, s := range present {
		s.verdict = verdict{Kind: disbanded}
	}
	return 0
}

func ranksOf(seats []*seat, wanted func(*seat) bool) (ranks []int) {
	for _, s := range seats {
		if wanted(s) {
			ranks = append(ranks, s.Rank)
		}
	}
	return ranks
}

// dismiss lets those go that ask to leave and hold nothing that the job needs.
func (r *roster) dismiss() {
	for _, s := range r.seats {
		if !s.present() || !s.Leaving {
			continue
		}
		member := r.current.has(s.Rank, s.Process)
		if !member || r.current.Members[r.current.index(s.Rank)].Leaving && s.progressedIn == r.current.Number {
			s.verdict = verdict{Kind: dismissed}
		}
	}
}

// mustEnd reports whether the members of the current generation should be told to end it. Once
// they run, they notice a death better than the roster can, whose own connection may just have broken.
func (r *roster) mustEnd(present []*seat) bool {
	for _, p := range r.current.Members {
		s := r.seat(p.Rank)
		inside := s.Seen == r.current.Number
		if s.Process != p.Process || s.gone || s.Leaving != p.Leaving || inside && s.Phase == waiting || !s.connected && (!inside || s.Phase == forming) {
			return true
		}
	}
	return slices.ContainsFunc(present, func(s *seat) bool { return r.current.index(s.Rank) < 0 })
}

func (r *roster) isBusy(s *seat) bool {
	return s.Phase != waiting || r.current.has(s.Rank, s.Process) && s.Seen < r.current.Number
}

// await says in r.waiting what the next generation lacks, if anything, and returns how soon that
// may change by itself.
func (r *roster) await(present []*seat, staying int, now time.Time) time.Duration {
	sizes, handover := present[0].Sizes, staying < len(present)
	missing, since := r.missing(sizes)
	short := !handover && staying < sizes.Least
	var patience time.Duration
	switch gone := ranksOf(slices.Collect(maps.Values(r.seats)), func(s *seat) bool { return s.gone }); {
	case short && r.launched > 0 && r.launched-len(gone) < sizes.Least && len(gone) > 0:
		r.verdict = failure("the job needs %d ranks, and has lost %s for good", sizes.Least, bootstrap.NameRanks(slices.Sorted(slices.Values(gone))))
		return 0
	case len(missing) == 0 && short:
		r.waiting, r.stuck = fmt.Sprintf("the job needs %d ranks, and has %d", sizes.Least, staying), true
		return 0
	case len(missing) == 0 && r.current == nil && r.launched == 0 && sizes.First < sizes.Most:
		patience, since = patienceForFirst, r.began
	case len(missing) == 0:
	case short || r.current == nil:
		r.waiting, r.stuck = "missing "+bootstrap.NameRanks(missing), true
		return 0
	case !r.hasQuorum():
		r.waiting, r.stuck = "missing "+bootstrap.NameRanks(missing)+", which may be going on beyond a split in the network", true
		return 0
	case r.adopted:
		patience = cmp.Or(present[0].Timeout, patienceForUnseen)
	case len(missing) == 1:
		patience = patienceForOne
	default:
		patience = patienceForSeveral
	}
	left := since.Add(patience).Sub(now)
	if patience == 0 || left <= 0 {
		return 0
	}
	r.waiting = "other ranks may yet come"
	return left
}

// expected returns the ranks that the next generation should have.
func (r *roster) expected(sizes Sizes) (ranks []int) {
	if r.current == nil {
		for rank := range sizes.First {
			ranks = append(ranks, rank)
		}
		return ranks
	}
	for _, p := range r.current.Members {
		if s := r.seat(p.Rank); !p.Leaving && (s.Process != p.Process || s.verdict.Kind == undecided) {
			ranks = append(ranks, p.Rank)
		}
	}
	return ranks
}

// missing returns those of them that may still come, and when the last went.
func (r *roster) missing(sizes Sizes) (ranks []int, since time.Time) {
	for _, rank := range r.expected(sizes) {
		if s := r.seat(rank); !s.present() && !s.gone {
			ranks = append(ranks, rank)
			if s.awaySince.After(since) {
				since = s.awaySince
			}
		}
	}
	return ranks, since
}

// hasQuorum reports whether no other roster could count on the current generation too, as one
// might that a second rank 0 runs beyond a split in the network. A tie goes to the one that formed it.
// A launcher's has no rival, and only needs to know that the generation is not going on by itself.
func (r *roster) hasQuorum() bool {
	ranks, accounted := r.expected(Sizes{}), 0
	for _, rank := range ranks {
		if s := r.seat(rank); s.gone || s.ended && !r.adopted || s.present() && r.current.has(rank, s.Process) {
			accounted++
		}
	}
	if r.launched > 0 {
		return accounted > 0
	}
	return 2*accounted > len(ranks) || 2*accounted == len(ranks) && !r.adopted
}

// begin forms the next generation, unless it finds that the job must fail.
func (r *roster) begin(present []*seat) bool {
	next := &Generation{Job: rand.Text(), Number: 1, Committed: r.committed}
	if r.current != nil {
		next.Job, next.Number = r.current.Job, r.current.Number+1
	}
	for _, s := range present {
		if s.lastPlaced != s.Process {
			s.lastPlaced = s.Process
			r.countStart(s)
		}
		next.Members = append(next.Members, Place{s.Rank, s.Process, s.Leaving, s.starts})
		s.ended = false
	}
	if r.verdict.Kind != undecided {
		return false
	}
	r.original = r.original || r.current == nil && r.launched == 0
	r.current, r.over, r.adopted = next, false, false
	return true
}

func (r *roster) countStart(s *seat) {
	s.starts++
	if s.starts > maxStarts {
		r.verdict = cmp.Or(r.verdict, failure("rank %d crashes at every start: it has died %d times in a row before making any progress", s.Rank, maxStarts))
	}
}

// replace is Server.Replace.
func (r *roster) replace(rank int, e Exit) bool {
	s, elastic, remaining, least := r.seat(rank), false, 0, 0
	for _, other := range r.seats {
		elastic, least = elastic || other.Process != "", max(least, other.Sizes.Least)
		if other.Process != "" && !other.gone && other.verdict.Kind == undecided {
			remaining++
		}
	}
	if elastic && !s.greeted && e != Succeeded {
		r.countStart(s)
	}
	s.greeted = false
	switch r.verdict.Kind {
	case finished:
		return e == Killed // its successor hears that, and succeeds
	case failed:
		return false
	}
	return e != Succeeded || s.verdict.Kind == dismissed && remaining < least
}
