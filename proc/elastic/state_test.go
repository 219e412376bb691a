package elastic_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/internal/test/testservice"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/elastic"
)

type function = func(context.Context, *elastic.Generation) error

// run runs an elastic job inside this process, and returns each rank's result.
func run(t *testing.T, size int, fn function, opts ...proc.Option) []error {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	root, results := testservice.FreeAddress(t), make([]error, size)
	var ranks sync.WaitGroup
	for rank := range size {
		place := []proc.Option{proc.WithRank(rank), proc.WithSize(size), proc.WithRoot(root), proc.WithSecret(t.Name()), proc.WithJoinTimeout(time.Minute)}
		ranks.Go(func() { results[rank] = elastic.Run(ctx, fn, append(place, opts...)...) })
	}
	ranks.Wait()
	if ctx.Err() != nil {
		t.Error("the job has not ended")
	}
	return results
}

func mustRun(t *testing.T, size int, fn function, opts ...proc.Option) {
	t.Helper()
	if err := errors.Join(run(t, size, fn, opts...)...); err != nil {
		t.Fatal(err)
	}
}

func wantState(t *testing.T, want elastic.State) func(elastic.State, error) {
	return func(got elastic.State, err error) {
		t.Helper()
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %v and %v, want %v", got, err, want)
		}
	}
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %v with %q", err, kind, text)
	}
}

func state(step int64, shards map[int]string) elastic.State {
	s := elastic.State{Step: step, Shards: map[int][]byte{}}
	for number, text := range shards {
		s.Shards[number] = []byte(text)
	}
	return s
}

func TestCommitReplacesAmendKeepsAndRestoreGivesWhatIsWanted(t *testing.T) {
	testjob.Each(t, func(t *testing.T, c testjob.Config) {
		mustRun(t, 3, func(ctx context.Context, g *elastic.Generation) error {
			rank := g.World.Rank()
			wantState(t, elastic.State{})(g.Restore(ctx, nil))
			first := state(1, []map[int]string{{0: "a", 1 << 30: "far"}, {}, {5: "", 6: "c"}}[rank])
			if err := g.Commit(ctx, first); err != nil {
				return err
			}
			for _, data := range first.Shards {
				clear(data)
			}
			if err := g.Amend(ctx, state(2, []map[int]string{{}, {6: "moved", 7: "new"}, {}}[rank])); err != nil {
				return err
			}
			for range 2 {
				all, err := g.Restore(ctx, nil)
				wantState(t, state(2, map[int]string{0: "a", 5: "", 6: "moved", 7: "new", 1 << 30: "far"}))(all, err)
				for _, data := range all.Shards {
					clear(data)
				}
			}
			wantState(t, state(2, []map[int]string{{6: "moved"}, {7: "new"}, {}}[rank]))(g.Restore(ctx, func(shard int) bool { return shard == 6+rank }))
			if err := g.Commit(ctx, state(-3, map[int]string{rank: "only"})); err != nil {
				return err
			}
			wantState(t, state(-3, map[int]string{0: "only", 1: "only", 2: "only"}))(g.Restore(ctx, nil))
			return nil
		}, c.Options()...)
	})
}

