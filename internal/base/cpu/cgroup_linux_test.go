//go:build !weft_portable

package cpu

import (
	"io/fs"
	"syscall"
	"testing"
	"testing/fstest"
)

func TestQuotaIsTheTightestThatCanBeRead(t *testing.T) {
	const (
		v2 = "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 22 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n"
		v1 = "30 22 0:26 / /unified rw - cgroup2 cgroup2 rw\n" +
			"31 22 0:27 / /cpuset rw - cgroup cgroup rw,cpuset\n" +
			"32 22 0:28 / /cg rw - cgroup cgroup rw,cpu,cpuacct\n"
		v1Groups  = "5:cpuset:/other\n4:cpu,cpuacct:/a/b\n0::/other\n"
		container = "30 22 0:26 /a /cg ro - cgroup2 cgroup2 rw\n"

		top, a, b = 1, 2, 3 // the inodes of cg, cg/a and cg/a/b
	)
	type files = map[string]string
	for name, c := range map[string]struct {
		groups, mounts string
		files          files // below cg
		want           Quota
	}{
		"version 2":         {"0::/a/b\n", v2, files{"a/b/cpu.max": "150000 100000\n"}, Quota{1.5, b}},
		"version 2, no cap": {"0::/a/b\n", v2, files{"a/b/cpu.max": "max 100000\n"}, Quota{}},
		"version 1":         {v1Groups, v1, files{"a/b/cpu.cfs_quota_us": "25000\n", "a/b/cpu.cfs_period_us": "50000\n"}, Quota{0.5, b}},
		"version 1, no cap": {v1Groups, v1, files{"a/b/cpu.cfs_quota_us": "-1\n", "a/b/cpu.cfs_period_us": "100000\n"}, Quota{}},
		"tighter parent":    {"0::/a/b\n", v2, files{"a/b/cpu.max": "4 1", "a/cpu.max": "2 1", "cpu.max": "3 1"}, Quota{2, a}},
		"tighter child":     {"0::/a/b\n", v2, files{"a/b/cpu.max": "1 1", "a/cpu.max": "max 1", "cpu.max": "3 1"}, Quota{1, b}},
		"equal parent":      {"0::/a/b\n", v2, files{"a/b/cpu.max": "2 1", "a/cpu.max": "4 2"}, Quota{2, a}},
		"limit only below":  {"0::/a\n", v2, files{"a/b/cpu.max": "1 1"}, Quota{}},
		"colon in the path": {"0::/x:y\n", v2, files{"x:y/cpu.max": "2 1"}, Quota{2, 0}},
		"cgroup namespace":  {"0::/\n", v2, files{"cpu.max": "2 1"}, Quota{2, top}},
		"at a mount's root": {"0::/a\n", container, files{"cpu.max": "2 1", "a/cpu.max": "1 1"}, Quota{2, top}},
		"below that root":   {"0::/a/a\n", container, files{"cpu.max": "2 1", "a/cpu.max": "1 1"}, Quota{1, a}},
		"beside that root":  {"0::/ab\n", container, files{"cpu.max": "2 1"}, Quota{}},
		"no mounts":         {"0::/\n", "", files{"cpu.max": "2 1"}, Quota{}},
		"no files":          {"", "", nil, Quota{}},
		"no period":         {v1Groups, v1, files{"a/b/cpu.cfs_quota_us": "25000\n"}, Quota{}},
		"garbled lines":     {"\nx\n1:y\n0::/a\n", "\n - \n1 2 - cgroup2 a b\n1 2 3 / /x - cgroup2\n" + v2, files{"a/cpu.max": "2 1"}, Quota{2, a}},
		"garbled quotas":    {"0::/a/b\n", v2, files{"a/b/cpu.max": "1 1 1", "a/cpu.max": "lots 1", "cpu.max": "3 1"}, Quota{3, top}},
		"garbled period":    {"0::/a\n", v2, files{"a/cpu.max": "50000 soon"}, Quota{}},
		"period of no time": {"0::/a\n", v2, files{"a/cpu.max": "50000 0"}, Quota{}},
		"outside namespace": {"0::/../other\n", v2, files{"cpu.max": "2 1"}, Quota{}},
	} {
		root := fstest.MapFS{}
		for folder, inode := range map[string]uint64{"cg": top, "cg/a": a, "cg/a/b": b} {
			root[folder] = &fstest.MapFile{Mode: fs.ModeDir, Sys: &syscall.Stat_t{Ino: inode}}
		}
		for path, text := range (files{"proc/self/cgroup": c.groups, "proc/self/mountinfo": c.mounts}) {
			if text != "" {
				root[path] = &fstest.MapFile{Data: []byte(text)}
			}
		}
		for path, text := range c.files {
			root["cg/"+path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := readQuota(root); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
