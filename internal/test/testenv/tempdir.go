package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// TempDir is t.TempDir for a test that also runs under wine, where os.RemoveAll
// cannot remove what a folder holds, and so t.TempDir fails its test.
func TempDir(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	t.Cleanup(func() { removeTree(dir) })
	return dir
}

// removeTree ignores errors, since t.TempDir reports whatever is left.
func removeTree(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.IsDir() {
			removeTree(path)
		} else {
			_ = os.Remove(path)
		}
	}
	_ = os.Remove(dir)
}
