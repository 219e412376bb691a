//go:build unix

package launch

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestRanksKnowTheirPlaceOnTheirHost(t *testing.T) {
	const script = `echo $WEFT_RANK $WEFT_LOCAL_RANK/$WEFT_LOCAL_SIZE`
	wantLines(t, run(t, shell(t, 2, script)).stdout, "0 0/2", "1 1/2")
	wantLines(t, run(t, across(t, "a b a", script)).stdout, "0 0/2", "1 0/1", "2 1/2")
	pretended := shell(t, 3, script)
	pretended.FakeHosts = 2
	wantLines(t, run(t, pretended).stdout, "0 0/2", "1 1/2", "2 0/1")
}

func TestProgramsOfOneNameStayApartWhenSent(t *testing.T) {
	spec := across(t, "a a b", "")
	var paths []string
	for _, role := range []string{"master", "worker"} {
		path := filepath.Join(t.TempDir(), "app")
		if err := os.WriteFile(path, []byte("#!/bin/sh\necho $WEFT_RANK $HOST "+role+" $1\n"), 0o700); err != nil {
			t.Fatal(err)
		}
		paths = append(paths, path)
	}
	spec.Program, spec.Args, spec.Others = paths[0], []string{"m"}, []App{{Program: paths[1], Args: []string{"w"}, Ranks: 2}}
	spec.Remote.Ship, spec.Remote.Agent = true, ""
	r := run(t, spec)
	r.want(t, 0)
	wantLines(t, r.stdout, "0 a master m", "1 a worker w", "2 b worker w")
}

func TestOnlyAFewLoginsAreUnderWayAtOnce(t *testing.T) {
	var names []string
	for i := range maxLogins + 4 {
		names = append(names, "n"+strconv.Itoa(i))
	}
	spec := across(t, strings.Join(names, " "), ":")
	// Each login lasts until the limit has been reached, and fails if it is exceeded.
	const jumpHost = `cd "$1"; limit=$2; shift 2; : >$$
		until [ -e .full ]; do [ $(ls | wc -l) -lt $limit ] && sleep 0.05 || { sleep 0.1; : >.full; }; done
		[ $(ls | wc -l) -le $limit ] || exit 255
		rm $$; exec "$@"`
	spec.Remote.SSH = append([]string{"sh", "-c", jumpHost, "sh", t.TempDir(), strconv.Itoa(maxLogins)}, spec.Remote.SSH...)
	run(t, spec).want(t, 0)
}
