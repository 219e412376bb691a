package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// playParent is a rank that prints its place. If there is a command, rank 0 runs it while the others wait.
func playParent(command []string) {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		fmt.Println("rank", world.Rank(), "of", world.Size())
		if world.Rank() == 0 && len(command) > 0 {
			child := exec.Command(command[0], command[1:]...)
			child.Stdout, child.Stderr = os.Stdout, os.Stderr
			if err := child.Run(); err != nil {
				return err
			}
		}
		return coll.Barrier(ctx, world)
	})
}

// wantRanks runs a job of two, and counts the ranks that report each size of job.
func wantRanks(t *testing.T, bySize map[int]int, program ...string) (stdout string) {
	t.Helper()
	status, stdout, stderr := runWeft(t, append([]string{"run", "-n", "2"}, program...)...)
	for size, want := range bySize {
		if status != 0 || strings.Count(stdout, fmt.Sprintf(" of %d\n", size)) != want {
			t.Fatalf("want %d ranks in jobs of %d; got status %d, stdout %q, stderr %q", want, size, status, stdout, stderr)
		}
	}
	return stdout
}

func TestAProgramThatARankStartsRunsAlone(t *testing.T) {
	weft := self(t)
	wantRanks(t, map[int]int{2: 2, 1: 2}, weft, rankWord, "parent", weft, rankWord, "parent", weft, rankWord, "parent")
	info := wantRanks(t, map[int]int{2: 2}, weft, rankWord, "parent", weft, "info")
	if !regexp.MustCompile(`(?m)^WEFT_SIZE +1$`).MatchString(info) {
		t.Errorf("weft info printed:\n%s", info)
	}
}

func TestARankCanLaunchAJobOfItsOwn(t *testing.T) {
	weft := self(t)
	wantRanks(t, map[int]int{2: 4, 1: 0}, weft, rankWord, "parent", weft, "run", "-n", "2", weft, rankWord, "parent")
}

func TestProgramsThatAShellRunsInTurnEachJoin(t *testing.T) {
	wantRanks(t, map[int]int{2: 4, 1: 0}, testenv.Program(t, "sh"), "-c", `"$@" && "$@"`, "sh", self(t), rankWord, "parent")
}
