package resources

import (
	"encoding/binary"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// wantPeakBelow checks the most memory that the process has had resident. The
// race detector's own would swamp it.
func wantPeakBelow(r *testjob.Rank, limitMiB int) {
	status, err := os.ReadFile("/proc/self/status")
	r.Must(err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	_, err = fmt.Sscan(rest, &kib)
	r.Must(err)
	if kib>>10 >= limitMiB && !race.Enabled {
		r.Fatalf("used %d MiB, want under %d", kib>>10, limitMiB)
	}
}

func TestLocksAndOtherCommunicatorsPassAFloodThatIsReceivedLastFirst(t *testing.T) {
	t.Parallel()
	// The flood is ten times what the receiver has room for.
	const messages, size = 10_000, 4 << 10
	bothTransports(t, func(t *testing.T, c testjob.Config) {
		c.Spawn(t, 2, func(r *testjob.Rank) {
			other, err := r.World.Dup(r.Ctx)
			r.Must(err)
			w, err := osc.Create(r.Ctx, r.World, make([]int64, 1))
			r.Must(err)
			var sends []*proc.Request
			if r.ID == 0 {
				for i := range messages {
					data := make([]uint32, size/4)
					data[len(data)-1] = uint32(i)
					sends = append(sends, proc.Isend(r.World, 1, i, data))
				}
			}
			r.Must(coll.Barrier(r.Ctx, other))
			r.Must(w.Lock(r.Ctx, osc.Exclusive, 1-r.ID))
			r.Must(w.Put(1-r.ID, 0, []int64{1}))
			r.Must(w.Unlock(r.Ctx, 1-r.ID))
			r.Must(exchange(r.Ctx, other, mib/4))
			if r.ID == 0 {
				r.Must(proc.WaitAll(r.Ctx, sends...))
				return
			}
			wantPeakBelow(r, messages*size/mib)
			got := make([][size / 4]uint32, messages)
			_, err = proc.Recv(r.Ctx, r.World, 0, messages-1, got[messages-1][:])
			r.Must(err)
			var receives []*proc.Request
			for i := messages - 2; i >= 0; i-- {
				receives = append(receives, proc.Irecv(r.World, 0, i, got[i][:]))
			}
			r.Must(proc.WaitAll(r.Ctx, receives...))
			for i := range got {
				if last := got[i][size/4-1]; last != uint32(i) {
					r.Fatalf("message %d holds %d", i, last)
				}
			}
		}).Wait()
	})
}

// A pattern marks each page of a buffer with its place, and the last byte too.
type pattern byte

func (s pattern) at(offset int) uint64 { return uint64(offset)<<8 | uint64(s) }

func (s pattern) write(mem []byte) {
	for at := 0; at+8 <= len(mem); at += 4096 {
		binary.LittleEndian.PutUint64(mem[at:], s.at(at))
	}
	mem[len(mem)-1] = byte(s)
}

func (s pattern) check(r *testjob.Rank, mem []byte) {
	for at := 0; at+8 <= len(mem); at += 4096 {
		if got := binary.LittleEndian.Uint64(mem[at:]); got != s.at(at) {
			r.Fatalf("byte %d starts %#x, want %#x", at, got, s.at(at))
		}
	}
	if last := mem[len(mem)-1]; last != byte(s) {
		r.Fatalf("the last byte is %d, want %d", last, s)
	}
}

func TestTransfersOverFourGiBArriveWithNoSecondCopy(t *testing.T) {
	if !testjob.Long() || strconv.IntSize < 64 || race.Enabled {
		t.Skip("needs WEFT_TEST_LONG=1, 64 bits, 9 GiB of memory and no race detector")
	}
	fourGiB := int64(1) << 32
	bothTransports(t, func(t *testing.T, c testjob.Config) {
		c.Spawn(t, 2, func(r *testjob.Rank) {
			whole := make([]byte, fourGiB+2)
			w, err := osc.Create(r.Ctx, r.World, whole)
			r.Must(err)
			put := func(disp int, data []byte) {
				r.Must(w.Fence(r.Ctx))
				if r.ID == 0 {
					r.Must(w.Put(1, disp, data))
				}
				r.Must(w.Fence(r.Ctx, osc.NoSucceed))
			}
			send := func(mem []byte) {
				if r.ID == 0 {
					r.Must(proc.Send(r.Ctx, r.World, 1, 0, mem))
				} else if status, err := proc.Recv(r.Ctx, r.World, 0, 0, whole); err != nil || status.Count != len(mem) {
					r.Fatalf("received %+v, %v", status, err)
				}
			}
			var s pattern
			for _, mem := range [][]byte{whole[:fourGiB/2+1], whole[:fourGiB+1]} {
				for _, transfer := range []func(){
					func() { send(mem) },
					func() { r.Must(coll.Bcast(r.Ctx, r.World, 0, mem)) },
					func() { put(0, mem) },
				} {
					s++
					if r.ID == 0 {
						s.write(mem)
					}
					transfer()
					s.check(r, mem)
				}
			}
			put(len(whole)-1, []byte{99})
			if r.ID == 1 && whole[len(whole)-1] != 99 {
				r.Fatalf("a put beyond 4 GiB went astray")
			}
			r.Must(w.Free(r.Ctx))
			wantPeakBelow(r, len(whole)/mib+128)
		}).Wait()
	})
}
