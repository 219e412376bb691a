//go:build !weft_portable

package settings

import (
	"os"
	"slices"
	"strconv"
	"strings"
)

// ancestors yields the environments with which this process's parent, its parent and so on were
// started, as far as they can be read.
func ancestors(yield func(Lookup) bool) {
	for pid := strconv.Itoa(os.Getppid()); ; {
		environ, err := os.ReadFile("/proc/" + pid + "/environ")
		entries := strings.Split(string(environ), "\x00")
		lookup := func(name string) (string, bool) {
			i := slices.IndexFunc(entries, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
			if i < 0 {
				return "", false
			}
			return entries[i][len(name)+1:], true
		}
		if err != nil || !yield(lookup) {
			return
		}
		status, _ := os.ReadFile("/proc/" + pid + "/status") // without it, the next read fails
		_, rest, _ := strings.Cut(string(status), "\nPPid:\t")
		pid, _, _ = strings.Cut(rest, "\n")
	}
}
