package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

func TestAColonStartsAProgramOnlyBeforeANumberOfRanks(t *testing.T) {
	for line, want := range map[string]string{
		"":                             "[] []",
		"a : b :":                      "[a : b :] []",
		": -name x -n 2":               "[: -name x -n 2] []",
		": -x y : z -n 2":              "[: -x y : z -n 2] []",
		"a: -n 2 b":                    "[a: -n 2 b] []",
		"a : -n 2 w":                   "[a] [{w [] 2}]",
		": : -np=2 w -n 5 : : -n3 v :": "[:] [{w [-n 5 :] 2} {v [:] 3}]",
	} {
		own, others, err := splitApps(strings.Fields(line))
		if got := fmt.Sprint(own, others); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", line, got, err, want)
		}
	}
}

func TestSeveralProgramsFormOneJob(t *testing.T) {
	status, stdout, stderr := runWeft(t, "run", "--tag-output",
		"-n", "1", self(t), rankWord, "parent", self(t), rankWord, "echo", "a", ":", "b", ":", "-n", "2", self(t), rankWord, "parent")
	want := []string{"[0]   \"\" [\"a\" \":\" \"b\"]\n", "[0] rank 0 of 3\n", "[1] rank 1 of 3\n", "[2] rank 2 of 3\n"}
	if status != 0 || !slices.Equal(slices.Sorted(strings.Lines(stdout)), want) {
		t.Fatalf("status %d, stdout %q, stderr %q", status, stdout, stderr)
	}
}

func TestOptionsOfOtherLaunchersPlaceRanks(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"h": "a slots=2\n", "g": "b\nc\nb\n"} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for line, want := range map[string]string{
		"-hostfile h":                               "a a",
		"-machinefile h -f g":                       "a a b c b",
		"-host a,b":                                 "a b",
		"-H a -H b:2":                               "a b b",
		"--hosts a --hosts b":                       "a b",
		"-hostfile g -npernode 2":                   "b b c c",
		"-hosts a:4,b -ppn 1 -n 3":                  "a b a",
		"--per-host 2 --fake-hosts 2":               "fake0 fake0 fake1 fake1",
		"--oversubscribe --allow-run-as-root -np 1": "localhost",
		"-H a,b -n 1 first : -n 2":                  "a b a",
	} {
		var o runOptions
		if err := o.parse(strings.Fields(line + " prog")); err != nil {
			t.Errorf("%s: %v", line, err)
			continue
		}
		var hosts []string
		for rank := range o.spec.Ranks {
			hosts = append(hosts, o.spec.Host(rank))
		}
		if got := strings.Join(hosts, " "); got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}

func TestWhatOtherLaunchersTakeIsRefusedWithTheWayToSayIt(t *testing.T) {
	for line, want := range map[string]string{
		"--mca btl tcp p":          "no option --mca: choose the transport with --transport",
		"-genv A 1 p":              "no option -genv: give each variable as -x",
		"-env A 1 p":               "no option -env: give each variable as -x",
		"--map-by=node p":          "no option --map-by: place ranks",
		"-nolocal p":               "no option -nolocal",
		"-xterm 0 p":               "no option -xterm",
		"-novm p":                  "unknown option -novm",
		"--bind-to socket p":       "core or none",
		"--grace 0 p":              "positive time",
		"p : -n 2 q":               "each needs its -n",
		"-n 1 p : -n 2":            "no program to run after the colon",
		"-n 1 p : -n 0 q":          "1 or more",
		"-n 1 p : -n 2 -host b q":  "only -n may stand: unknown option -host",
		"-n 1 p : -host b -np 2 q": "only -n may stand: unknown option -host",
		"-n 65536 p : -n 1 q":      "65537 ranks",
	} {
		if err := new(runOptions).parse(strings.Fields(line)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func TestEachOtherNameStandsForAnOption(t *testing.T) {
	flags := new(runOptions).flags()
	for name, option := range synonyms {
		if flags.Lookup(option) == nil {
			t.Errorf("-%s stands for --%s, which does not exist", name, option)
		}
	}
	flags.VisitAll(func(f *pflag.Flag) {
		if _, err := mpirunOption("--" + f.Name); err != nil {
			t.Error(err)
		}
	})
}

func TestTheGraceCanBeSet(t *testing.T) {
	var o runOptions
	if err := o.parse(strings.Fields("--grace 30s prog")); err != nil || o.spec.Grace != 30*time.Second {
		t.Fatalf("got %v, %v", o.spec.Grace, err)
	}
}
