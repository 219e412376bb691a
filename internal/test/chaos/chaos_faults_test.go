package chaos

import (
	"fmt"
	"slices"
	"time"

	"github.com/weft/weft/internal/test/testjob"
)

// A storm is a job whose ranks use every part of the library at once, while the
// test does things to them.
type storm struct {
	seed      uint64
	kind      kind
	config    testjob.Config
	size      int
	victims   []int         // the ranks that the job will lose
	cutFrom   int           // the end of a cut link that stays
	stallTime time.Duration // for which a stall stops its rank
}

// A kind is the faults of a storm.
type kind string

const (
	kills  kind = "kills and pauses"
	resets kind = "resets and short freezes" // beside kills and pauses
	stall  kind = "a stalled sender"

	// These last, and their victim lives.
	cut       kind = "a link cut one way"
	deaf      kind = "a deaf rank"
	mute      kind = "a mute rank"
	losesLong kind = "a rank that loses long packets"
)

// slowKinds take seconds. Each gets one seed at the start of every slowPeriod.
var slowKinds = []kind{stall, cut, deaf, mute, losesLong}

const (
	slowPeriod = 100

	// stormPeerTimeout applies where a fault lasts. No healthy rank waits so long for a processor.
	stormPeerTimeout = 2 * time.Second

	packetBytes = 1000
)

func (k kind) slow() bool  { return slices.Contains(slowKinds, k) }
func (k kind) lasts() bool { return k.slow() && k != stall }

func newStorm(seed uint64) storm {
	d, configs := newDice(seed, "storm"), testjob.Configs()
	s := storm{seed: seed, kind: kills, config: configs[seed%uint64(len(configs))], size: 3 + d.IntN(3)}
	if i := (seed - 1) % slowPeriod; i < uint64(len(slowKinds)) {
		s.kind, s.config = slowKinds[i], configs[d.IntN(len(configs))]
	} else if s.config.Path != testjob.Shm && d.oneIn(2) {
		s.kind = resets
	}
	switch {
	case s.kind == stall:
		s.stallTime = 1200*time.Millisecond + d.within(300*time.Millisecond)
	case s.kind.lasts():
		s.chooseFaulty(d)
	case s.kind == kills || d.oneIn(2):
		s.victims = d.Perm(s.size)[:max(d.IntN(4)-1, 0)]
	}
	return s
}

func (s *storm) chooseFaulty(d dice) {
	switch s.config.Path {
	case testjob.Shm:
		s.config.Path = testjob.TCP
	case testjob.Mixed:
		s.size = max(s.size, 4) // a rank with one link to another host is no more at fault than its other end
	}
	s.victims = []int{d.IntN(s.size)}
	if s.kind == cut {
		// Of two ends that are otherwise healthy, the higher goes. The halves are a mixed job's hosts.
		half := (s.size + 1) / 2
		s.cutFrom, s.victims[0] = d.IntN(half), half+d.IntN(s.size-half)
	}
}

func (s storm) String() string {
	return fmt.Sprintf("%s: %d ranks on %v, of which %v are lost", s.kind, s.size, s.config, s.victims)
}

func (s storm) survivors() (ranks []int) {
	for rank := range s.size {
		if !slices.Contains(s.victims, rank) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// strike is the test's part in the faults. It returns when the ranks may finish.
func (s storm) strike(job *testjob.Processes) {
	d := newDice(s.seed, "strike")
	switch {
	case s.kind == stall:
		time.Sleep(d.within(60 * time.Millisecond))
		pause(job, d.IntN(s.size), s.stallTime)
		time.Sleep(10 * time.Millisecond)
	case s.kind.lasts():
		for _, rank := range s.survivors() {
			job.Await("judged", rank)
		}
	default:
		s.killAndPause(job, d)
	}
}

func (s storm) killAndPause(job *testjob.Processes, d dice) {
	for _, victim := range s.victims {
		time.Sleep(d.within(30 * time.Millisecond))
		if d.oneIn(4) {
			job.Stop(victim) // so that work piles up for it first
			time.Sleep(d.within(10 * time.Millisecond))
		}
		job.Kill(victim)
	}
	for range 3 - len(s.victims) {
		time.Sleep(d.within(25 * time.Millisecond))
		if rank := d.IntN(s.size); d.oneIn(2) && !slices.Contains(s.victims, rank) {
			pause(job, rank, d.within(20*time.Millisecond))
		}
	}
}

func pause(job *testjob.Processes, rank int, d time.Duration) {
	job.Stop(rank)
	time.Sleep(d)
	job.Continue(rank)
}

// damageNetwork is a rank's part in the faults. All have the same dice, since each can damage
// only the connections that it has dialled.
func (a *actor) damageNetwork() {
	a.Await("storm")
	switch d := newDice(a.seed, "network"); {
	case a.kind == resets:
		a.resetAndFreeze(d)
	case a.kind.lasts():
		a.isolate(d)
	}
}

func (a *actor) resetAndFreeze(d dice) {
	defer a.network.HealAll()
	for !a.calm.Load() {
		switch pair := d.Perm(a.Size); d.IntN(8) {
		case 0:
			a.network.Freeze(pair[0], pair[1])
		case 1, 2:
			a.network.HealAll()
		default:
			a.network.Reset(pair[0], pair[1])
		}
		time.Sleep(d.within(3 * time.Millisecond))
	}
}

// isolate starts a fault that never heals, and signals when a healthy rank has seen its victim die.
func (a *actor) isolate(d dice) {
	time.Sleep(d.within(40 * time.Millisecond))
	victim, others := a.victims[0], a.survivors()
	if a.faulty {
		victim, others = a.ID, a.victims
	}
	if a.kind == cut {
		others = []int{a.cutFrom}
	}
	inward := a.kind == deaf || a.kind != mute && d.oneIn(2)
	for _, other := range others {
		from, to := victim, other
		if inward {
			from, to = to, from
		}
		if a.kind == losesLong {
			a.network.FreezeLong(from, to, packetBytes)
		} else {
			a.network.Freeze(from, to)
		}
	}
	for !a.faulty && a.World.Err(victim) == nil {
		a.Must(a.Ctx.Err())
		time.Sleep(10 * time.Millisecond)
	}
	a.Signal("judged", a.ID)
}
