//go:build darwin || freebsd || (linux && weft_portable)

package settings

import (
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/shm"
)

// defaultShmDir makes a folder for this user within the temporary one, which may hold too many
// files to sweep at every start. If others could change it, the temporary folder serves after all.
func defaultShmDir() string {
	dir := filepath.Join(shm.DefaultDir(), "weft-"+strconv.Itoa(os.Geteuid()))
	_ = os.Mkdir(dir, 0o700) // what counts is what is there now
	var st unix.Stat_t
	if unix.Lstat(dir, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFDIR || st.Uid != uint32(os.Geteuid()) || st.Mode&0o022 != 0 {
		return shm.DefaultDir()
	}
	return dir
}