func TestMisuseIsRefusedOnEveryRankAndChangesNothing(t *testing.T) {
	file := filepath.Join(testenv.TempDir(t), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	mustRun(t, 2, func(ctx context.Context, g *elastic.Generation) error {
		rank := g.World.Rank()
		wantError(t, g.Checkpoint(ctx, file), proc.ErrOp, fmt.Sprintf("weft: rank %d: Checkpoint: invalid operator: nothing has been committed", rank))
		if err := g.Commit(ctx, state(1, map[int]string{rank: "kept"})); err != nil {
			return err
		}
		wantError(t, g.Commit(ctx, state(int64(rank), nil)), proc.ErrOp, "rank 0 gives step 0, and rank 1 step 1")
		wantError(t, g.Commit(ctx, state(2, map[int]string{4: ""})), proc.ErrOp, "ranks 0 and 1 both give shard 4")
		wantError(t, g.Commit(ctx, state(2, map[int]string{-rank: ""})), proc.ErrCount, "rank 1 gives shard -1")
		wantError(t, []func(context.Context, elastic.State) error{g.Commit, g.Amend}[rank](ctx, state(2, nil)), proc.ErrOp, "the other Amend")
		wantError(t, g.Checkpoint(ctx, file), nil, file)
		wantError(t, g.Checkpoint(ctx, ""), nil, "name of a folder")
		wantState(t, state(1, map[int]string{0: "kept", 1: "kept"}))(g.Restore(ctx, nil))
		if g.Number != 1 {
			t.Errorf("generation %d has formed", g.Number)
		}
		return nil
	})
	for text, opts := range map[string][]proc.Option{
		"WEFT_MIN_SIZE": {proc.WithRank(0), proc.WithSize(2), elastic.WithSizes(3, 4)},
		"WEFT_MAX_SIZE": {proc.WithRank(0), proc.WithSize(2), elastic.WithSizes(1, 1)},
		"WEFT_ROOT":     {proc.WithRank(0), proc.WithSize(1), elastic.WithSizes(1, 2)},
	} {
		wantError(t, elastic.Run(t.Context(), nil, opts...), nil, text)
	}
}

func TestARankThatIsNotElasticIsRefusedAtOnce(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	place := []proc.Option{proc.WithSize(2), proc.WithRoot(testservice.FreeAddress(t)), proc.WithSecret(t.Name()), proc.WithJoinTimeout(time.Minute)}
	var first sync.WaitGroup
	first.Go(func() {
		wantError(t, elastic.Run(ctx, nil, append(place, proc.WithRank(0))...), context.Canceled, "before its first generation")
	})
	_, err := proc.Init(ctx, append(place, proc.WithRank(1))...)
	wantError(t, err, nil, "some of the job's ranks are elastic")
	stop()
	first.Wait()
}

func TestACommitThatGivesUpEndsTheGeneration(t *testing.T) {
	mustRun(t, 2, func(ctx context.Context, g *elastic.Generation) error {
		if g.Number > 1 {
			wantState(t, state(1, map[int]string{0: "", 1: ""}))(g.Restore(ctx, nil))
			return nil
		}
		if err := g.Commit(ctx, state(1, map[int]string{g.World.Rank(): ""})); err != nil || g.World.Rank() == 1 {
			<-ctx.Done()
			return err
		}
		wantError(t, g.Commit(testjob.Ended(), state(2, nil)), context.Canceled, "Commit")
		return nil
	})
}

func TestGenerationsThatComeToNothingEndInAnError(t *testing.T) {
	results := run(t, 2, func(ctx context.Context, g *elastic.Generation) error {
		if g.World.Rank() == 0 {
			return g.Commit(testjob.Ended(), elastic.State{})
		}
		<-ctx.Done()
		return nil
	})
	wantError(t, results[0], context.Canceled, "generations in a row have ended with no progress")
}

func TestARankLeavesByAsking(t *testing.T) {
	mustRun(t, 3, func(ctx context.Context, g *elastic.Generation) error {
		if g.Number == 1 {
			err := g.Commit(ctx, state(1, map[int]string{g.World.Rank(): "held"}))
			if g.World.Rank() != 2 {
				g.Leave()
			}
			<-ctx.Done()
			return err
		}
		if len(g.Members) > 1 {
			<-ctx.Done()
			return nil
		}
		wantState(t, state(1, map[int]string{0: "held", 1: "held", 2: "held"}))(g.Restore(ctx, nil))
		return nil
	}, elastic.WithSizes(1, 3))
}

func TestACheckpointResumesOnAnyNumberOfRanks(t *testing.T) {
	dir := filepath.Join(testenv.TempDir(t), "not", "yet")
	for step, size := range []int{3, 1, 5, 2} {
		mustRun(t, size, func(ctx context.Context, g *elastic.Generation) error {
			got, err := g.Resume(ctx, dir, nil)
			if err := errors.Join(err, checkWhole(got)); err != nil || got.Step != int64(step) {
				t.Errorf("on %d ranks, got step %d and %v", size, got.Step, err)
			}
			return errors.Join(g.Commit(ctx, stateAt(got.Step+1, g.World)), g.Checkpoint(ctx, dir))
		}, testjob.Config{Path: testjob.Mixed}.Options()...)
	}

	path := filepath.Join(dir, "checkpoint.weft")
	whole, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, at := range []int{17, len(whole) / 2} {
		whole[at]++
		if err := os.WriteFile(path, whole, 0o600); err != nil {
			t.Fatal(err)
		}
		whole[at]--
		for _, err := range run(t, 3, func(ctx context.Context, g *elastic.Generation) error {
			_, err := g.Resume(ctx, dir, nil)
			return err
		}) {
			wantError(t, err, elastic.ErrDamaged, "damaged checkpoint "+path)
		}
	}
}

// The sample must open in every later release, so it is never written again.
func TestACheckpointOfVersion1Opens(t *testing.T) {
	mustRun(t, 2, func(ctx context.Context, g *elastic.Generation) error {
		wantState(t, state(1<<40+7, map[int]string{0: "warp", 3: "", 1<<31 - 1: "and weft"}))(g.Resume(ctx, "testdata/version1", nil))
		return nil
	})
}

func Example() {
	elastic.Main(func(ctx context.Context, g *elastic.Generation) error {
		// Rank 0 counts to three, from wherever the last generation had come.
		last, err := g.Restore(ctx, nil)
		for step := last.Step + 1; err == nil && step <= 3; step++ {
			next := elastic.State{Step: step}
			if g.World.Rank() == 0 {
				fmt.Println("step", step)
				next.Shards = map[int][]byte{0: {byte(step)}}
			}
			err = g.Commit(ctx, next)
		}
		return err
	})
	// Output:
	// step 1
	// step 2
	// step 3
}
