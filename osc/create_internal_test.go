package osc

import (
	"crypto/subtle"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/rma"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/internal/test/testwire"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/proctest"
)

// buildAltered is build for a rank whose rankInfo is altered on its way.
func buildAltered(t *testing.T, c *proc.Comm, b *builder, flips []byte) error {
	b.parent = (*pt2pt.Comm)(c)
	e, element := b.parent.Endpoint().Engine, elem.Of[int64]()
	b.window = &window{engine: e, endpoint: b.parent.Endpoint(), table: rma.Of(e), flavor: b.flavor, elemBytes: element.Size}
	own, refused := b.prepare(element)
	info := []rankInfo{own}
	subtle.XORBytes(elem.AsBytes(info), elem.AsBytes(info), flips)
	if info[0].Refusal.Code != 0 {
		refused = errors.New("it refuses")
	}
	if b.flavor == allocatedShared && info[0].Bytes < 1<<50 {
		info[0].Bytes = min(info[0].Bytes, 1<<16) // a length that could be granted would be
	}
	return b.run(t.Context(), info[0], refused)
}

// The fuzzer flips bits in what rank 1 says of its part.
func FuzzARankInfoIsRefusedByAllOrGivesAWindowWithinItsMemory(f *testing.F) {
	for _, flips := range []rankInfo{
		{}, {Key: 1}, {Flavor: 1}, {Flavor: 1 << 40}, {Fallback: 1}, {ElemBytes: 8}, {ElemBytes: math.MinInt64},
		{Bytes: 1}, {Bytes: 32}, {Bytes: 1 << 12}, {Bytes: 1 << 32}, {Bytes: math.MaxInt64 - 39}, {Bytes: math.MinInt64},
		{Address: rma.Address{Name: [48]byte{'/'}}}, {Address: rma.Address{Token: [16]byte{1}}},
		{Refusal: refusal{Code: 1}}, {Refusal: refusal{Code: 4, Text: [248]byte(slices.Repeat([]byte{'x'}, 248))}},
	} {
		for kind := range dynamic + 1 {
			f.Add(uint8(kind), elem.AsBytes([]rankInfo{flips}))
		}
	}
	jobs := proctest.Start(f, 2, testjob.Config{Path: testjob.Shm}.Options()...)
	f.Fuzz(func(t *testing.T, kindByte uint8, flips []byte) {
		const count = 4
		var honest, altered builder
		for _, b := range []*builder{&honest, &altered} {
			b.call, b.flavor, b.count = "Fuzz", flavor(kindByte)%(dynamic+1), count
			if b.flavor == created {
				b.mem = elem.AsBytes(make([]int64, count))
			}
		}
		var w *Window[int64]
		var err, theirs error
		testwire.Frugal(t, len(flips), func() {
			made := make(chan error)
			go func() { made <- buildAltered(t, jobs[1].World(), &altered, flips) }()
			w, err = build[int64](t.Context(), jobs[0].World(), &honest, nil)
			theirs = <-made
		})
		defer func() {
			for _, b := range []*builder{&honest, &altered} {
				b.engine.Lock()
				b.release()
				b.engine.Unlock()
			}
		}()
		if (err == nil) != (theirs == nil) {
			t.Fatalf("rank 0 gets %v, and rank 1 %v", err, theirs)
		}
		if err != nil {
			return
		}
		other := &w.w.targets[1]
		if len(w.Local()) != len(honest.mem)/8 || other.bytes < 0 || other.bytes%8 != 0 || other.mem != nil && int64(len(other.mem)) != other.bytes {
			t.Fatalf("rank 1's part has %d bytes, of which %d are mapped", other.bytes, len(other.mem))
		}
		clear(other.mem) // which faults beyond the mapping
	})
}
