//go:build darwin || freebsd || (linux && weft_portable)

package shm

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/weft/weft/internal/test/testenv"
)

func newTempDir(t *testing.T) string {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	return dir
}

func wantOpens(t *testing.T, dir string, s *Segment) {
	t.Helper()
	opened, err := Open(dir, s.Name(), s.Token())
	check(t, err)
	check(t, opened.Close())
}

func TestTheDefaultSweepFindsLeftoversWithoutListingTheTemporaryFolder(t *testing.T) {
	temp, decoy := newTempDir(t), newName()
	check(t, os.WriteFile(filepath.Join(temp, decoy), nil, 0o600)) // which a listing would find abandoned
	check(t, Sweep(""))
	wantFiles(t, temp, decoy)

	live := create(t, "", 1)
	startChild(t, DefaultDir()).kill()
	check(t, Sweep(""))
	wantFiles(t, DefaultDir(), live.Name())
	wantFiles(t, temp, decoy, filepath.Base(DefaultDir()))
}

func TestTheTemporaryFolderAndTheDefaultStandForEachOther(t *testing.T) {
	temp := newTempDir(t)
	wantOpens(t, temp+"/", create(t, "", 1))
	wantOpens(t, "", create(t, temp, 1))
	dead := startChild(t, DefaultDir())
	dead.kill()
	check(t, Sweep(temp))
	if _, err := os.Stat(filepath.Join(DefaultDir(), dead.name)); err == nil {
		t.Error("a sweep of the temporary folder leaves a dead process's segment")
	}
}

func TestTheDefaultFolderIsMadeAgainAfterACleanerRemovesIt(t *testing.T) {
	newTempDir(t)
	dir := DefaultDir()
	check(t, os.Remove(dir))
	s := create(t, dir, 1)
	wantFiles(t, dir, s.Name())
}

func TestOtherUsersMayReachButNotListTheDefaultFolder(t *testing.T) {
	newTempDir(t)
	defer syscall.Umask(syscall.Umask(0o077))
	info, err := os.Stat(DefaultDir())
	check(t, err)
	if info.Mode().Perm() != 0o711 {
		t.Errorf("the mode is %v", info.Mode())
	}
}

func TestADefaultFolderThatOthersCouldChangeIsNotUsed(t *testing.T) {
	for name, spoil := range map[string]func(t *testing.T, dir string){
		"writable": func(t *testing.T, dir string) { check(t, os.Chmod(dir, 0o777)) },
		"link": func(t *testing.T, dir string) {
			check(t, os.Remove(dir))
			check(t, os.Symlink(t.TempDir(), dir))
		},
		"another user's": func(t *testing.T, dir string) {
			const nobody = 65534
			testenv.Root(t)
			check(t, os.Chown(dir, nobody, nobody))
		},
	} {
		t.Run(name, func(t *testing.T) {
			temp := newTempDir(t)
			dir := DefaultDir()
			spoil(t, dir)
			s := create(t, dir, 1)
			wantOpens(t, dir, s)
			startChild(t, DefaultDir()).kill()
			check(t, Sweep(""))
			wantFiles(t, dir)
			wantFiles(t, temp, filepath.Base(dir), s.Name())
		})
	}
}
