package cluster

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/test/testhost"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

const (
	collisions = 100
	numbered   = 5 // messages from each rank to each
	linkDelay  = 2 * time.Millisecond
)

func TestRanksThatDialEachOtherAtOnceLoseNothing(t *testing.T) {
	if !testjob.Long() {
		t.Skip("this test is in the long suite")
	}
	for _, delayed := range []bool{false, true} {
		t.Run(fmt.Sprint("delayed=", delayed), func(t *testing.T) {
			hosts := testhost.Hosts(t, 2)
			h := hosts[1]
			if delayed {
				h.Start(nil, self, "wire").Await("ready")
				h.Shell(`ip link add br0 up type bridge; ip address flush eth0; ip link set eth0 master br0; ip link set outer up master br0
					ip link set inner up; ip address add ` + h.IP.String() + "/16 dev inner")
			}
			output := startJob(hosts, 4, []string{"WEFT_TRANSPORT=tcp"}, "collide").success(t)
			if n := strings.Count(output, "nothing lost\n"); n != 8 {
				t.Errorf("%d ranks of 8 finished:\n%s", n, output)
			}
		})
	}
}

// collide is a rank that joins job after job, and begins each by sending to all.
func collide() {
	descriptors := func() int {
		open, err := os.ReadDir("/proc/self/fd")
		check(err)
		return len(open)
	}
	var first int
	for round := range collisions {
		job, err := proc.Init(context.Background())
		check(err)
		check(exchangeNumbers(context.Background(), job.World()))
		check(job.Close(context.Background()))
		if round == 0 {
			first = descriptors()
		} else if now := descriptors(); now > first {
			check(fmt.Errorf("%d descriptors are open after job %d, and %d were after the first", now, round, first))
		}
	}
	fmt.Println("nothing lost")
}

func exchangeNumbers(ctx context.Context, world *proc.Comm) error {
	var sends []*proc.Request
	for number := range numbered {
		for peer := range world.Size() {
			sends = append(sends, proc.Isend(world, peer, 0, []int{number}))
		}
	}
	for peer := range world.Size() {
		for want := range numbered {
			got := []int{-1}
			if _, err := proc.Recv(ctx, world, peer, 0, got); err != nil {
				return err
			}
			if got[0] != want {
				return fmt.Errorf("rank %d's message %d came in the place of %d", peer, got[0], want)
			}
		}
	}
	return proc.WaitAll(ctx, sends...)
}

// wire joins two new interfaces, inner and outer, by a slow link. Not every kernel
// has netem.
func wire() {
	inner, outer := openTap("inner"), openTap("outer")
	fmt.Println("ready")
	go delayFrames(inner, outer)
	delayFrames(outer, inner)
}

func openTap(name string) int {
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR, 0)
	check(err)
	request, err := unix.NewIfreq(name)
	check(err)
	request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
	check(unix.IoctlIfreq(fd, unix.TUNSETIFF, request))
	return fd
}

func delayFrames(from, to int) {
	type frame struct {
		bytes []byte
		due   time.Time
	}
	underway := make(chan frame, 4096)
	go func() {
		for f := range underway {
			time.Sleep(time.Until(f.due))
			_, _ = unix.Write(to, f.bytes) // an interface that is down loses frames
		}
	}()
	for {
		buffer := make([]byte, 2048)
		n, err := unix.Read(from, buffer)
		check(err)
		underway <- frame{buffer[:n], time.Now().Add(linkDelay)}
	}
}
