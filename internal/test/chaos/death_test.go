package chaos

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

const (
	deathRanks = 4

	// noticeLimit is how soon the library promises to report a death on the same host.
	noticeLimit = 2 * time.Second
)

// A killing is a job that loses one rank.
type killing struct {
	scratch
	config testjob.Config
	opts   []proc.Option
	victim int
	dice   dice
}

// eachKilling runs fn on every path, with and without a launcher's rendezvous. Fn
// notes when the victim was "killed", and when each survivor noticed.
func eachKilling(t *testing.T, fn func(t *testing.T, k *killing)) {
	var worst time.Duration
	for _, path := range paths {
		for _, meeting := range []string{"launcher", "root"} {
			t.Run(fmt.Sprint(path, "-", meeting), func(t *testing.T) {
				eachSeed(t, 1, 20, func(t *testing.T, seed uint64) {
					k := &killing{scratch: newScratch(t), dice: newDice(seed, t.Name())}
					k.config = testjob.Config{Path: path, Shrunk: k.dice.oneIn(2), Timeout: jobTimeout}
					k.victim, k.opts = k.dice.IntN(deathRanks), []proc.Option{proc.WithShmDir(k.segments())}
					if meeting == "root" {
						k.opts = append(k.opts, withoutLauncher(t, k.scratch)...)
					}
					fn(t, k)
					k.holdsNoSegments(t, true)
					worst = max(worst, k.timeToNotice(t))
				})
			})
		}
	}
	t.Logf("the slowest survivor noticed after %v", worst)
}

func (k *killing) noticed(rank int) error {
	return k.note(fmt.Sprint("noticed", rank), time.Now().UnixNano())
}

func (k *killing) timeToNotice(t *testing.T) (worst time.Duration) {
	for rank := range deathRanks {
		if rank != k.victim {
			worst = max(worst, time.Duration(k.read(t, fmt.Sprint("noticed", rank))-k.read(t, "killed")))
		}
	}
	if worst > noticeLimit {
		t.Errorf("a survivor took %v to notice the death of rank %d", worst, k.victim)
	}
	return worst
}

// withoutLauncher returns the options that make rank 0 listen at WEFT_ROOT.
func withoutLauncher(t *testing.T, s scratch) []proc.Option {
	if !isRank {
		must(t, s.note("port", freePort(t)))
	}
	return []proc.Option{
		proc.WithRoot(fmt.Sprint("127.0.0.1:", s.read(t, "port"))),
		proc.WithEnv(func(name string) (string, bool) {
			if name == settings.EnvServed {
				return "", false
			}
			return os.LookupEnv(name)
		}),
	}
}

// freePort looks below the ports that systems hand out, so that no other socket is
// given this one before rank 0 listens.
func freePort(t *testing.T) int64 {
	for range 100 {
		port := 20000 + rand.Int64N(10000)
		if l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			l.Close()
			return port
		}
	}
	t.Fatal("no port is free")
	return 0
}

// An activity prepares a rank, and returns a step that it repeats until that fails.
type activity func(r *testjob.Rank, victim int) (step func(n uint64) error, release func())

func TestSurvivorsNameARankKilledAtAnyMomentAndCarryOn(t *testing.T) {
	for name, prepare := range map[string]activity{
		"send":       exchanging(func(testjob.Config) int { return 5 }),
		"rendezvous": exchanging(func(c testjob.Config) int { return 8 * longWords(c) }),
		"collective": reducing,
		"fence":      fencing,
		"lock":       locking,
	} {
		t.Run(name, func(t *testing.T) {
			eachKilling(t, func(t *testing.T, k *killing) { k.during(t, prepare) })
		})
	}
}

func (k *killing) during(t *testing.T, prepare activity) {
	job := k.config.Spawn(t, deathRanks, func(r *testjob.Rank) {
		step, release := prepare(r, k.victim)
		r.Signal("ready", r.ID)
		var err error
		for n := uint64(0); err == nil; n++ {
			err = step(n)
		}
		r.Must(k.noticed(r.ID))
		mustBlame(r, err, k.victim)
		release()
		carryOn(r, k.victim)
	}, k.opts...)
	for rank := range deathRanks {
		job.Await("ready", rank)
	}
	time.Sleep(k.dice.within(10 * time.Millisecond))
	must(t, k.note("killed", time.Now().UnixNano()))
	job.Kill(k.victim)
	job.Wait()
}

// exchanging has the victim swap payloads with each of the others in turn.
func exchanging(words func(testjob.Config) int) activity {
	return func(r *testjob.Rank, victim int) (func(uint64) error, func()) {
		out, in := make([]uint64, words(r.Config)), make([]uint64, words(r.Config))
		return func(n uint64) error {
			fillPayload(out, r.ID, n)
			for peer := range r.Size {
				if (peer == victim) == (r.ID == victim) {
					continue
				}
				if _, err := proc.Sendrecv(r.Ctx, r.World, peer, 0, out, peer, 0, in); err != nil {
					return err
				}
				expect(r, in, peer, n)
			}
			return nil
		}, func() {}
	}
}

