package chaos

import (
	"context"
	"errors"
	"net"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

// A storm is a job whose ranks use every part of the library at once, while the
// test does things to them.
type storm struct {
	seed    uint64
	config  testjob.Config
	size    int
	victims []int // the ranks that will be killed
}

func TestChaosLosesDoublesReordersTearsAndLeaksNothing(t *testing.T) {
	eachSeed(t, 10, 1000, func(t *testing.T, seed uint64) {
		d, configs := newDice(seed, "storm"), testjob.Configs()
		s := storm{seed: seed, config: configs[seed%uint64(len(configs))], size: 3 + d.IntN(3)}
		s.victims = d.Perm(s.size)[:max(d.IntN(4)-1, 0)]
		t.Logf("%d ranks on %v, of which %v die", s.size, s.config, s.victims)
		s.run(t, func(job *testjob.Processes) {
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
		})
	})
}

func TestARankStoppedForThreeSecondsLosesNothing(t *testing.T) {
	t.Parallel()
	var jobs sync.WaitGroup
	defer jobs.Wait()
	for _, path := range paths {
		jobs.Go(func() {
			t.Run(string(path), func(t *testing.T) {
				eachSeed(t, 1, 3, func(t *testing.T, seed uint64) {
					d := newDice(seed, t.Name())
					s := storm{seed: seed, config: testjob.Config{Path: path, Shrunk: d.oneIn(2)}, size: 3}
					s.runPatiently(t, func(job *testjob.Processes) {
						time.Sleep(d.within(30 * time.Millisecond))
						pause(job, d.IntN(s.size), 3*time.Second)
						time.Sleep(10 * time.Millisecond)
					})
				})
			})
		})
	}
}

func pause(job *testjob.Processes, rank int, d time.Duration) {
	job.Stop(rank)
	time.Sleep(d)
	job.Continue(rank)
}

func (s storm) run(t *testing.T, faults func(*testjob.Processes)) { s.spawn(t, true, faults) }

// runPatiently is run with no deadlines, since a call whose context has ended may
// drop what a rank has left unfinished for a second.
func (s storm) runPatiently(t *testing.T, faults func(*testjob.Processes)) { s.spawn(t, false, faults) }

func (s storm) spawn(t *testing.T, hasty bool, faults func(*testjob.Processes)) {
	folder := newScratch(t)
	var leaks func(*testjob.Rank)
	if isRank {
		leaks = watchForLeaks(t, folder)
	}
	s.config.Timeout = jobTimeout
	job := s.config.Spawn(t, s.size, func(r *testjob.Rank) {
		(&actor{Rank: r, storm: s, hasty: hasty}).act()
		r.Must(r.Job.Close(r.Ctx))
		leaks(r)
	}, proc.WithShmDir(folder.segments()))
	for rank := range s.size {
		job.Await("ready", rank)
	}
	faults(job)
	job.Signal("calm")
	job.Wait()
	folder.holdsNoSegments(t, len(s.victims) > 0)
}

// An actor is one rank of a storm.
type actor struct {
	*testjob.Rank
	storm
	hasty bool        // some calls get deadlines that they may miss
	calm  atomic.Bool // the faults are over, and it is time to finish
}

func (a *actor) act() {
	strands := []func(){a.collectives(), a.window(), a.regions(), a.receive}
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

// deadline returns the job's context or, if short, one that ends at any moment.
func (a *actor) deadline(d dice, short bool) (context.Context, context.CancelFunc) {
	limit := time.Duration(d.upTo(int(4 * time.Millisecond)))
	if !short || !a.hasty {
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
	if err != nil {
		mustBlame(a.Rank, err, a.victims...)
	}
	return err != nil
}

// rest keeps a strand that waits for nobody from taking all of a processor.
func (a *actor) rest(d dice) {
	if d.oneIn(4) {
		time.Sleep(d.within(2 * time.Millisecond))
	}
}

// watchForLeaks returns a check that this process has no new goroutine and, where
// /proc can tell, no new descriptor or mapping.
func watchForLeaks(t *testing.T, folder scratch) func(*testjob.Rank) {
	// The runtime opens its own descriptors when the network is first used.
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	l.Close()
	// A finalizer must not close what the library forgot, so collect only in need.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(256 << 20)
	goroutines, before := goleak.IgnoreCurrent(), descriptors()
	return func(r *testjob.Rank) {
		r.Must(goleak.Find(goroutines))
		for _, open := range descriptors() {
			if !slices.Contains(before, open) {
				r.Fatalf("descriptor %s is still open", open)
			}
		}
		maps, _ := os.ReadFile("/proc/self/maps")
		for line := range strings.Lines(string(maps)) {
			if strings.Contains(line, folder.segments()) {
				r.Fatalf("still mapped: %s", line)
			}
		}
	}
}

func descriptors() (open []string) {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if target, err := os.Readlink("/proc/self/fd/" + entry.Name()); err == nil {
			open = append(open, entry.Name()+" "+target)
		}
	}
	return open
}
