package engine_test

import (
	"context"
	"testing"

	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

func FuzzANoteOfTheCheckingModeEndsItsLinkOnlyIfItIsMalformed(f *testing.F) {
	const digestBytes, lineBytes = 12, 80
	for code := range uint16(5) {
		for _, size := range []int{0, digestBytes, digestBytes + lineBytes + 1} {
			f.Add(code, uint64(0), uint64(1), make([]byte, size))
		}
	}
	f.Add(uint16(1), uint64(0), uint64(1), []byte("\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xffa.go:1"))
	f.Fuzz(func(t *testing.T, code uint16, scope, size uint64, body []byte) {
		r := newObservedRank(t, 0, pt2pt.Observers{Check: true})
		defer func() { _ = r.engine.Close(testjob.Ended()) }() // its error says only that the context has ended
		check(proc.Send(context.Background(), r.world, 1, 0, []byte{1}))
		coll.Ibarrier(r.world)
		r.mesh.put(frame{1, transport.Header{Kind: engine.KindEager}, nil})
		r.mesh.put(frame{1, transport.Header{Kind: engine.KindCheck, Code: code, Scope: scope, Size: size}, body})
		r.engine.Describe()
		malformed := code > 3 || len(body) > digestBytes+lineBytes || code == 1 && len(body) < digestBytes
		if err := r.world.Err(1); (err != nil) != malformed {
			t.Errorf("the link has ended with %v", err)
		}
	})
}
