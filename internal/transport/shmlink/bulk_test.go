package shmlink

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/transport"
)

// A pipe is a link from rank 0, its far end, and the bodies between the two.
type pipe struct {
	from, to *link
	host     bodies
	sent     [][]byte
}

func newPipes(t *testing.T, n int) (pipes []*pipe) {
	s := newStar(t, n+1)
	for i, l := range s.links {
		p := &pipe{from: l, to: s.from[i+1]}
		p.to.mesh.host = &p.host
		pipes = append(pipes, p)
	}
	return pipes
}

func (p *pipe) send(body []byte, short bool) (taken bool) {
	h := transport.Header{Kind: 1}
	if short {
		taken = p.from.SendShort(h.Short(), elem.Raw(body))
	} else {
		taken = p.from.Send(&h, elem.Raw(body), 0)&transport.Refused == 0
	}
	if taken {
		p.sent = append(p.sent, body)
	}
	return taken
}

// drain reads until the link has nothing left to send, and compares all that has arrived.
func (p *pipe) drain(t *testing.T) {
	t.Helper()
	for more := true; more; p.from.Flush() {
		more = p.from.State()&transport.Blocked != 0
		if more && !p.to.in.Ready() && p.from.Flush()&transport.Blocked != 0 && !p.to.in.Ready() {
			t.Fatal("the link is blocked, although all has been read")
		}
		if _, err := p.to.receive(true); err != nil {
			t.Fatal(err)
		}
	}
	if !slices.EqualFunc(p.host.got, p.sent, bytes.Equal) {
		t.Fatalf("%d bodies of %d have arrived, or they differ", len(p.host.got), len(p.sent))
	}
	p.host.got, p.sent = nil, nil
}

func TestBodiesOfAnyLengthArriveInOrderWhoeverHoldsTheBulkArea(t *testing.T) {
	pipes, dice, noise := newPipes(t, 5), rand.New(rand.NewPCG(1, 2)), make([]byte, 2*frameBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	splits, waits := 0, 0
	for range 20_000 {
		p := pipes[dice.IntN(len(pipes))]
		if dice.IntN(40) == 0 {
			p.drain(t)
			continue
		}
		body := noise[dice.IntN(frameBytes):][:dice.IntN(1+frameBytes>>(dice.IntN(3)*dice.IntN(7)))]
		if !p.send(body, dice.IntN(2) == 0) && p.from.wanted > 0 {
			waits++
		}
		if p.from.split != nil {
			splits++
		}
	}
	for _, p := range pipes {
		p.drain(t)
		p.from.endLoans(false)
	}
	if splits == 0 || waits == 0 || slices.Contains(pipes[0].from.mesh.bulk.used, true) {
		t.Errorf("after %d splits and %d waits, pages are in use or a path has not been taken", splits, waits)
	}
}

func TestAPeerThatHasStoppedReadingHoldsUpNoOther(t *testing.T) {
	pipes, body := newPipes(t, 2), bytes.Repeat([]byte{7}, frameBytes)
	for pipes[0].send(body, false) {
	}
	if len(pipes[0].sent) != maxRingBytes/frameBytes {
		t.Errorf("a lone pair has had room for %d frames", len(pipes[0].sent))
	}
	if other := pipes[1]; other.from.DataRoom() != other.from.longest || !other.send(body, false) {
		t.Fatal("the other peer is not served through its ring")
	}
	pipes[1].drain(t)
	pipes[0].drain(t)
	if room := pipes[1].from.DataRoom(); room != pieceBytes {
		t.Errorf("with the area free again, pieces have %d bytes", room)
	}
}

func TestASplitFrameLeavesALinkBlocked(t *testing.T) {
	pipes := newPipes(t, 2)
	for pipes[0].send(make([]byte, frameBytes), false) {
	}
	p := pipes[1]
	for p.send(make([]byte, p.from.longest), false) {
	}
	if _, err := p.to.receive(true); err != nil || !p.send(make([]byte, p.from.longest+1), false) {
		t.Fatalf("the frame is refused (%v)", err)
	}
	if p.from.State()&transport.Blocked == 0 {
		t.Error("nothing tells the sender that was refused of the room")
	}
}

func TestBulkAreasTakeHalfOfWhatTheRingsLeave(t *testing.T) {
	for _, c := range []struct {
		ranks int
		free  uint64
		want  int
	}{{8, 1 << 40, 0}, {64, 1 << 40, 1 << 20}, {64, 64 << 20, 224 << 10}, {64, 40 << 20, 0}, {64, 0, 0}} {
		if got := bulkBytesFor(c.ranks-1, ringBytesFor(c.ranks-1, true), c.free); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func FuzzABodyIsTakenOnlyFromThePeersBulkArea(f *testing.F) {
	const areaBytes = 2 * frameBytes
	for _, seed := range [][2]uint32{{0, frameBytes}, {0, frameBytes + 1}, {areaBytes, 0}, {areaBytes - 1, 2}, {1<<32 - 1, 1<<32 - 1}} {
		f.Add(seed[0], seed[1])
	}
	l := &link{bulkState: bulkState{theirs: make([]byte, areaBytes)}}
	f.Fuzz(func(t *testing.T, at, size uint32) {
		body, err := l.gather(inBulk, binary.LittleEndian.AppendUint64(nil, uint64(at)|uint64(size)<<32))
		if fits := size <= frameBytes && int64(at)+int64(size) <= areaBytes; fits != (err == nil) || fits && len(body) != int(size) {
			t.Errorf("got %d bytes and %v", len(body), err)
		}
	})
}

func TestPartsThatNeverEndAreRefused(t *testing.T) {
	l, part := new(link), make([]byte, 1<<10)
	for i := range frameBytes/len(part) + 1 {
		if _, err := l.gather(partial, part); (err != nil) != (i == frameBytes/len(part)) {
			t.Fatalf("part %d gives %v", i, err)
		}
	}
}
