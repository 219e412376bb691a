//go:build unix

package shmlink

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/weft/weft/internal/test/testenv"
)

func TestAnotherUserCannotOpenASegmentOrItsDoorbell(t *testing.T) {
	testenv.Root(t)
	sh := testenv.Program(t, "sh")
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	// Neither the folder, which is like /dev/shm, nor the umask protects anything.
	defer syscall.Umask(syscall.Umask(0))
	dir, err := os.MkdirTemp("/tmp", "shmlink")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	check(os.Chmod(dir, 0o777|os.ModeSticky))
	m, err := New(Config{Dir: dir, Neighbours: []int{1}})
	check(err)
	defer m.Close()
	files, err := os.ReadDir(dir)
	check(err)
	if len(files) == 0 {
		t.Fatal("the mesh has made no file")
	}

	open := func(redirection, name string) (string, error) {
		cmd := exec.CommandContext(t.Context(), sh, "-c", `exec 3`+redirection+`"$0"`, name)
		cmd.Dir, cmd.Env = dir, []string{"LC_ALL=C"}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	check(os.WriteFile(filepath.Join(dir, "public"), nil, 0o666))
	for _, redirection := range []string{"<", ">>"} {
		if out, err := open(redirection, "public"); err != nil {
			t.Fatalf("the other user cannot open even a public file: %v: %s", err, out)
		}
		for _, file := range files {
			if out, err := open(redirection, file.Name()); err == nil || !strings.Contains(out, "Permission denied") {
				t.Errorf("opening %s with %s gives %v: %s", file.Name(), redirection, err, out)
			}
		}
	}
}
