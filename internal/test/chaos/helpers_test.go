package chaos

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
	"github.com/weft/weft/shm"
)

const (
	envSeed    = "WEFT_TEST_SEED"
	envSeeds   = "WEFT_TEST_SEEDS"
	envScratch = "WEFT_TEST_SCRATCH" // how a rank finds its test's folders

	seedPrefix = "seed-"
	jobTimeout = 30 * time.Second
)

var paths = []testjob.Path{testjob.Shm, testjob.TCP, testjob.Mixed}

// isRank says that this process is a copy of the test binary that a test has started.
var isRank = os.Getenv(envScratch) != ""

func TestMain(m *testing.M) {
	if !isRank {
		dir, err := os.MkdirTemp(shm.DefaultDir(), "faults")
		if err = errors.Join(err, os.Setenv(envScratch, dir)); err != nil {
			panic(err)
		}
		defer func() { _ = os.RemoveAll(dir) }()
	}
	m.Run()
}

// A scratch is a folder that a test and its ranks share.
type scratch string

func newScratch(t *testing.T) scratch {
	s := scratch(filepath.Join(os.Getenv(envScratch), url.QueryEscape(t.Name())))
	if !isRank {
		must(t, os.MkdirAll(s.segments(), 0o700))
		t.Cleanup(func() { must(t, os.RemoveAll(string(s))) })
	}
	return s
}

func (s scratch) segments() string { return filepath.Join(string(s), "segments") }

// note records a number for another process to read later.
func (s scratch) note(name string, n int64) error {
	return os.WriteFile(filepath.Join(string(s), name), strconv.AppendInt(nil, n, 10), 0o600)
}

func (s scratch) lookUp(name string) (int64, error) {
	text, err := os.ReadFile(filepath.Join(string(s), name))
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(string(text), 10, 64)
}

func (s scratch) read(t *testing.T, name string) int64 {
	t.Helper()
	n, err := s.lookUp(name)
	must(t, err)
	return n
}

// holdsNoSegments checks that a job has left no file. A killed rank cannot remove
// its own, so those need only go in the sweep that the next job would make.
func (s scratch) holdsNoSegments(t *testing.T, killed bool) {
	t.Helper()
	if killed {
		must(t, shm.Sweep(s.segments()))
	}
	if files, err := os.ReadDir(s.segments()); err != nil || len(files) > 0 {
		t.Errorf("the folder of segments holds %v (%v)", files, err)
	}
}

// eachSeed runs fn as a subtest for the seeds from 1 to few, or to many if long.
func eachSeed(t *testing.T, few, many uint64, fn func(t *testing.T, seed uint64)) {
	eachSeedAtOnce(t, 1, few, many, fn)
}

// eachSeedAtOnce is eachSeed with up to so many subtests at a time.
func eachSeedAtOnce(t *testing.T, atOnce int, few, many uint64, fn func(t *testing.T, seed uint64)) {
	var subtests sync.WaitGroup
	defer subtests.Wait()
	running := make(chan struct{}, atOnce)
	for seed, last := seedRange(t, few, many); seed <= last; seed++ {
		running <- struct{}{}
		subtests.Go(func() {
			defer func() { <-running }()
			t.Run(fmt.Sprint(seedPrefix, seed), func(t *testing.T) {
				defer func() {
					if t.Failed() {
						t.Logf("replay: %s=%d go test ./internal/test/chaos -run '%s$'", envSeed, seed, t.Name())
					}
				}()
				fn(t, seed)
			})
		})
	}
}

func seedRange(t *testing.T, few, many uint64) (first, last uint64) {
	// A rank goes straight to its own seed, which may be the last of thousands.
	_, own, _ := strings.Cut(testjob.SpawnedBy(), "/"+seedPrefix)
	text := cmp.Or(own, os.Getenv(envSeed), os.Getenv(envSeeds))
	switch {
	case text == "" && testjob.Long():
		return 1, many
	case text == "":
		return 1, few
	}
	from, to, _ := strings.Cut(text, "-")
	first, errFirst := strconv.ParseUint(from, 10, 63)
	last, errLast := strconv.ParseUint(cmp.Or(to, from), 10, 63)
	if errFirst != nil || errLast != nil || first > last {
		t.Fatalf("%q is neither a seed nor a range such as 1-100", text)
	}
	return first, last
}

