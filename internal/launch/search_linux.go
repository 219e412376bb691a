package launch

import (
	"bytes"
	"os"
	"strconv"
	"syscall"
	"time"
)

// processes lists the ids in /proc, or none if it is not mounted.
func processes() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// procFile returns one of a process's files, or nothing if it cannot be read.
func procFile(pid int, name string) []byte {
	text, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + name)
	return text
}

// onlyZombies reports whether the group has members but all of them are dead.
// Orphans stay in their group until the first process reaps them, which in a
// container may be late or never.
func (g group) onlyZombies() bool {
	found := false
	for _, pid := range processes() {
		if id, err := syscall.Getpgid(pid); err != nil || id != int(g) {
			continue
		}
		// A first thread shows as a zombie while the others still run.
		status := procFile(pid, "status")
		if !bytes.Contains(status, []byte("\nState:\tZ")) || !bytes.Contains(status, []byte("\nThreads:\t1\n")) {
			return false
		}
		found = true
	}
	return found
}

// killMarked kills the processes that were started with the entry mark in
// their environment. It looks several times, because one may fork during a
// search, and one in the middle of exec shows no environment.
func killMarked(mark string) {
	for pause := time.Millisecond; pause < killWait/2; pause *= 4 {
		for _, pid := range processes() {
			if bytes.Contains(procFile(pid, "environ"), []byte(mark+"\x00")) {
				_ = syscall.Kill(pid, syscall.SIGKILL) // It may have ended meanwhile.
			}
		}
		time.Sleep(pause)
	}
}
