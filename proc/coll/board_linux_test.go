package coll_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

func (m member) processorTime() time.Duration {
	var usage syscall.Rusage
	m.Must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func TestWaitersOnABoardSleepUntilTheyAreWoken(t *testing.T) {
	t.Parallel() // it mostly sleeps
	const wait = 200 * time.Millisecond
	testjob.Config{Path: testjob.Shm}.Spawn(t, 3, inWorld(func(m member) {
		m.mustUseBoard()
		long := make([]byte, 1<<20)
		for i, call := range []func() error{
			func() error { return coll.Barrier(m.Ctx, m.comm) },
			func() error { return waitFor(m.Ctx, coll.Ibarrier(m.comm)) },
			func() error { return coll.Bcast(m.Ctx, m.comm, 0, long) }, // the root waits for room
		} {
			m.Meet("ready", i)
			if m.me == 2 {
				time.Sleep(wait)
			}
			before := m.processorTime()
			m.Must(call())
			if used := m.processorTime() - before; used > wait/4 {
				m.Fatalf("call %d used a processor for %v of a wait of %v", i, used, wait)
			}
		}
	})).Wait()
}

// holdings counts this process's mappings and descriptors of files in dir, and those files.
func (m member) holdings(dir string) (counts [3]int) {
	maps, err := os.ReadFile("/proc/self/maps")
	m.Must(err)
	descriptors, err := filepath.Glob("/proc/self/fd/*")
	m.Must(err)
	for _, path := range descriptors {
		if target, err := os.Readlink(path); err == nil && strings.HasPrefix(target, dir+"/") {
			counts[1]++
		}
	}
	files, err := os.ReadDir(dir)
	m.Must(err)
	counts[0], counts[2] = strings.Count(string(maps), dir), len(files)
	return counts
}

// The cycles take several times the budget for boards, so each must also give its share back.
func TestFreedCommunicatorsLeaveNoMappingOrFile(t *testing.T) {
	for _, c := range boardJobs {
		t.Run(c.String(), func(t *testing.T) {
			dir := t.TempDir()
			c.Run(t, 3, inWorld(func(m member) {
				m.Must(m.try(named("AlltoallvInto"), trial{count: few})) // opens every link
				m.Meet("linked")
				before := m.holdings(dir)
				m.Meet("counted")
				for range 30 {
					d := m.dup().warm()
					d.mustUseBoard()
					last := coll.Ibarrier(d.comm)
					m.Must(d.comm.Free())
					m.wait(last)
				}
				m.Meet("freed")
				if after := m.holdings(dir); after != before {
					m.Fatalf("the mappings, descriptors and files have gone from %v to %v", before, after)
				}
				m.Meet("counted again")
			}), proc.WithShmDir(dir))
		})
	}
}
