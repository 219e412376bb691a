package shm_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/shm"
)

const envSidecar = "SHM_TEST_SIDECAR"

// A sidecar dials the path in its variable, and echoes messages.
func init() {
	path := os.Getenv(envSidecar)
	if path == "" {
		return
	}
	c, err := shm.DialMessages(context.Background(), path)
	if err == nil {
		err = messageServices["echo"](context.Background(), c)
	}
	fmt.Print(err)
	os.Exit(0)
}

func TestAnotherUserIsAdmittedOnlyByTheMode(t *testing.T) {
	testenv.Root(t)
	const nobody = 65534
	dir, err := os.MkdirTemp("/dev/shm", "sidecar")
	wantErr(t, err, nil)
	defer func() { _ = os.RemoveAll(dir) }()
	wantErr(t, os.Chmod(dir, 0o755), nil)
	for _, c := range []struct {
		mode     fs.FileMode
		group    int
		admitted bool
	}{{0, os.Getegid(), false}, {0o660, nobody, false}, {0o660, os.Getegid(), true}, {0o666, nobody, true}} {
		t.Run(fmt.Sprintf("mode %o group %d", c.mode, c.group), func(t *testing.T) {
			path := filepath.Join(dir, "s")
			l, err := (&shm.ListenConfig{Dir: dir, Capacity: 1 << 10, Mode: c.mode}).ListenMessages(path)
			wantErr(t, err, nil)
			defer l.Close()
			var said strings.Builder
			sidecar := exec.CommandContext(patient(t), "/proc/self/exe") // its folder may be private
			sidecar.Env, sidecar.Stdout = append(os.Environ(), envSidecar+"="+path), &said
			sidecar.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: uint32(c.group)}}
			if err := sidecar.Start(); err != nil {
				testenv.Missing(t, "a process of another user: "+err.Error())
			}
			want := "permission denied"
			if c.admitted {
				conn, err := l.Accept(patient(t))
				wantErr(t, err, nil)
				wantErr(t, send(noWait, conn, []byte("frame")), nil)
				receive(t, conn, "frame")
				wantErr(t, conn.Close(), nil)
				want = "EOF"
			}
			if err := sidecar.Wait(); err != nil || !strings.Contains(said.String(), want) {
				t.Errorf("the sidecar said %q and ended with %v, want %q", &said, err, want)
			}
		})
	}
}

func TestTheLastReleaseAfterCloseUnmapsTheMemory(t *testing.T) {
	dir := t.TempDir()
	wantMappings := func(want int) {
		t.Helper()
		maps, err := os.ReadFile("/proc/self/maps")
		wantErr(t, err, nil)
		if got := strings.Count(string(maps), dir+"/"); got != want {
			t.Fatalf("%d segments are mapped, want %d", got, want)
		}
	}
	path := filepath.Join(dir, "s")
	l, err := (&shm.ListenConfig{Dir: dir, Capacity: 1 << 10}).ListenMessages(path)
	wantErr(t, err, nil)
	defer l.Close()
	a, b := connectMessages(t, l, path)
	wantErr(t, errors.Join(send(noWait, a, []byte("held")), send(noWait, a, []byte("unread"))), nil)
	slot, m := borrow(t, a, 1), receive(t, b, "held")
	wantErr(t, errors.Join(a.Close(), b.Close()), nil)
	wantMappings(2)
	wantErr(t, slot.Release(), nil)
	wantMappings(1)
	wantErr(t, m.Release(), nil)
	wantMappings(0)
}
