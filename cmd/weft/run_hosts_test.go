package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestADryRunPlacesRanksOnHostsWithoutContactingThem(t *testing.T) {
	file := filepath.Join(t.TempDir(), "hosts")
	if err := os.WriteFile(file, []byte("a slots=2\nme@b\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, args := range map[string][]string{
		"0 a\n1 a\n2 b\n":    {"--hostfile", file},
		"0 n1\n1 n2\n2 n1\n": {"--hosts", "n[1-2]", "-np", "3"},
	} {
		args = slices.Concat([]string{"run", "--dry-run", "--ssh", "./absent"}, args, []string{"./absent"})
		if status, stdout, stderr := runWeft(t, args...); status != 0 || stdout != want {
			t.Errorf("weft %q: status %d, stdout %q, stderr %q", args, status, stdout, stderr)
		}
	}
}

func TestAMistakeAboutHostsIsNamed(t *testing.T) {
	for line, want := range map[string]string{
		"--hosts a --hostfile f":     "not both",
		"--hosts=":                   "no host",
		"--hosts -oProxyCommand=x":   "-oProxyCommand",
		"--hostfile ./absent":        "absent",
		"--ship":                     "--ship needs --hosts",
		"--hosts a --fake-hosts 1":   "fake hosts",
		"--hosts a --ship --agent w": "both ship",
		"--hosts a --ssh 'ssh":       "closing quote",
		"-x WEFT_TEST_NEVER_SET":     "not set",
		"-x =1":                      "names no variable",
	} {
		if err := new(runOptions).parse(strings.Fields(line + " prog")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func TestTheSSHFlagWinsOverTheVariable(t *testing.T) {
	t.Setenv("WEFT_SSH", ` "C:\my ssh"  -o 'A b'=é '' `)
	for line, want := range map[string][]string{
		"--hosts a prog":           {`C:\my ssh`, "-o", "A b=é", ""},
		"--hosts a --ssh rsh prog": {"rsh"},
	} {
		var o runOptions
		if err := o.parse(strings.Fields(line)); err != nil || !slices.Equal(o.hosts.remote.SSH, want) {
			t.Errorf("%s: got %q, %v; want %q", line, o.hosts.remote.SSH, err, want)
		}
	}
}

func TestChosenVariablesGoToWhereTheRanksRun(t *testing.T) {
	t.Setenv("MINE", "a,b")
	want := []string{"MINE=a,b", "NEW=c,d=e", "EMPTY="}
	var here, there runOptions
	const line = "-x MINE -x NEW=c,d=e --env EMPTY= -np 1 prog"
	if err := here.parse(strings.Fields(line)); err != nil || !slices.Equal(here.spec.Env, want) {
		t.Errorf("on this host: got %q, %v", here.spec.Env, err)
	}
	if err := there.parse(strings.Fields("--hosts a " + line)); err != nil || !slices.Equal(there.hosts.remote.Env, want) || there.spec.Env != nil {
		t.Errorf("on another: got %+v, %v", there, err)
	}
}
