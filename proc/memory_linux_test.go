//go:build !race

package proc_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

// peakMiB returns the most memory that this process has had resident. Unlike
// getrusage, it does not count what the parent had at the fork.
func peakMiB(r *testjob.Rank) int { return statusMiB(r, "VmHWM:") }

func statusMiB(r *testjob.Rank, field string) int {
	status, err := os.ReadFile("/proc/self/status")
	r.Must(err)
	_, rest, _ := strings.Cut(string(status), field)
	var kib int
	_, err = fmt.Sscan(rest, &kib)
	r.Must(err)
	return kib >> 10
}

func TestAnIdleRankIsSmall(t *testing.T) {
	t.Parallel()
	const limitMiB = 6 // beside the pages of the test's own executable
	bothTransports(t, func(t *testing.T, c testjob.Config) {
		c.Spawn(t, 2, func(r *testjob.Rank) {
			greetAll(r, 1)
			if peak := peakMiB(r) - statusMiB(r, "RssFile:"); peak >= limitMiB {
				r.Fatalf("used %d MiB, want under %d", peak, limitMiB)
			}
		}).Wait()
	})
}

func TestMillionSendsToASleeperArriveInOrderInBoundedMemory(t *testing.T) {
	t.Parallel()
	t.Run("shm", func(t *testing.T) { sendMillion(t, testjob.Shm, 1) })
	t.Run("tcp in windows", func(t *testing.T) { sendMillion(t, testjob.TCP, 64) })
	t.Run("tcp", func(t *testing.T) {
		if !testjob.Long() {
			t.Skip("needs WEFT_TEST_LONG=1, as each blocking send is a system call")
		}
		sendMillion(t, testjob.TCP, 1)
	})
}

// sendMillion sends with Send if the window is 1, and otherwise with that many
// Isends at a time.
func sendMillion(t *testing.T, path testjob.Path, window int) {
	const messages, size, limitMiB = 1_000_000, 1 << 10, 96
	testjob.Config{Path: path, Timeout: 3 * time.Minute}.Spawn(t, 2, func(r *testjob.Rank) {
		e, got := with(r, 1-r.ID), make([]byte, size)
		memory, reqs := payload(0, window*size), make([]*proc.Request, window)
		if r.ID == 1 {
			time.Sleep(300 * time.Millisecond)
		}
		for i := range messages {
			slot := i % window
			data := memory[slot*size:][:size]
			binary.LittleEndian.PutUint32(data, uint32(i))
			switch {
			case r.ID == 1:
				e.Must(errOf(proc.Recv(e.Ctx, e.World, e.peer, 0, got)))
				e.same(got, data)
			case window == 1:
				e.send(0, data)
			default:
				reqs[slot] = e.isend(0, data)
				if slot == window-1 {
					e.wait(reqs...)
				}
			}
		}
		e.wait(reqs...)
		if peak := peakMiB(r); peak >= limitMiB {
			r.Fatalf("used %d MiB, want under %d", peak, limitMiB)
		}
	}).Wait()
}
