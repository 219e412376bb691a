package rdma_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc/rdma"
	"github.com/weft/weft/proc"
)

func TestOperationsApplyAsIfOneAtATimeInTheOrderIssued(t *testing.T) {
	eachPair(t, routes, func(p pair) {
		random := rand.New(rand.NewPCG(1, 2))
		region, mem := p.fresh(p.long(), all)
		// A second key to the same memory never takes the direct path.
		alias, err := rdma.Register(p.owner, mem, all)
		p.must(err)
		keys := []rdma.Key{region.Key(), region.Key(), alias.Key()}
		model := make([]byte, len(mem))
		var requests []*proc.Request
		var got, want [][]byte
		for step := range 200 {
			key, size := keys[random.IntN(len(keys))], random.IntN(1<<random.IntN(18))
			offset := random.IntN(24)
			switch kind := random.IntN(11); {
			case kind < 5:
				requests = append(requests, rdma.Put(p.origin, key, int64(offset), payload(step, size)))
				copy(model[offset:], payload(step, size))
			case kind < 10:
				got, want = append(got, make([]byte, size)), append(want, bytes.Clone(model[offset:][:size]))
				requests = append(requests, rdma.Get(p.origin, key, int64(offset), got[len(got)-1]))
			default:
				was, err := p.origin.FetchAdd(p.ctx, key, 8, 1)
				p.must(err)
				if was != binary.NativeEndian.Uint64(model[8:]) {
					p.Fatalf("step %d: FetchAdd did not find what the earlier steps left", step)
				}
				binary.NativeEndian.PutUint64(model[8:], was+1)
			}
		}
		p.must(proc.WaitAll(p.ctx, requests...))
		for i := range got {
			p.same(got[i], want[i])
		}
		p.same(mem, model)
		p.must(alias.Release())
	})
}

func TestManyGetsAtOnceNeverSeeALaterPut(t *testing.T) {
	eachPair(t, routes, func(p pair) {
		// Together they ask for more than a target is made to queue at a time.
		const size, count = 100, 3000
		region, _ := p.fresh(size, all)
		got := make([]byte, size*count)
		requests := []*proc.Request{rdma.Put(p.origin, region.Key(), 0, payload(1, size))}
		for i := range count {
			requests = append(requests, rdma.Get(p.origin, region.Key(), 0, got[i*size:][:size]))
		}
		p.must(p.put(region.Key(), 0, payload(2, size)))
		p.must(proc.WaitAll(p.ctx, requests...))
		p.same(got, bytes.Repeat(payload(1, size), count))
	})
}

func TestAFlagNeverShowsBeforeTheDataPutEarlier(t *testing.T) {
	testjob.Run(t, 4, func(r *testjob.Rank) {
		d := open(r)
		next, previous := (r.ID+1)%r.Size, (r.ID+r.Size-1)%r.Size
		lengths := []int{8, 8, 100, 3000, 20 << 10, 100 << 10, 8}
		const slot = 100 << 10
		for _, s := range [][2]source{{registered, allocated}, {allocated, registered}, {allocated, allocated}, {registered, registered}} {
			_, mem, data := expose(r, d, s[0], slot*len(lengths))
			flag, _, flags := expose(r, d, s[1], 8)
			var requests []*proc.Request
			for i, size := range lengths {
				requests = append(requests,
					rdma.Put(d, data[next], int64(i*slot), payload(10*i+r.ID, size)),
					rdma.Put(d, flags[next], 0, []uint64{uint64(i + 1)}))
				_, err := flag.Wait(r.Ctx, 0, uint64(i))
				r.Must(err)
				if !bytes.Equal(mem[i*slot:][:size], payload(10*i+previous, size)) {
					r.Fatalf("%s flag: it showed before %d bytes in a %s region", s[1], size, s[0])
				}
			}
			r.Must(proc.WaitAll(r.Ctx, requests...))
		}
		r.Must(d.Close(r.Ctx))
	})
}

func TestAShortGetDoesNotOvertakeALongOne(t *testing.T) {
	eachPair(t, routes, func(p pair) {
		region, _ := p.fresh(p.slow(), all)
		long := rdma.Get(p.origin, region.Key(), 0, make([]byte, p.slow()))
		p.must(p.wait(rdma.Get(p.origin, region.Key(), 0, make([]byte, 8))))
		_, done, err := long.Test()
		p.must(p.wait(long))
		if !done || err != nil {
			p.Fatalf("the later Get finished first, with the earlier one at %v and %v", done, err)
		}
	})
}
