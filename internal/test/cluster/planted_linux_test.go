package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/weft/weft/internal/test/testhost"
	"github.com/weft/weft/proc"
)

// These tests plant bugs in the heat example, and want each tool to name the rank and the line.

// plants are lines of the example, and what to put before each. $BUG chooses among the bugs, and a
// comment marks each line that a tool should name.
var plants = map[string]map[string]string{
	"halo.go": {
		"		if err := halo.Start();": `
		if has("slow", 2) { compute() }
		if has("stuck", 2) { <-ctx.Done() } // @stuck
		if has("crash", 2) && crashIsDue() { panic("planted") }
		if has("tag", 2) { proc.Recv(ctx, world, 1, 2, t.row(0)) } // @tag
		if has("tag", 1) { proc.Send(ctx, world, 2, 3, t.row(1)) }
		if has("stray", 1) { proc.Send(ctx, world, 2, 3, t.row(1)) } // @stray
		if has("reuse", 2) { r := proc.Isend(world, 1, 9, t.row(1)); t.row(1)[1]++; r.Wait(ctx); t.row(1)[1]-- } // @reuse
		if has("reuse", 1) { proc.Recv(ctx, world, 2, 9, make([]float64, 10)) }`,
		"	return window.Free(ctx)": `
	if has("skip", 0) { return nil }
	if has("skip", world.Rank()) { return window.Free(ctx) } // @free`,
		`	"github.com/weft/weft/osc"`: `
	"github.com/weft/weft/proc"`,
	},
	"main.go": {
		"		return run(ctx, world, p": `
		setWorld(world)`,
		"			if cells, _, err = proc.RecvAlloc[float64]": `
			if has("skip", 0) { proc.RecvAlloc[float64](ctx, world, rank, tagTile) } // @gather`,
		"	plate, err := gather(ctx, g, mine": `
	if has("quiet skip", world.Rank()) && world.Rank() != 3 { bcast(ctx, world) }`,
	},
}

const plantedHelpers = `package main

import ("context"; "os"; "time"; "github.com/weft/weft/proc"; "github.com/weft/weft/proc/coll")

func init() { println("started") }

var world *proc.Comm

func setWorld(c *proc.Comm) { world = c }

func has(bug string, rank int) bool { return os.Getenv("BUG") == bug && world.Rank() == rank }

func bcast(ctx context.Context, world *proc.Comm) { coll.Bcast(ctx, world, 0, []int32{1}) } // @bcast

var steps, sum int

func crashIsDue() bool { steps++; return steps == 5 }

//go:noinline
func compute() {
	for range 20_000_000 { sum = sum*31 + 7 }
	time.Sleep(50 * time.Millisecond)
}
`

// buildPlanted returns what each mark stands for, as pairs for a strings.Replacer.
var buildPlanted = sync.OnceValues(func() (marks []string, err error) {
	source, err := filepath.Abs(heatPackage)
	if err != nil {
		return nil, err
	}
	texts, overlay := map[string]string{"bugs.go": plantedHelpers}, map[string]string{}
	for name, insertions := range plants {
		data, err := os.ReadFile(filepath.Join(source, name))
		if err != nil {
			return nil, err
		}
		texts[name] = string(data)
		for line, before := range insertions {
			if !strings.Contains(texts[name], "\n"+line) {
				return nil, fmt.Errorf("%s has no line %q", name, line)
			}
			texts[name] = strings.Replace(texts[name], "\n"+line, before+"\n"+line, 1)
		}
	}
	for name, text := range texts {
		for i, line := range strings.Split(text, "\n") {
			if _, mark, marked := strings.Cut(line, "// @"); marked {
				marks = append(marks, "@"+mark, fmt.Sprint(name, ":", i+1))
			} else if strings.Contains(line, "halo.Wait(ctx)") {
				marks = append(marks, "@halo", fmt.Sprint(name, ":", i+1))
			}
		}
		overlay[filepath.Join(source, name)] = filepath.Join(bin, name)
		check(os.WriteFile(filepath.Join(bin, name), []byte(text), 0o600))
	}
	data, _ := json.Marshal(map[string]any{"Replace": overlay})
	check(os.WriteFile(bin+"/overlay.json", data, 0o600))
	if output, err := exec.Command("go", "build", "-overlay", bin+"/overlay.json", "-o", bin+"/planted", heatPackage).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, output)
	}
	return marks, nil
})

// A launched job is one of four ranks.
type launched struct {
	signal func(os.Signal)
	output func() string
	wait   func() (*os.ProcessState, string)
}

type launcher func(t *testing.T, args ...string) launched

