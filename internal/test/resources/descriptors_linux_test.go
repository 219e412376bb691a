package resources

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/weft/weft/internal/launch"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

// starve leaves the process just so many descriptors to open.
func starve(spare int) {
	time.Sleep(time.Nanosecond) // Go itself cannot survive without its poller.
	must(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 128, Max: 128}))
	var taken []int
	for fd, err := syscall.Dup(0); err == nil; fd, err = syscall.Dup(0) {
		taken = append(taken, fd)
	}
	for _, fd := range taken[:spare] {
		must(syscall.Close(fd))
	}
}

// playStarved takes the rank to starve, or "all", and how many descriptors to leave
// it. Every rank writes to every other, and none names the rank that it waits for,
// so that a connection which cannot be accepted is not dialled from this end instead.
func playStarved(args []string) {
	spare, _ := strconv.Atoi(args[1])
	if args[0] == "all" || args[0] == os.Getenv("WEFT_RANK") {
		starve(spare)
	}
	proc.Main(func(ctx context.Context, world *proc.Comm) (err error) {
		for rank := range world.Rank() {
			err = errors.Join(err, proc.Ssend(ctx, world, rank, 0, []byte{1}))
		}
		for range world.Size() - 1 - world.Rank() {
			if err == nil {
				_, err = proc.Recv(ctx, world, proc.AnySource, 0, []byte{0})
			}
		}
		if err != nil {
			return err
		}
		return errors.Join(exchange(ctx, world, 1024), allocate(ctx, world))
	})
}

func TestRunningOutOfDescriptorsIsAClearError(t *testing.T) {
	const mostSpare = 20
	for _, transport := range []string{"shm", "tcp", "auto"} {
		for _, who := range []string{"0", "2", "all"} {
			if !testjob.Long() && (who != "0" || transport == "auto") {
				continue
			}
			t.Run(transport+"/"+who, func(t *testing.T) {
				t.Parallel()
				// With no timeout to end it, a hang stays one.
				spec := launch.Spec{Ranks: 4, Transport: transport, Env: []string{"WEFT_PEER_TIMEOUT=0"}}
				var jobs sync.WaitGroup
				for spare := range mostSpare + 1 {
					jobs.Go(func() {
						status, output := runJob(t, spec, role("starved", who, fmt.Sprint(spare)))
						explained := status == 1 && regexp.MustCompile(`weft: rank .*too many open files`).MatchString(output)
						if spare == mostSpare && status != 0 || spare == 0 && status == 0 || status != 0 && !explained {
							t.Errorf("with %d to spare, status %d:\n%s", spare, status, output)
						}
					})
				}
				jobs.Wait()
			})
		}
	}
}

func TestRunningOutOfPortsIsAClearError(t *testing.T) {
	for _, ports := range []int{1, 4, 9} {
		t.Run(fmt.Sprint(ports), func(t *testing.T) {
			script := fmt.Sprintf("echo 40000 %d >/proc/sys/net/ipv4/ip_local_port_range", 40000+ports-1)
			confine(t, script, func() {
				spec := launch.Spec{Ranks: 8, Transport: "tcp", Env: []string{"WEFT_PEER_TIMEOUT=0"}}
				status, output := runJob(t, spec, role("starved", "none", "0"))
				if status != 1 || !strings.Contains(output, "no local port is free") {
					t.Errorf("status %d:\n%s", status, output)
				}
			})
		})
	}
}
