package onecopy

import (
	"bytes"
	"testing"
	"unsafe"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/mapped"
)

type pair struct {
	*Sender
	*Receiver
	dir string
}

func newPair(t testing.TB) pair {
	slots, dir := elem.AsBytes(make([]uint64, TableBytes/8)), t.TempDir()
	p := pair{NewSender(slots, new(Allocator)), NewReceiver(slots, NewMappings(dir)), dir}
	t.Cleanup(p.Close)
	return p
}

func (p pair) allocate(t testing.TB, data []byte) *Allocation {
	memory, err := mapped.AllocateShared(p.dir, len(data))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(memory.Close)
	piece := &Allocation{Bytes: memory.All[:copy(memory.All, data)], Memory: memory}
	p.allocator.Add(piece)
	return piece
}

func (p pair) copied(ticket Ticket, n int) []byte {
	if to := elem.Raw(make([]byte, n)); p.Copy(ticket, &to, 0, n) {
		return to.Mem
	}
	return nil
}

func TestASlotIsAsLongAsTheLayoutSays(t *testing.T) {
	if size := unsafe.Sizeof(table{}); size != TableBytes {
		t.Errorf("the slots take %d bytes", size)
	}
}

func TestOnlyOneEndClearsATicketEvenAfterItsSlotIsReused(t *testing.T) {
	p := newPair(t)
	mem := p.allocate(t, []byte("message")).Bytes
	withdrawn := p.Expose(mem, 1)
	if p.Retract(withdrawn) {
		t.Error("a message that nobody has taken counts as taken")
	}
	next := p.Expose(mem[3:], 1)
	if p.copied(withdrawn, 4) != nil || p.Take(withdrawn) {
		t.Error("a withdrawn message can be taken")
	}
	if got := p.copied(next, 4); string(got) != "sage" || !p.Take(next) || !p.Retract(next) {
		t.Errorf("the next message reads %q, or is not taken", got)
	}
}

func TestAForgottenAllocationIsUnmapped(t *testing.T) {
	p := newPair(t)
	piece := p.allocate(t, []byte("message"))
	if p.copied(p.Expose(piece.Bytes, 1), 1) == nil || len(p.mappings.known) != 1 || len(piece.Readers) != 1 {
		t.Fatal("it is not mapped, or its reader is not noted")
	}
	if p.mappings.Forget(piece.address.Token); len(p.mappings.known) != 0 {
		t.Error("it is still mapped")
	}
}

var ordinary = []byte("in ordinary memory")

// In another container, the sender's id may be that of some other process.
func TestTheKernelsCopyCountsOnlyFromTheProcessThatHoldsTheProof(t *testing.T) {
	p := newPair(t)
	ticket := p.Expose(ordinary, 1)
	if ticket == 0 || p.copied(ticket, len(ordinary)) == nil {
		t.Skip("the kernel does not copy between processes here")
	}
	if got := p.copied(ticket, len(ordinary)); !bytes.Equal(got, ordinary) {
		t.Errorf("got %q", got)
	}
	described := &p.Sender.table.slotOf(ticket).process
	(*[unsafe.Sizeof(*described)]byte)(unsafe.Pointer(described))[unsafe.Sizeof(*described)-1]++
	got := p.copied(ticket, len(ordinary))
	if got != nil || p.Way(ticket, &elem.Buffer{}) != NoWay {
		t.Errorf("with a wrong proof it reads %q, or would try again", got)
	}
}

func FuzzACopyStaysInsideTheAllocation(f *testing.F) {
	data := []byte("0123456789")
	for _, offset := range []uint64{0, 6, 7, 10, 11, 1<<64 - 1} {
		f.Add(offset, uint8(4))
	}
	p := newPair(f)
	ticket := p.Expose(p.allocate(f, data).Bytes, 1)
	f.Fuzz(func(t *testing.T, offset uint64, n uint8) {
		p.Sender.table.slotOf(ticket).offset = offset
		got := p.copied(ticket, 1+int(n))
		if fits := offset < 10 && offset+uint64(n) < 10; fits != (got != nil) || fits && !bytes.HasPrefix(data[offset:], got) {
			t.Errorf("got %q", got)
		}
	})
}
