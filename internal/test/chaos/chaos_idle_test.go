package chaos

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/test/testjob"
)

// settleTime is how long a rank may take to become idle, once all have finished.
const settleTime = 10 * time.Second

// awaitIdle checks that the storm has left nothing with a survivor. Frames may still be
// on their way, so each goes on telling the others of its credit until all are content.
func (a *actor) awaitIdle(idleBytes int) {
	began := time.Now()
	eventually := func(check func() error) {
		for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
			a.noteCredit()
			err := check()
			if err == nil {
				return
			}
			if time.Since(began) > settleTime {
				a.Fatalf("after the storm, %v", err)
			}
			time.Sleep(pause)
		}
	}
	eventually(func() error { return cmp.Or(a.checkQueues(), a.checkCredit()) })
	eventually(func() error { return a.checkHeap(idleBytes) })
	a.Must(a.folder.note(fmt.Sprint("idle", a.ID), 1))
	began = began.Add(time.Second) // so that a rank that is not idle fails first
	for _, rank := range a.survivors() {
		eventually(func() error {
			_, err := a.folder.lookUp(fmt.Sprint("idle", rank))
			return cmp.Or(a.checkQueues(), err)
		})
	}
}

func (a *actor) checkQueues() error {
	if s := a.Job.Stats(); s.Posted > 0 || s.Unexpected > 0 {
		return fmt.Errorf("%d receives are posted and %d messages unexpected; %s", s.Posted, s.Unexpected, a.endpoint().Engine.Describe().Lines(s.Rank))
	}
	return nil
}

func (a *actor) endpoint() *pt2pt.Endpoint { return (*pt2pt.Comm)(a.World).Endpoint() }

func (a *actor) credit(rank int) pt2pt.Credit {
	ep := a.endpoint()
	ep.Engine.Lock()
	defer ep.Engine.Unlock()
	ep.Engine.Poll() // since a short message lies in its ring until the rank next looks
	return ep.Credit(rank)
}

func creditNote(sender, receiver int) string { return fmt.Sprint("credit", sender, "to", receiver) }

// noteCredit records what each sender should have: all but what waits to go back in a batch.
func (a *actor) noteCredit() {
	for _, rank := range a.survivors() {
		c, name := a.credit(rank), creditNote(rank, a.ID)
		if noted, err := a.folder.lookUp(name); err != nil || noted != int64(c.Grant-c.Freed) {
			a.Must(a.folder.note(name, int64(c.Grant-c.Freed)))
		}
	}
}

func (a *actor) checkCredit() error {
	for _, rank := range a.survivors() {
		want, err := a.folder.lookUp(creditNote(a.ID, rank))
		if err != nil {
			return err
		}
		if c := a.credit(rank); c.Held != 0 || int64(c.Left) != want {
			return fmt.Errorf("the credit with rank %d is %+v, want %d left and none held", rank, c, want)
		}
	}
	return nil
}

func (a *actor) checkHeap(idleBytes int) error {
	// Free lists stay, and so do the buffers of each TCP link and of its relay.
	allowed, linkBytes := 512<<10, 400<<10
	if a.config.Shrunk {
		allowed, linkBytes = 160<<10, 64<<10
	}
	if a.config.Path != testjob.Shm {
		allowed += (a.Size - 1) * linkBytes
	}
	if grown := liveHeapBytes() - idleBytes; grown > allowed {
		return fmt.Errorf("the heap is %d KiB over its idle size, and may be %d", grown>>10, allowed>>10)
	}
	return nil
}

func liveHeapBytes() int {
	runtime.GC()
	runtime.GC() // which empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// watchForLeaks returns a check that this process has no new goroutine and, where
// /proc can tell, no new descriptor or mapping.
func watchForLeaks(t *testing.T, folder scratch) func(*testjob.Rank) {
	// The runtime opens its own descriptors when the network is first used.
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	l.Close()
	stopFinalizers()
	goroutines, before := goleak.IgnoreCurrent(), descriptors()
	return func(r *testjob.Rank) {
		r.Must(goleak.Find(goroutines))
		for _, open := range descriptors() {
			if !slices.Contains(before, open) {
				r.Fatalf("descriptor %s is still open", open)
			}
		}
		maps, _ := os.ReadFile("/proc/self/maps")
		for line := range strings.Lines(string(maps)) {
			if strings.Contains(line, folder.segments()) {
				r.Fatalf("still mapped: %s", line)
			}
		}
	}
}

// stopFinalizers keeps them from closing what the library forgot. One goroutine runs them all.
func stopFinalizers() {
	stopped := make(chan struct{})
	runtime.SetFinalizer(new([64]byte), func(*[64]byte) {
		close(stopped)
		select {}
	})
	runtime.GC()
	<-stopped
}

func descriptors() (open []string) {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if target, err := os.Readlink("/proc/self/fd/" + entry.Name()); err == nil {
			open = append(open, entry.Name()+" "+target)
		}
	}
	return open
}
