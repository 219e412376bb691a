//go:build !weft_portable

package cpu

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// OwnQuota returns the tightest quota among this process's cgroup and those above it.
// What cannot be read counts as no limit.
func OwnQuota() Quota { return readQuota(os.DirFS("/")) }

func readQuota(root fs.FS) (tightest Quota) {
	mount, group := findGroup(root)
	if mount == "" {
		return Quota{}
	}
	for ; ; group = path.Dir(group) {
		folder := path.Join(".", mount, group)
		if limit := readLimit(root, folder); limit > 0 && (tightest.Processors == 0 || limit <= tightest.Processors) {
			tightest = Quota{limit, inode(root, folder)}
		}
		if group == "/" {
			return tightest
		}
	}
}

// findGroup returns where the cpu controller is mounted, and this process's cgroup below
// that. It is in a hierarchy of version 1 if one has it, and otherwise in that of version 2.
func findGroup(root fs.FS) (mount, group string) {
	hasCPU := func(list string) bool { return slices.Contains(strings.Split(list, ","), "cpu") }
	kind := "cgroup2"
	for line := range strings.Lines(readText(root, "proc/self/cgroup")) {
		// id:controllers:path
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(fields) == 3 && hasCPU(fields[1]) {
			kind, group = "cgroup", fields[2]
			break
		}
		if len(fields) == 3 && fields[1] == "" {
			group = fields[2]
		}
	}
	for line := range strings.Lines(readText(root, "proc/self/mountinfo")) {
		// id parent device root point options... - kind source options
		first, last, _ := strings.Cut(line, " - ")
		place, system := strings.Fields(first), strings.Fields(last)
		if len(place) < 5 || len(system) < 3 || system[0] != kind || kind == "cgroup" && !hasCPU(system[2]) {
			continue
		}
		if below, ok := strings.CutPrefix(group+"/", strings.TrimSuffix(place[3], "/")+"/"); ok && !strings.HasPrefix(below, "../") {
			return place[4], path.Join("/", below)
		}
	}
	return "", ""
}

// readLimit returns a cgroup's own quota in processors, or a number that is not positive.
func readLimit(root fs.FS, folder string) float64 {
	fields := strings.Fields(readText(root, folder+"/cpu.max"))
	if len(fields) == 0 {
		fields = strings.Fields(readText(root, folder+"/cpu.cfs_quota_us") + " " + readText(root, folder+"/cpu.cfs_period_us"))
	}
	if len(fields) != 2 {
		return 0
	}
	quota, _ := strconv.Atoi(fields[0]) // "max" gives zero
	period, _ := strconv.Atoi(fields[1])
	if period <= 0 {
		return 0
	}
	return float64(quota) / float64(period)
}

func readText(root fs.FS, name string) string {
	text, _ := fs.ReadFile(root, name)
	return string(text)
}

// inode names a cgroup the same in every container, which its path does not.
func inode(root fs.FS, folder string) uint64 {
	if info, err := fs.Stat(root, folder); err == nil {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok {
			return stat.Ino
		}
	}
	return 0
}
