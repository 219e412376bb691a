//go:build darwin || freebsd || (linux && weft_portable)

package settings

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestJobsGetAFolderOfTheirOwnUnlessOthersCouldChangeIt(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	dir := ShmDirOr("")
	if info, err := os.Stat(dir); err != nil || filepath.Dir(dir) != temp || info.Mode().Perm() != 0o700 {
		t.Fatalf("the folder is %s: %v, %v", dir, info, err)
	}
	for name, spoil := range map[string]func() error{
		"open to all": func() error { return errors.Join(os.Mkdir(dir, 0o700), os.Chmod(dir, 0o777)) },
		"a link":      func() error { return os.Symlink(t.TempDir(), dir) },
		"a file":      func() error { return os.WriteFile(dir, nil, 0o600) },
	} {
		if err := errors.Join(os.Remove(dir), spoil()); err != nil {
			t.Fatal(err)
		}
		if got := ShmDirOr(""); got != temp {
			t.Errorf("%s is used although it is %s", got, name)
		}
	}
}