func launchHere(t *testing.T, args ...string) launched {
	log, err := os.Create(filepath.Join(t.TempDir(), "output"))
	check(err)
	defer log.Close()
	cmd := exec.CommandContext(t.Context(), built(t, "weft"), append([]string{"run", "-n", "4"}, args...)...)
	cmd.Stdout, cmd.Stderr = log, log
	check(cmd.Start())
	output := func() string {
		text, err := os.ReadFile(log.Name())
		check(err)
		return string(text)
	}
	return launched{func(s os.Signal) { check(cmd.Process.Signal(s)) }, output, func() (*os.ProcessState, string) {
		_ = cmd.Wait() // the state keeps the result
		return cmd.ProcessState, output()
	}}
}

// hereAndAcross runs a test on this host, and then on two test hosts from a third.
func hereAndAcross(t *testing.T, test func(t *testing.T, launch launcher, want func(output string, patterns ...string) bool)) {
	t.Parallel()
	marks, err := buildPlanted()
	if err != nil {
		t.Fatal(err)
	}
	matches := func(output string, patterns ...string) bool {
		return !slices.ContainsFunc(patterns, func(p string) bool {
			return !regexp.MustCompile(strings.NewReplacer(marks...).Replace(p)).MatchString(output)
		})
	}
	t.Run("here", func(t *testing.T) { test(t, launchHere, matches) })
	t.Run("across hosts", func(t *testing.T) {
		hosts := testhost.Hosts(t, 3)
		env := startSSH(t, hosts)
		test(t, func(t *testing.T, args ...string) launched {
			p := hosts[0].Start(env, slices.Concat([]string{built(t, "weft"), "run", "--hosts", "node1:2,node2:2"}, args)...)
			return launched{p.Signal, p.Output, p.Wait}
		}, matches)
	})
}

func planted(bug string, options ...string) []string {
	return append(options, "-x", "BUG="+bug, bin+"/planted", "-size", "16", "-steps", "10")
}

// A traced event is one of trace.json.
type traced struct {
	Name, Ph string
	Pid, ID  int
	Ts       float64
	Args     struct{ At, Outcome string }
}

func readTrace(t *testing.T, dir string) []traced {
	t.Helper()
	var trace struct{ TraceEvents []traced }
	data, err := os.ReadFile(filepath.Join(dir, "trace.json"))
	if err == nil {
		err = json.Unmarshal(data, &trace)
	}
	if err != nil {
		t.Fatal(err)
	}
	return trace.TraceEvents
}

// wantFlows checks those of ten steps and the gathering. With clocks that are aligned, none runs
// backwards. The ranks of test hosts take theirs for different ones.
func wantFlows(t *testing.T, dir string) {
	t.Helper()
	starts, arrived := map[int]traced{}, 0
	for _, e := range readTrace(t, dir) {
		switch e.Ph {
		case "s":
			starts[e.ID] = e
		case "f":
			arrived++
			if s := starts[e.ID]; s.Pid == e.Pid || e.Ts < s.Ts {
				t.Errorf("%+v flows to %+v", s, e)
			}
		}
	}
	if want := 10*8 + 3; arrived != want {
		t.Errorf("%d flows, want %d", arrived, want)
	}
}

func TestAProfileNamesTheSlowRank(t *testing.T) {
	hereAndAcross(t, func(t *testing.T, launch launcher, matches func(string, ...string) bool) {
		dir := filepath.Join(t.TempDir(), "a new folder")
		state, output := launch(t, planted("slow", "--profile", dir)...).wait()
		if !state.Success() || !matches(output, "waited most for rank 2:", `\nweft: line .*\nweft: @halo +Halo.Wait +40 `) {
			t.Fatalf("%v:\n%s", state, output)
		}
		wantFlows(t, dir)
		names, _ := filepath.Glob(filepath.Join(dir, "*"))
		if got := strings.ReplaceAll(strings.Join(names, " "), dir+"/", ""); got != "rank-0.pprof rank-1.pprof rank-2.pprof rank-3.pprof trace.json traffic.svg" {
			t.Errorf("the folder has %s", got)
		}
		data, _ := os.ReadFile(filepath.Join(dir, "rank-2.pprof"))
		if cpu, err := profile.ParseData(data); err != nil || !strings.Contains(cpu.String(), "main.compute") {
			t.Errorf("rank 2's CPU profile: %v\n%v", err, cpu)
		}
	})
}

// waitInACycle is a rank that handles no signal.
func waitInACycle() {
	j, err := proc.Init(context.Background())
	check(err)
	fmt.Println("joined")
	_, err = proc.Recv(context.Background(), j.World(), (j.World().Rank()+1)%j.World().Size(), 0, []byte{})
	check(err)
}

