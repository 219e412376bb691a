package chaos

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/internal/transport/faultnet"
	"github.com/weft/weft/proc"
)

func TestChaosLosesDoublesReordersTearsAndLeaksNothing(t *testing.T) {
	// Storms are asleep for much of their time.
	eachSeedAtOnce(t, 4*runtime.GOMAXPROCS(0), 12, 1000, func(t *testing.T, seed uint64) { newStorm(seed).run(t) })
}

func TestARankStoppedForThreeSecondsLosesNothing(t *testing.T) {
	t.Parallel()
	var jobs sync.WaitGroup
	defer jobs.Wait()
	for _, path := range paths {
		jobs.Go(func() {
			t.Run(string(path), func(t *testing.T) {
				eachSeed(t, 1, 3, func(t *testing.T, seed uint64) {
					config := testjob.Config{Path: path, Shrunk: newDice(seed, t.Name()).oneIn(2)}
					storm{seed: seed, kind: stall, config: config, size: 3, stallTime: 3 * time.Second}.run(t)
				})
			})
		})
	}
}

func (s storm) run(t *testing.T) {
	t.Log(s)
	folder := newScratch(t)
	var leaks func(*testjob.Rank)
	if isRank {
		leaks = watchForLeaks(t, folder)
	}
	network, through := testjob.NewNetwork(t)
	opts := []proc.Option{proc.WithShmDir(folder.segments())}
	if s.kind == resets || s.kind.lasts() {
		opts = append(opts, through)
	}
	if s.kind.lasts() {
		opts = append(opts, proc.WithPeerTimeout(stormPeerTimeout))
	}
	s.config.Timeout = jobTimeout
	job := s.config.Spawn(t, s.size, func(r *testjob.Rank) {
		(&actor{Rank: r, storm: s, folder: folder, network: network}).act()
		leaks(r)
	}, opts...)
	for rank := range s.size {
		job.Await("ready", rank)
	}
	job.Signal("storm")
	s.strike(job)
	job.Signal("calm")
	job.Wait()
	folder.holdsNoSegments(t, len(s.victims) > 0)
}

// An actor is one rank of a storm.
type actor struct {
	*testjob.Rank
	storm
	folder  scratch
	network *faultnet.Network // which carries the connections that this rank dials
	faulty  bool              // the rank is a victim that lives, to which all the others are victims
	calm    atomic.Bool       // the faults are over, and it is time to finish
}

func (a *actor) act() {
	// No rank leaves before the last of these has finished, which may be a victim.
	living := a.survivors()
	if a.kind.lasts() {
		living = append(living, a.victims...)
	}
	if a.kind.lasts() && slices.Contains(a.victims, a.ID) {
		a.faulty, a.victims = true, a.survivors()
	}
	idleBytes := liveHeapBytes()
	a.runStrands()
	a.meet(living, "finished")
	if !a.faulty {
		a.awaitIdle(idleBytes)
	}
	a.Must(a.Job.Close(a.Ctx))
	a.meet(living, "closed") // since a relay that closes loses what it holds
	a.network.Close()
}

func (a *actor) runStrands() {
	strands := []func(){a.collectives(), a.objects(), a.window(), a.regions(), a.receive, a.damageNetwork}
	for peer := range a.Size {
		strands = append(strands, func() { a.send(peer) })
	}
	strands = append(strands, func() {
		a.Await("calm")
		a.calm.Store(true)
	})
	a.Signal("ready", a.ID)
	a.Together(len(strands), func(i int) { strands[i]() })
}

// meet waits, outside the library, until the given ranks have all come to the event.
func (a *actor) meet(ranks []int, event string) {
	a.Signal(event, a.ID)
	for _, rank := range ranks {
		a.Await(event, rank)
	}
}

// deadline returns the job's context or, if short, one that ends at any moment.
func (a *actor) deadline(d dice, short bool) (context.Context, context.CancelFunc) {
	limit := time.Duration(d.upTo(int(4 * time.Millisecond)))
	if !short {
		return a.Ctx, func() {}
	}
	return context.WithTimeout(a.Ctx, limit)
}

// gaveUp reports whether err is that of a short deadline.
func (a *actor) gaveUp(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) && a.Ctx.Err() == nil
}

// lost reports whether there is an error, which only a victim's death explains.
func (a *actor) lost(err error) bool {
	if err != nil && !a.expelled(err) {
		mustBlame(a.Rank, err, a.victims...)
	}
	return err != nil
}

// expelled reports whether err tells a faulty rank that the job goes on without it.
func (a *actor) expelled(err error) bool {
	return a.faulty && (errors.Is(err, proc.ErrCanceled) || blames(err, a.ID))
}

// rest keeps a strand that waits for nobody from taking all of a processor.
func (a *actor) rest(d dice) {
	limit := 2 * time.Millisecond
	if a.kind.slow() {
		limit *= 40
	}
	if d.oneIn(4) {
		time.Sleep(d.within(limit))
	}
}
