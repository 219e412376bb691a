package proc_test

import (
	"bytes"
	"strconv"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

// edgeSizes returns sizes around every threshold, and with shrunk thresholds
// every size up to two fragments.
func edgeSizes(c testjob.Config) []int {
	limits := c.Limits()
	all := []int{huge(c)}
	for _, edge := range []int{1, 8, 64, 4096, 16 << 10, 32 << 10, limits.EagerBytes, limits.BlockBytes} {
		all = append(all, edge-1, edge, edge+1)
	}
	for size := range 2 * limits.FragmentBytes {
		all = append(all, size)
	}
	return all
}

func TestEverySizeArrivesIntact(t *testing.T) {
	t.Parallel()
	oneWay(t, func(e end) {
		for _, size := range edgeSizes(e.Config) {
			e.send(0, payload(size, size))
		}
	}, func(e end) {
		for _, size := range edgeSizes(e.Config) {
			e.expect(0, payload(size, size))
		}
	})
}

// A fit is the size of a message and of the buffer that receives it.
type fit struct{ message, buffer int }

// runFits sends each message twice, to a posted receive and to a late one, each
// time with another message behind it.
func runFits(t *testing.T, fits func(testjob.Config) []fit, want error) {
	t.Helper()
	const guard = 64
	sendAll := func(e end) (reqs []*proc.Request) {
		for i, f := range fits(e.Config) {
			reqs = append(reqs, e.isend(0, payload(i, f.message)), e.isend(0, payload(i+1, 30)))
		}
		return reqs
	}
	postAll := func(e end) (check func()) {
		var bufs [][]byte
		var reqs []*proc.Request
		for _, f := range fits(e.Config) {
			buf, next := blank(guard+f.buffer+guard), blank(30)
			bufs = append(bufs, buf, next)
			reqs = append(reqs, e.irecv(0, buf[guard:guard+f.buffer]), e.irecv(0, next))
		}
		return func() {
			for i, f := range fits(e.Config) {
				status, err := reqs[2*i].Wait(e.Ctx)
				e.Fails(err, want)
				memory := blank(guard + f.buffer + guard)
				count := copy(memory[guard:guard+f.buffer], payload(i, f.message))
				equal(e.Rank, status, proc.Status{Source: e.peer, Count: count, Bytes: int64(f.message)})
				e.same(bufs[2*i], memory)
				e.finish(reqs[2*i+1], bufs[2*i+1], 0, payload(i+1, 30))
			}
		}
	}
	oneWay(t, func(e end) {
		e.Await("posted")
		e.wait(sendAll(e)...)
		e.wait(append(sendAll(e), e.isend(markTag, nil))...)
	}, func(e end) {
		check := postAll(e)
		e.Signal("posted")
		check()
		e.awaitMark()
		postAll(e)()
	})
}

func TestShortMessageLeavesTheRestOfTheBuffer(t *testing.T) {
	t.Parallel()
	runFits(t, func(c testjob.Config) []fit {
		return []fit{{0, 8}, {1, 8}, {7, 8}, {9, long(c)}, {long(c), long(c) + 1}, {long(c), 2 * long(c)}}
	}, nil)
}

func TestOversizeMessageFillsTheBufferAndIsConsumed(t *testing.T) {
	t.Parallel()
	runFits(t, func(c testjob.Config) []fit {
		eager := short(c)
		return []fit{
			{1, 0}, {9, 8}, {eager, 0}, {eager, eager - 1}, {eager + 1, eager},
			{long(c), 0}, {long(c), 1}, {long(c), long(c) / 2}, {long(c), long(c) - 1},
		}
	}, proc.ErrTruncated)
}

func TestTruncationCountsElements(t *testing.T) {
	t.Parallel()
	alone(t, func(e end) {
		buf := make([]int32, 2)
		status, err := proc.Sendrecv(e.Ctx, e.World, 0, 4, []int32{1, 2, 3}, 0, 4, buf)
		e.Fails(err, proc.ErrTruncated)
		equal(e.Rank, status, proc.Status{Tag: 4, Count: 2, Bytes: 12})
		equal(e.Rank, [2]int32(buf), [2]int32{1, 2})
	})
}

func TestConcurrentMessagesWithOneTagDoNotMix(t *testing.T) {
	t.Parallel()
	const messages = 8
	size := func(e end) int { return min(huge(e.Config), 1<<20) }
	oneWay(t, func(e end) {
		e.Together(messages, func(i int) { e.send(0, payload(i, size(e)+i)) })
	}, func(e end) {
		var seen [messages]bool
		e.Together(messages, func(int) {
			buf := make([]byte, size(e)+messages)
			status, err := proc.Recv(e.Ctx, e.World, e.peer, 0, buf)
			e.Must(err)
			i := status.Count - size(e)
			e.got(status, buf, 0, payload(i, status.Count))
			seen[i] = true
		})
		for _, ok := range seen {
			equal(e.Rank, ok, true)
		}
	})
}

func TestMessageOverFourGiBArrivesIntact(t *testing.T) {
	if !testjob.Long() || strconv.IntSize < 64 {
		t.Skip("needs WEFT_TEST_LONG=1, 64 bits and 9 GiB of memory")
	}
	size := int64(4<<30 + 4099)
	sender := func(e end) {
		e.send(0, payload(0, int(size)))
		e.send(0, payload(1, 8))
	}
	receiver := func(e end) {
		status, err := e.World.Probe(e.Ctx, e.peer, 0)
		e.Must(err)
		equal(e.Rank, status.Bytes, size)
		data, status, err := proc.RecvAlloc[byte](e.Ctx, e.World, e.peer, 0)
		e.Must(err)
		equal(e.Rank, status, proc.Status{Source: e.peer, Count: int(size), Bytes: size})
		for at := 0; at < len(data); at += len(noise) {
			if !bytes.HasPrefix(noise, data[at:min(at+len(noise), len(data))]) {
				e.Fatalf("wrong data after byte %d", at)
			}
		}
		e.expect(0, payload(1, 8))
	}
	t.Run("self", func(t *testing.T) {
		testjob.Config{Path: testjob.Shm, Timeout: 5 * time.Minute}.Spawn(t, 1, func(r *testjob.Rank) {
			r.Together(2, func(i int) { []func(end){sender, receiver}[i](with(r, 0)) })
		}).Wait()
	})
	for _, path := range []testjob.Path{testjob.Shm, testjob.TCP} {
		t.Run(string(path), func(t *testing.T) {
			testjob.Config{Path: path, Timeout: 5 * time.Minute}.Spawn(t, 2, roles(sender, receiver)).Wait()
		})
	}
}
