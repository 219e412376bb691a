//go:build darwin || freebsd || (linux && weft_portable)

package shm

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// defaultDir is DefaultDir that makes nothing.
func defaultDir() string {
	var st unix.Stat_t
	dir := userDir()
	err := unix.Lstat(dir, &st)
	if errors.Is(err, fs.ErrNotExist) ||
		err == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR && st.Uid == uint32(os.Geteuid()) && st.Mode&0o022 == 0 {
		return dir
	}
	return os.TempDir()
}

// userDir returns the path of this user's folder, which is empty on systems that use none.
func userDir() string { return filepath.Join(os.TempDir(), filePrefix+strconv.Itoa(os.Geteuid())) }

// makeUserDir lets others pass through the folder, since a listener may admit them.
func makeUserDir() error {
	const mode = 0o711
	switch err := os.Mkdir(userDir(), mode); {
	case errors.Is(err, fs.ErrExist):
		return nil
	case err != nil:
		return err
	}
	_ = os.Chmod(userDir(), mode) // whatever the umask; without it the folder still serves this user
	return nil
}