// dice gives the same numbers in every process for the same seed and purpose.
type dice struct{ *rand.Rand }

func newDice(seed uint64, purpose string) dice {
	h := fnv.New64a()
	h.Write([]byte(purpose))
	return dice{rand.New(rand.NewPCG(seed, h.Sum64()))}
}

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// upTo returns a number below limit, with every order of magnitude about as likely.
func (d dice) upTo(limit int) int { return d.IntN(max(limit>>d.IntN(12), 1)) }

func (d dice) within(limit time.Duration) time.Duration { return time.Duration(d.Int64N(int64(limit))) }

// minPayloadWords is the length of the shortest payload: a number, a salt and a checksum.
const minPayloadWords = 3

// fillPayload fills buf with a payload that carries a number, and whose checksum ties
// every word to the rank that it belongs to.
func fillPayload(buf []uint64, rank int, number uint64) []uint64 {
	last := len(buf) - 1
	buf[0], buf[1] = number, rand.Uint64()
	for i := 2; i < last; i++ {
		buf[i] = buf[1] * uint64(i)
	}
	buf[last] = checksum(buf[:last], rank)
	return buf
}

func newPayload(words, rank int, number uint64) []uint64 {
	return fillPayload(make([]uint64, minPayloadWords+words), rank, number)
}

func checksum(words []uint64, rank int) uint64 {
	sum := uint64(rank + 1)
	for _, word := range words {
		sum = (sum ^ sum>>32 ^ word) * 0x9E3779B97F4A7C15
	}
	return sum
}

// checkPayload checks that a payload is whole, and returns its number.
func checkPayload(r *testjob.Rank, buf []uint64, rank int) uint64 {
	if last := len(buf) - 1; len(buf) < minPayloadWords || buf[last] != checksum(buf[:last], rank) {
		r.Fatalf("a payload of %d words from rank %d is torn: it starts %x", len(buf), rank, buf[:min(len(buf), 4)])
	}
	return buf[0]
}

func expect(r *testjob.Rank, buf []uint64, rank int, number uint64) {
	if got := checkPayload(r, buf, rank); got != number {
		r.Fatalf("got payload %d from rank %d, want %d", got, rank, number)
	}
}

// longWords is the length of a payload that needs a rendezvous and several fragments.
func longWords(c testjob.Config) int { return c.Limits().EagerBytes/2 + 700 }

// blames reports whether err says that one of the given world ranks has died.
func blames(err error, ranks ...int) bool {
	gone, ok := errors.AsType[*proc.PeerError](err)
	return ok && slices.Contains(ranks, gone.Rank) && !errors.Is(err, proc.ErrLeft)
}

func mustBlame(r *testjob.Rank, err error, ranks ...int) {
	if !blames(err, ranks...) {
		r.Fatalf("got the error %q, but the ranks that die are %v", fmt.Sprint(err), ranks)
	}
}

// carryOn checks that the survivors of one death can talk, on the world and on
// what it shrinks to.
func carryOn(r *testjob.Rank, victim int) {
	for peer := range r.Size {
		if peer != victim {
			buf := newPayload(100, r.ID, 0)
			_, err := proc.Sendrecv(r.Ctx, r.World, peer, proc.MaxTag, buf, peer, proc.MaxTag, buf)
			r.Must(err)
			expect(r, buf, peer, 0)
		}
	}
	rest, err := r.World.Shrink(r.Ctx)
	r.Must(err)
	members := []uint{1 << r.ID}
	r.Must(coll.Allreduce(r.Ctx, rest, members, members, proc.Sum))
	if want := uint(1)<<r.Size - 1 - 1<<victim; members[0] != want {
		r.Fatalf("the ranks that carry on are %b, want %b", members[0], want)
	}
}

// ownRank returns the rank of a process that a test has started.
func ownRank() int {
	rank, _ := strconv.Atoi(os.Getenv(settings.EnvRank))
	return rank
}

// place returns the options of such a process, for a test that calls Init itself.
func place(c testjob.Config, size int, more ...proc.Option) []proc.Option {
	return append([]proc.Option{proc.WithRank(ownRank()), proc.WithSize(size)}, c.Options(more...)...)
}

// exitOn ends a rank that has no testjob.Rank to fail.
func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
