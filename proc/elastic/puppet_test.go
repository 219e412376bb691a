package elastic_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/weft/weft/internal/test/testservice"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
	"github.com/weft/weft/proc/elastic"
)

func TestMain(m *testing.M) {
	if testservice.IsRank() {
		runPuppet()
		return
	}
	m.Run()
}

const shards = 12

// contents returns what a shard holds at a step. Some are empty, and some too long to be sent at once.
func contents(step int64, shard int) []byte {
	return bytes.Repeat([]byte{byte(step), byte(step >> 8), byte(shard)}, []int{0, 1, 50, 30_000}[(int(step)+shard)%4])
}

func stateAt(step int64, world *proc.Comm) elastic.State {
	state := elastic.State{Step: step, Shards: map[int][]byte{}}
	for shard := world.Rank(); shard < shards; shard += world.Size() {
		state.Shards[shard] = contents(step, shard)
	}
	return state
}

func checkWhole(state elastic.State) error {
	for shard := range shards {
		if data, ok := state.Shards[shard]; state.Step > 0 && (!ok || !bytes.Equal(data, contents(state.Step, shard))) {
			return fmt.Errorf("shard %d is not that of step %d", shard, state.Step)
		}
	}
	return nil
}

// runPuppet commits one step in each generation, or with BUSY one after another, and checks all that it
// restores. Its input can say "leave", or "finish". With CRASH it does that as each generation begins.
func runPuppet() {
	ctx, leave := context.WithCancel(context.Background())
	var finishing atomic.Bool
	finish := make(chan struct{})
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			if lines.Text() == "leave" {
				leave()
			} else if !finishing.Swap(true) {
				close(finish)
			}
		}
		os.Exit(1) // the test has gone
	}()
	calls := 0
	err := elastic.Run(ctx, func(ctx context.Context, g *elastic.Generation) error {
		calls++
		switch os.Getenv("CRASH") {
		case "exit":
			os.Exit(3)
		case "error":
			return errors.New("out of cheese")
		}
		restore := g.Restore
		if dir := os.Getenv("CHECKPOINTS"); dir != "" {
			restore = func(ctx context.Context, wanted func(int) bool) (elastic.State, error) {
				return g.Resume(ctx, dir, wanted)
			}
		}
		state, err := restore(ctx, nil)
		if err != nil {
			return err
		}
		if err := checkWhole(state); err != nil {
			panic(err)
		}
		files, _ := os.ReadDir("/proc/self/fd")
		maps, _ := os.ReadFile("/proc/self/maps")
		fmt.Println("generation", g.Number, "restored", state.Step, "holding", runtime.NumGoroutine(), len(files), bytes.Count(maps, []byte("weft-")))
		for step, done := state.Step+1, false; !done; step++ {
			if err := g.Commit(ctx, stateAt(step, g.World)); err != nil {
				return err
			}
			fmt.Println("generation", g.Number, "committed", step)
			if dir := os.Getenv("CHECKPOINTS"); dir != "" {
				if err := g.Checkpoint(ctx, dir); err != nil {
					return err
				}
			}
			if done, err = coll.AllreduceOne(ctx, g.World, finishing.Load() || os.Getenv("BUSY") == "", proc.And); err != nil {
				return err
			}
			if step == state.Step+1 {
				fmt.Printf("rank %d of %v at step %d in call %d\n", g.World.Rank(), g.Members, step, calls)
			}
		}
		select {
		case <-finish:
		case <-ctx.Done(): // a nil must then not count as having finished
		}
		return nil
	})
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

// A job is a test's puppets, by rank.
type job struct {
	*testservice.Service
	t     *testing.T
	ranks map[int]*testservice.Process
	env   func(rank int) []string
}

// startJob returns once the first generation has committed.
func startJob(t *testing.T, size int, env ...string) *job {
	j := newJob(t, size, env...)
	j.startAll(size)
	return j
}

func newJob(t *testing.T, size int, env ...string) *job {
	service := testservice.New(t, append([]string{"WEFT_SIZE=" + strconv.Itoa(size)}, env...))
	return &job{service, t, map[int]*testservice.Process{}, func(int) []string { return nil }}
}

func (j *job) startAll(size int) {
	j.t.Helper()
	var all []int
	for rank := range size {
		j.start(rank)
		all = append(all, rank)
	}
	j.await(all...)
}

func (j *job) start(rank int, env ...string) {
	j.ranks[rank] = j.Start(rank, append(j.env(rank), env...)...)
}

// await waits until each of the members has committed in a generation of just those, and returns the step.
func (j *job) await(members ...int) (step int) {
	j.t.Helper()
	for i, rank := range members {
		step, _ = strconv.Atoi(j.ranks[rank].Await(fmt.Sprintf(`^rank %d of %s at step (\d+)`, i, regexp.QuoteMeta(fmt.Sprint(members))))[1])
	}
	return step
}

// finish ends the job well, and checks that no generation has restored less than an earlier one committed.
func (j *job) finish(members ...int) {
	j.t.Helper()
	for _, rank := range members {
		j.ranks[rank].Say("finish")
	}
	for _, rank := range members {
		j.ranks[rank].Ends(0)
	}
	type event struct{ generation, step int }
	committed, restored := map[int]int{}, map[event]bool{}
	for _, m := range regexp.MustCompile(`generation (\d+) (committed|restored) (\d+)`).FindAllStringSubmatch(j.Output(), -1) {
		generation, _ := strconv.Atoi(m[1])
		step, _ := strconv.Atoi(m[3])
		if m[2] == "committed" {
			committed[generation] = max(committed[generation], step)
		} else {
			restored[event{generation, step}] = true
		}
	}
	for r := range restored {
		for generation, step := range committed {
			if generation < r.generation && step > r.step {
				j.t.Errorf("generation %d committed step %d, and generation %d restored step %d", generation, step, r.generation, r.step)
			}
		}
	}
}
