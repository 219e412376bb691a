//go:build unix

package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weft/weft/internal/launch"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/internal/test/testservice"
	"github.com/weft/weft/proc/elastic"
)

// envPIDs names a folder in which each rank keeps its process's id.
const envPIDs = "WEFT_TEST_PIDS"

func TestMain(m *testing.M) {
	if !testservice.IsRank() {
		m.Run()
		return
	}
	path := filepath.Join(os.Getenv(envPIDs), os.Getenv("WEFT_RANK"))
	if os.WriteFile(path+".new", fmt.Append(nil, os.Getpid()), 0o600) != nil || os.Rename(path+".new", path) != nil {
		os.Exit(2)
	}
	flag.Parse()
	elastic.Main(func(ctx context.Context, g *elastic.Generation) error {
		fmt.Fprintln(os.Stderr, "process", os.Getpid(), "is rank", os.Getenv("WEFT_RANK"))
		return simulate(ctx, g)
	})
}

// answer computes the checksum with no ranks, shards or commits.
func answer(steps int) string {
	cells := make([]byte, shards*cellsPerShard)
	for shard := range shards {
		cells[shard*cellsPerShard] = byte(shard + 1)
	}
	for step := 1; step <= steps; step++ {
		before := append([]byte{cells[len(cells)-1]}, cells...)
		for i := range cells {
			carry := before[i]
			if i%cellsPerShard > 0 {
				carry = cells[i-1]
			}
			cells[i] = cells[i]*5 + (carry<<3 | carry>>5) + byte(step)
		}
	}
	var sum uint64
	for shard := range shards {
		h := uint64(14695981039346656037)
		for _, cell := range cells[shard*cellsPerShard:][:cellsPerShard] {
			h = (h ^ uint64(cell)) * 1099511628211
		}
		sum += h * uint64(2*shard+1)
	}
	return fmt.Sprintf("checksum %016x\n", sum)
}

// A job is the example under the launcher.
type job struct {
	testing.TB
	out, errs    testservice.Log
	pids, shmDir string
	killed       map[int]bool
	status       int
	over         chan struct{}
}

func start(t testing.TB, spec launch.Spec) *job {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	j := &job{TB: t, pids: t.TempDir(), shmDir: t.TempDir(), killed: map[int]bool{}, over: make(chan struct{})}
	spec.Program, spec.Stdout, spec.Stderr = self, &j.out, &j.errs
	spec.Env = append(spec.Env, testservice.AsRank, envPIDs+"="+j.pids, "WEFT_SHM_DIR="+j.shmDir, "GORACE=atexit_sleep_ms=0")
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	go func() {
		defer close(j.over)
		defer j.out.End()
		defer j.errs.End()
		j.status, _ = launch.Run(ctx, spec)
	}()
	t.Cleanup(func() {
		cancel()
		<-j.over
	})
	return j
}

// signal waits for a process of the rank that has had none, and reports false if the job ends first.
func (j *job) signal(rank int, sig syscall.Signal) bool {
	for {
		text, _ := os.ReadFile(filepath.Join(j.pids, strconv.Itoa(rank)))
		if pid, _ := strconv.Atoi(string(text)); pid > 0 && !j.killed[pid] {
			j.killed[pid] = true
			return syscall.Kill(pid, sig) == nil
		}
		select {
		case <-j.over:
			return false
		case <-time.After(200 * time.Microsecond):
		}
	}
}

// stepped waits for a step in a generation after the given one, and returns that generation, or 0 at the job's end.
func (j *job) stepped(after int) int {
	for match := j.out.Next(`^generation (\d+)`); match != nil; match = j.out.Next(`^generation (\d+)`) {
		if n, _ := strconv.Atoi(match[1]); n > after {
			return n
		}
	}
	return 0
}

func (j *job) ends(status int, lastLine, complaint string) {
	j.Helper()
	<-j.over
	if j.status != status || !strings.HasSuffix(j.out.String(), lastLine) || !strings.Contains(j.errs.String(), complaint) {
		j.Fatalf("want status %d, %q last and %q; got status %d after\n%s%s", status, lastLine, complaint, j.status, &j.out, &j.errs)
	}
	if left, _ := os.ReadDir(j.shmDir); len(left) > 0 {
		j.Errorf("the job has left %v", left)
	}
	for pid := range j.killed {
		if syscall.Kill(pid, 0) == nil {
			j.Errorf("process %d remains", pid)
		}
	}
}

