package cluster

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weft/weft/internal/test/testhost"
)

// The tutorial's Go blocks are files, named by their first lines. Its shell blocks are run, and a text
// block is part of what the last of those has printed.
func TestTheTutorialWorksAsWritten(t *testing.T) {
	t.Parallel()
	checkout, err := filepath.Abs("../../..")
	check(err)
	page, err := os.ReadFile(filepath.Join(checkout, "docs/tutorial.md"))
	check(err)
	cache, err := exec.Command("go", "env", "GOMODCACHE").Output()
	check(err)
	folder, installed := t.TempDir(), t.TempDir()
	// The other modules come from this machine's cache, so nothing is downloaded.
	env := []string{"WEFT=" + checkout, "GOBIN=" + installed, "GOWORK=", "GOSUMDB=off", "GOPROXY=file://" + strings.TrimSpace(string(cache)) + "/cache/download"}

	var printed string
	blocks := regexp.MustCompile("(?s)```(\\w+)\n(.*?)\n```").FindAllStringSubmatch(string(page), -1)
	for _, block := range blocks {
		language, text := block[1], block[2]
		script := "PATH=$GOBIN:$PATH; cd " + folder + "\n" + text
		switch {
		case language == "go":
			name, _, _ := strings.Cut(strings.TrimPrefix(text, "// "), "\n")
			writeFile(t, filepath.Join(folder, name), text)
		case language == "text" && !strings.Contains(printed, text):
			t.Fatalf("%q is not in\n%s", text, printed)
		case language == "sh" && strings.Contains(text, "--hosts"):
			hosts := testhost.Hosts(t, 3)
			printed = hosts[0].Start(append(startSSH(t, hosts[1:]), env...), "sh", "-ec", "mkdir -p $TMPDIR; "+script).Success()
		case language == "sh":
			cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
			cmd.Env = append(os.Environ(), env...)
			output, err := cmd.CombinedOutput()
			if printed = string(output); err != nil {
				t.Fatalf("%s: %v\n%s", text, err, printed)
			}
		}
	}
	if len(blocks) == 0 {
		t.Error("the tutorial has no code")
	}
}