func reducing(r *testjob.Rank, _ int) (func(uint64) error, func()) {
	d := newDice(0, "collectives")
	return func(n uint64) error { return anyCollective(r.Ctx, r, r.World, d, n) }, func() {}
}

// slotWords is the length of the payloads that windows hold.
const slotWords = 100

// newWindow returns a window, and a function that frees it once a death has broken it.
func newWindow(r *testjob.Rank, victim int) (*osc.Window[uint64], func()) {
	w, err := osc.Allocate[uint64](r.Ctx, r.World, slotWords)
	r.Must(err)
	fillPayload(w.Local(), r.ID, 0)
	r.Must(w.Fence(r.Ctx))
	return w, func() { mustBlame(r, w.Free(r.Ctx), victim) }
}

func fencing(r *testjob.Rank, victim int) (func(uint64) error, func()) {
	w, free := newWindow(r, victim)
	next, out := (r.ID+1)%r.Size, make([]uint64, slotWords)
	return func(n uint64) error {
		if err := w.Put(next, 0, fillPayload(out, next, n)); err != nil {
			return err
		}
		if err := w.Fence(r.Ctx); err != nil {
			return err
		}
		expect(r, w.Local(), r.ID, n)
		return w.Fence(r.Ctx)
	}, free
}

// locking has all ranks contend for one payload. The victim spends most of its time
// holding the lock with that payload half written, which nobody may ever see.
func locking(r *testjob.Rank, victim int) (func(uint64) error, func()) {
	const target = 1
	w, free := newWindow(r, victim)
	buf := make([]uint64, slotWords)
	return func(uint64) error {
		return inTurn(
			func() error { return w.Lock(r.Ctx, osc.Exclusive, target) },
			func() error { return w.Get(target, 0, buf) },
			func() error { return w.Flush(r.Ctx, target) },
			func() error {
				return w.Put(target, 0, fillPayload(buf, target, checkPayload(r, buf, target)+1)[:slotWords/2])
			},
			func() error { return w.Flush(r.Ctx, target) },
			func() error {
				if r.ID == victim {
					time.Sleep(2 * time.Millisecond)
				}
				return w.Put(target, slotWords/2, buf[slotWords/2:])
			},
			func() error { return w.Unlock(r.Ctx, target) },
		)
	}, free
}

// inTurn takes the steps until one fails.
func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func TestSurvivorsNameARankKilledInsideInit(t *testing.T) {
	eachKilling(t, func(t *testing.T, k *killing) {
		job := testjob.Exec(t, deathRanks, func() {
			ctx, cancel := context.WithTimeout(context.Background(), jobTimeout)
			defer cancel()
			var joined atomic.Bool
			if ownRank() == k.victim {
				go k.dieWhileJoining(&joined)
			}
			job, err := proc.Init(ctx, place(k.config, deathRanks, k.opts...)...)
			joined.Store(true)
			if err == nil {
				_, err = proc.Recv[byte](ctx, job.World(), k.victim, 0, nil)
			}
			exitOn(k.noticed(ownRank()))
			if !blames(err, k.victim) {
				exitOn(fmt.Errorf("rank %d was killed, but the error is: %w", k.victim, err))
			}
		})
		job.Exit(k.victim)
		job.Wait()
	})
}

// dieWhileJoining kills this process at some moment after all ranks have met. A rank
// that dies before then cannot be told from one that is late, and the only sign of
// the meeting from outside the library is on the stack.
func (k *killing) dieWhileJoining(joined *atomic.Bool) {
	stacks := make([]byte, 1<<16)
	for !joined.Load() && !bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("bootstrap.Exchange")) {
		time.Sleep(50 * time.Microsecond)
	}
	time.Sleep(k.dice.within(4 * time.Millisecond))
	self, err := os.FindProcess(os.Getpid())
	exitOn(err)
	exitOn(k.note("killed", time.Now().UnixNano()))
	exitOn(self.Kill())
}

func TestADeferredCloseNeitherHangsNorHidesAPanic(t *testing.T) {
	const culprit, complaint = 2, "the solver diverged"
	for _, path := range paths {
		t.Run(string(path), func(t *testing.T) {
			job := testjob.Config{Path: path, Timeout: jobTimeout}.Spawn(t, deathRanks, func(r *testjob.Rank) {
				r.Meet("joined")
				if r.ID == culprit {
					defer r.Job.Close(context.Background())
					panic(complaint)
				}
				// The culprit's Close says goodbye, so it counts as having left.
				err := coll.Barrier(r.Ctx, r.World)
				r.Fails(err, proc.ErrLeft)
				if !strings.Contains(err.Error(), fmt.Sprint("rank ", culprit, " left")) {
					r.Fatalf("the error does not name rank %d: %v", culprit, err)
				}
				carryOn(r, culprit)
			})
			state, output := job.Exit(culprit)
			if state.ExitCode() != 2 || !strings.Contains(output, "panic: "+complaint) || !strings.Contains(output, "death_test.go") {
				t.Errorf("the rank ended with %v, having printed:\n%s", state, output)
			}
			job.Wait()
		})
	}
}
