package elastic_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testjob"
)

func TestAnyRankIsReplacedAndTheOthersKeepTheirMemory(t *testing.T) {
	for name, env := range map[string]func(rank int) []string{
		"shm":   func(int) []string { return []string{"WEFT_TRANSPORT=shm"} },
		"tls":   func(int) []string { return []string{"WEFT_TRANSPORT=tcp", "WEFT_TLS=1"} },
		"mixed": func(rank int) []string { return []string{"WEFT_HOST=host" + strconv.Itoa(rank/2)} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t, 4)
			j.env = env
			j.startAll(4)
			for i, victim := range []int{2, 0, 1, 0} {
				j.ranks[victim].Kill()
				j.start(victim)
				if step := j.await(0, 1, 2, 3); step != i+2 {
					t.Fatalf("after %d kills the job is at step %d", i+1, step)
				}
			}
			j.finish(0, 1, 2, 3)
			j.ranks[3].Ends(0, "at step 5 in call 5")
		})
	}
}

func TestKillsAtAnyMomentLoseNoCommitAndLeakNothing(t *testing.T) {
	kills := 12
	if testjob.Long() {
		kills = 200
	}
	for _, transport := range []string{"shm", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(19, uint64(transport[0])))
			j := startJob(t, 4, "BUSY=1", "WEFT_TRANSPORT="+transport)
			for kills := kills; kills > 0; {
				victim := random.IntN(3)
				for range 1 + random.IntN(3) { // the later ones meet the forming and the recovery
					time.Sleep(time.Duration(random.IntN(25_000)) * time.Microsecond)
					j.ranks[victim].Kill()
					j.start(victim)
					kills--
				}
				j.ranks[victim].Await("committed")
			}
			j.finish(0, 1, 2, 3)

			held := regexp.MustCompile(`holding (\d+) (\d+) (\d+)`).FindAllStringSubmatch(j.ranks[3].String(), -1)
			for i, what := range []string{"goroutines", "files", "segments"} {
				first, _ := strconv.Atoi(held[0][i+1])
				last, _ := strconv.Atoi(held[len(held)-1][i+1])
				if last > first+8 { // links open, and goroutines end, in their own time
					t.Errorf("the rank that survived has gone from %d %s to %d", first, what, last)
				}
			}
			if left, err := os.ReadDir(j.ShmDir); len(left) > 0 || err != nil {
				t.Errorf("the job has left %v (%v)", left, err)
			}
		})
	}
}

func TestAJobGoesOnWithoutARankAndTakesItBack(t *testing.T) {
	t.Parallel()
	j := startJob(t, 4, "WEFT_MIN_SIZE=2")
	j.ranks[1].Kill()
	j.await(0, 2, 3)
	j.ranks[2].Kill() // it held the other copies of rank 1's first shards
	j.await(0, 3)
	j.start(2)
	if step := j.await(0, 2, 3); step != 4 {
		t.Errorf("the job is at step %d", step)
	}
	j.finish(0, 2, 3)
}

func TestRanksJoinAndLeaveTogetherAndHandOverTheirShards(t *testing.T) {
	t.Parallel()
	j := startJob(t, 2, "WEFT_MIN_SIZE=1", "WEFT_MAX_SIZE=5")
	j.start(4)
	j.start(2)
	j.await(0, 1, 2, 4)
	j.Start(5).Ends(1, "WEFT_RANK", "from 0 to 4")
	j.Start(5, "WEFT_MAX_SIZE=9").Ends(1, "there is no rank 5 in a job of at most 5")
	j.ranks[1].Say("leave")
	j.ranks[2].Say("leave")
	j.ranks[1].Ends(0)
	j.ranks[2].Ends(0)
	j.await(0, 4)

	j.ranks[0].Say("leave") // and the meeting point with it
	j.ranks[0].Ends(0)
	before := j.await(4)
	j.start(0)
	if step := j.await(0, 4); step != before+1 {
		t.Errorf("the job went from step %d to %d", before, step)
	}
	j.finish(0, 4)
}

func TestAJobAtItsLeastSizeWaitsThroughARollingRestart(t *testing.T) {
	t.Parallel()
	j := startJob(t, 3)
	for _, rank := range []int{2, 1, 0} {
		j.ranks[rank].Say("leave")
		j.ranks[rank].Ends(0)
		j.start(rank)
		j.await(0, 1, 2)
	}
	for _, rank := range []int{2, 1, 0} {
		j.ranks[rank].Say("leave")
		j.ranks[rank].Ends(0)
	}
}