func TestTheChecksumIsTheSameWhicheverRanksAreKilled(t *testing.T) {
	const steps = 250
	want, kills := answer(steps), 4
	if testjob.Long() {
		kills = 200
	}
	for name, spec := range map[string]launch.Spec{"shm": {Transport: "shm"}, "tcp": {Transport: "tcp"}, "mixed": {FakeHosts: 2}} {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(7, uint64(name[0])))
			spec.Ranks, spec.Restarts, spec.Args = 4, 1000, []string{"-steps", strconv.Itoa(steps), "-pace", "100us"}
			for kills, victim := kills, 0; kills > 0; {
				j := start(t, spec)
				for going := j.stepped(0) > 0; going && kills > 0; victim = random.IntN(4) {
					for range 1 + random.IntN(2) { // a second meets the forming or the recovery
						time.Sleep(time.Duration(random.IntN(20_000)) * time.Microsecond)
						if j.signal(victim, syscall.SIGKILL) {
							kills--
						}
					}
					going = j.recovered(victim) // until then, a shard may have only one copy
				}
				j.ends(0, want, "")
			}
		})
	}
}

// recovered waits until a process of the rank that has had no signal has been called in a generation,
// and reports false if the job ends first.
func (j *job) recovered(rank int) bool {
	for {
		match := j.errs.Next(fmt.Sprintf(`^process (\d+) is rank %d`, rank))
		if match == nil {
			return false
		}
		if pid, _ := strconv.Atoi(match[1]); !j.killed[pid] {
			return true
		}
	}
}

func TestARankThatLeavesIsReplacedOnlyIfTheJobNeedsIt(t *testing.T) {
	for least, next := range map[string]string{"3": "3 ranks", "2": "2 ranks"} {
		j := start(t, launch.Spec{Ranks: 3, Restarts: 1, Args: []string{"-steps", "1000000", "-pace", "1ms"}, Env: []string{"WEFT_MIN_SIZE=" + least}})
		j.stepped(0)
		j.signal(1, syscall.SIGTERM)
		if match := j.out.Next(`^generation \d+: (\d+ ranks)`); match == nil || match[1] != next {
			t.Fatalf("with at least %s ranks, the job printed\n%s%s", least, &j.out, &j.errs)
		}
		j.signal(0, syscall.SIGKILL)
		if least == "2" {
			j.stepped(0)
			j.signal(0, syscall.SIGKILL)
		}
		j.ends(128+9, "", "because rank 0 was ended by signal 9 (killed), with no restart left of 1")
	}
}

func TestAJobOfOneRankSaysThatItsStateIsLost(t *testing.T) {
	j := start(t, launch.Spec{Ranks: 1, Restarts: 5, Args: []string{"-steps", "1000000", "-pace", "1ms"}})
	j.stepped(0)
	j.signal(0, syscall.SIGKILL)
	j.ends(1, "", "committed state is lost")
	if restarts := strings.Count(j.errs.String(), "; restart"); restarts != 1 {
		t.Errorf("it was started again %d times", restarts)
	}
}

func TestAStoppedJobGoesOnFromItsCheckpointOnOtherRanks(t *testing.T) {
	dir := t.TempDir()
	start(t, launch.Spec{Ranks: 4, Args: []string{"-steps", "25", "-checkpoints", dir}}).ends(0, answer(25), "")
	j := start(t, launch.Spec{Ranks: 3, Args: []string{"-steps", "40", "-checkpoints", dir}})
	j.ends(0, "3 ranks have done step 21\n"+answer(40), "")
}

// BenchmarkKillToNextStep times from the kill of each of four ranks in turn until a step has been committed again.
func BenchmarkKillToNextStep(b *testing.B) {
	j := start(b, launch.Spec{Ranks: 4, Restarts: 1 << 30, Args: []string{"-steps", "1000000000"}})
	var worst time.Duration
	for victim, generation := 0, j.stepped(0); b.Loop(); victim = (victim + 1) % 4 {
		began := time.Now()
		j.signal(victim, syscall.SIGKILL)
		if generation = j.stepped(generation); generation == 0 {
			b.Fatal(&j.errs)
		}
		worst = max(worst, time.Since(began))
	}
	b.ReportMetric(worst.Seconds()*1000, "worst-ms")
}