func init() { roles["wait"] = waitInACycle }

func TestAProfileOutlastsAPanicAndAKill(t *testing.T) {
	hereAndAcross(t, func(t *testing.T, launch launcher, matches func(string, ...string) bool) {
		dir := t.TempDir()
		state, output := launch(t, planted("crash", "--profile", dir)...).wait()
		crashed := slices.DeleteFunc(readTrace(t, dir), func(e traced) bool { return e.Pid != 2 || e.Name != "Halo.Wait" })
		if state.ExitCode() != 2 || len(crashed) != 4 || !matches(output, "@halo +Halo.Wait") {
			t.Errorf("%v, with %d calls on rank 2:\n%s", state, len(crashed), output)
		}

		// These ranks are killed inside a call, by the signal that a timeout sends.
		j := launch(t, "--profile", dir, self, "wait")
		eventually(t, "the ranks", func() bool { return strings.Count(j.output(), "joined") == 4 })
		eventually(t, "their waits", func() bool {
			j.signal(syscall.SIGQUIT)
			return strings.Contains(j.output(), "ranks 0-3 wait in a cycle")
		})
		j.signal(syscall.SIGTERM)
		state, output = j.wait()
		if _, err := os.Stat(dir + "/rank-3.pprof"); err != nil || !slices.ContainsFunc(readTrace(t, dir), func(e traced) bool { return e.Name == "Recv" && e.Args.Outcome == "never returned" }) {
			t.Errorf("%v, %v:\n%s", state, err, output)
		}
	})
}

func TestRecordsFromAnotherLauncherAreMerged(t *testing.T) {
	t.Parallel()
	hosts, dirs := testhost.Hosts(t, 2), []string{t.TempDir(), t.TempDir()}
	var ranks job
	for rank := range 4 {
		env := []string{fmt.Sprint("WEFT_RANK=", rank), "WEFT_SIZE=4", root, secret, "WEFT_PROFILE=" + dirs[rank/2]}
		ranks = append(ranks, hosts[rank/2].Start(env, built(t, "heat"), "-size", "16", "-steps", "10"))
	}
	ranks.success(t)
	wantOnce(t, hosts[0].Start(nil, built(t, "weft"), "profile", dirs[0], dirs[1]).Success(), "halo.go:25 ")
	wantFlows(t, dirs[0])
}

func TestAHangReportOpensWithTheCulprit(t *testing.T) {
	hereAndAcross(t, func(t *testing.T, launch launcher, matches func(string, ...string) bool) {
		for bug, conclusion := range map[string]string{
			"stuck": "rank 2 is outside weft, at @stuck, while ranks 0, 3 wait for it",
			"tag":   "rank 2 waits at @tag in Recv from rank 1 with tag 2, and holds a message from rank 1 with tag 3: is the tag wrong.",
			"skip":  `rank 0 has not reached collective 22 on window \w+ \(Free, in which ranks 1-3 wait at @free\); it waits at @gather in RecvAlloc from rank 1 with tag 1`,
		} {
			j := launch(t, append(planted(bug), fmt.Sprint("-window=", bug == "skip"))...)
			eventually(t, "the ranks", func() bool { return strings.Contains(j.output(), "started") })
			eventually(t, conclusion, func() bool {
				j.signal(syscall.SIGQUIT)
				return matches(j.output(), "at present:\nweft: "+conclusion+"\n")
			})
			j.signal(syscall.SIGTERM)
			j.wait()
		}
	})
}

func TestCheckingNamesTheRankAndTheLine(t *testing.T) {
	hereAndAcross(t, func(t *testing.T, launch launcher, matches func(string, ...string) bool) {
		for bug, finding := range map[string]string{
			"reuse":      `a buffer changed while in flight: that of Isend at @reuse" lib=weft rank=2`,
			"stray":      "a message was never received: rank 1 sent 80 bytes at @stray to rank 2 with tag 3",
			"quiet skip": "a collective was skipped: rank 3 never reached collective 3 on the world, as which rank . calls Bcast .* at @bcast",
		} {
			if state, output := launch(t, planted(bug, "--check")...).wait(); state.ExitCode() != 1 || !matches(output, finding) {
				t.Errorf("%s: %v:\n%s", bug, state, output)
			}
		}
		if state, output := launch(t, append(planted("none", "--check"), "-window")...).wait(); !state.Success() || strings.Contains(output, "ERROR") {
			t.Errorf("with no bug: %v:\n%s", state, output)
		}
	})
}