func TestLosingBothCopiesFailsTheJobAndSaysSo(t *testing.T) {
	t.Parallel()
	j := startJob(t, 4)
	j.ranks[1].Kill()
	j.ranks[2].Kill()
	j.start(1)
	j.start(2)
	for _, p := range j.ranks {
		p.Ends(1, "committed state is lost: both copies of shards 1, 5, 9 of step 1 have died with their ranks")
	}
}

func TestAWholeHostCanDie(t *testing.T) {
	t.Parallel()
	j := newJob(t, 5)
	j.env = func(rank int) []string { return []string{"WEFT_HOST=" + "aabbb"[rank:rank+1]} }
	j.startAll(5)
	for i, host := range [][]int{{2, 3, 4}, {0, 1}} {
		for _, rank := range host {
			j.ranks[rank].Kill()
		}
		for _, rank := range host {
			j.start(rank)
		}
		if step := j.await(0, 1, 2, 3, 4); step != i+2 {
			t.Fatalf("the job is at step %d", step)
		}
	}
	j.finish(0, 1, 2, 3, 4)
}

func TestAJobThatHasLostItsStateGoesBackToItsCheckpoint(t *testing.T) {
	t.Parallel()
	j := startJob(t, 3, "CHECKPOINTS="+testenv.TempDir(t))
	j.ranks[1].Kill()
	j.ranks[2].Kill()
	j.start(1)
	j.start(2)
	if step := j.await(0, 1, 2); step != 2 {
		t.Errorf("the job is at step %d", step)
	}
	j.finish(0, 1, 2)
	j.ranks[0].Ends(0, "going back to the checkpoint", "both copies")
}

func TestAKillDuringACheckpointLeavesOneWhole(t *testing.T) {
	t.Parallel()
	dir, last := testenv.TempDir(t), 0
	for i := range 8 {
		size := 1 + i%3
		j := newJob(t, size, "BUSY=1", "CHECKPOINTS="+dir)
		j.startAll(size)
		restored, _ := strconv.Atoi(regexp.MustCompile(`restored (\d+)`).FindStringSubmatch(j.ranks[0].String())[1])
		if restored < last {
			t.Fatalf("step %d was in a checkpoint, and the next job has restored step %d", last, restored)
		}
		time.Sleep(time.Duration(i) * 700 * time.Microsecond)
		for rank := range size {
			j.ranks[rank].Kill()
		}
		steps := regexp.MustCompile(`committed (\d+)`).FindAllStringSubmatch(j.ranks[0].String(), -1)
		last, _ = strconv.Atoi(steps[len(steps)-1][1])
		last-- // whose checkpoint came before that commit
		if files, _ := os.ReadDir(dir); len(files) > 2 {
			t.Fatalf("the folder has %v", files)
		}
	}
}

func TestARankThatCrashesAtEveryStartEndsTheJob(t *testing.T) {
	for _, c := range []struct {
		rank  int
		crash string
	}{{0, "exit"}, {1, "error"}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			t.Parallel()
			j := newJob(t, 2)
			j.start(1 - c.rank)
			for range 10 {
				j.start(c.rank, "CRASH="+c.crash)
				if c.crash == "exit" {
					j.ranks[c.rank].Ends(3)
				} else {
					j.ranks[c.rank].Ends(1, "weft: rank 1: out of cheese")
				}
			}
			j.start(c.rank, "CRASH="+c.crash)
			for _, p := range j.ranks {
				p.Ends(1, fmt.Sprintf("rank %d crashes at every start", c.rank))
			}
		})
	}
}

func TestWaitingForAGenerationEndsWithTheReason(t *testing.T) {
	t.Parallel()
	const brief = "WEFT_JOIN_TIMEOUT=1s"
	j := newJob(t, 3)
	j.Start(1, "WEFT_JOIN_TIMEOUT=50ms").Ends(1, "WEFT_JOIN_TIMEOUT", "WEFT_ROOT")
	j.startAll(3)
	j.Start(1, "WEFT_SECRET=another").Ends(1, "wrong WEFT_SECRET")
	j.Start(0).Ends(1, "is there another rank 0")
	j.Start(2, brief).Ends(1, "another process is rank 2")
	j.ranks[1].Kill()
	j.ranks[2].Kill()
	j.Start(2, brief).Ends(1, "missing rank 1")
}
