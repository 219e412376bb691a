package cluster

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// roles are the programs that the test binary can be, by its first argument.
var roles = map[string]func(){
	"survey":  survey,
	"collide": collide,
	"obey":    obey,
	"wire":    wire,
	"names":   serveNames,
}

var (
	self string // the test binary
	bin  string // the folder of the programs that the tests build
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		roles[os.Args[1]]()
		return
	}
	var err error
	self, err = os.Executable()
	check(err)
	bin, err = os.MkdirTemp("", "weft-cluster")
	check(err)
	defer func() { check(os.RemoveAll(bin)) }()
	// These tests mostly wait, so more of them can run at once than there are
	// processors. The command line is read later, and may say otherwise.
	check(flag.Set("test.parallel", "6"))
	m.Run()
}

// check ends the process, where there is no test to fail.
func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

const heatPackage = "../../../examples/heat"

var build = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-o", bin, "../../../cmd/weft", heatPackage).CombinedOutput()
})

// built returns the path of "weft" or "heat".
func built(t *testing.T, name string) string {
	t.Helper()
	if output, err := build(); err != nil {
		t.Fatalf("building %s: %v\n%s", name, err, output)
	}
	return filepath.Join(bin, name)
}
