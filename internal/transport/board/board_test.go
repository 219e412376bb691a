package board

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"
)

// A host is every member's view of one board, driven from one goroutine.
type host struct {
	*testing.T
	views []*Board
}

func newHost(t *testing.T, members, dataBytes int) host {
	if !Supported {
		t.Skip("this system has no boards")
	}
	mem := make([]byte, Bytes(members, dataBytes)+paddedBytes)
	mem = mem[-uintptr(unsafe.Pointer(&mem[0]))%paddedBytes:][:Bytes(members, dataBytes)] // for the alignment
	h := host{T: t}
	for me := range members {
		h.views = append(h.views, New(mem, members, me, dataBytes))
	}
	return h
}

func payloadOf(member int, t Ticket, n int) []byte {
	word := binary.LittleEndian.AppendUint64(nil, (uint64(t)^uint64(t)>>roundBits*31+uint64(member))*0x9E3779B97F4A7C15)
	slices.Reverse(word)
	return bytes.Repeat(word, n/len(word)+1)[:n]
}

// tryPost returns the member that is in the way, and its flag, unless it has posted.
func (h host) tryPost(member int, t Ticket, n int) (posted bool, laggard int, flag Flag) {
	b := h.views[member]
	room, laggard, flag := b.Reserve(t, n)
	if room == nil {
		return false, laggard, flag
	}
	if len(room) != n || b.Posted(member, t).Flag().Raised() {
		h.Fatalf("round %#x has room for %d of %d bytes, or its flag is up before its post", t, len(room), n)
	}
	b.Fill(room, payloadOf(member, t, n), nil)
	b.Post(t, n, Digest{uint64(t), uint32(n)})
	return true, 0, Flag{}
}

func (h host) post(member int, t Ticket, n int) {
	h.Helper()
	if posted, laggard, _ := h.tryPost(member, t, n); !posted {
		h.Fatalf("round %#x waits for member %d", t, laggard)
	}
}

func (h host) read(reader, writer int, t Ticket, n int) {
	h.Helper()
	b := h.views[reader]
	if !b.Posted(writer, t).Flag().Raised() || b.Posted(writer, t).Digest() != (Digest{uint64(t), uint32(n)}) || !bytes.Equal(b.Payload(writer, t, n), payloadOf(writer, t, n)) {
		h.Fatalf("member %d does not find the %d bytes that member %d has posted in round %#x", reader, n, writer, t)
	}
}

func (h host) pass(t Ticket, members ...int) (awaited bool) {
	for _, member := range members {
		h.views[member].Hurry(t)
		awaited = h.views[member].Pass(t)
	}
	return awaited
}

// fill has member 0 post rounds that member 2 does not pass, until it must wait. It checks
// that none is lost and that passing frees the writer, and returns how many there were.
func (h host) fill(round func(i int) Ticket, n int) (count int) {
	h.pass(round(0), 0, 1, 2)
	for ; count <= 2*firstCells; count++ {
		h.pass(round(count), 0, 1)
		posted, laggard, flag := h.tryPost(0, round(count), n)
		if posted {
			continue
		}
		if laggard != 2 || flag.Raised() {
			h.Fatalf("the writer waits for member %d, whose flag is up: %t", laggard, flag.Raised())
		}
		for i := range count {
			h.read(2, 0, round(i), n)
		}
		h.views[0].WantRoom(+1)
		if awaited := h.pass(round(1), 2); !awaited || !flag.Raised() {
			h.Fatalf("after the laggard's pass, awaited is %t and its flag is up: %t", awaited, flag.Raised())
		}
		h.views[0].WantRoom(-1)
		h.post(0, round(count), n)
		for i := 1; i <= count; i++ {
			h.read(2, 0, round(i), n)
		}
		if h.pass(round(2), 2) {
			h.Fatal("a pass is awaited although nobody wants room")
		}
		break
	}
	return count
}

func firstRounds(i int) Ticket { return First(1 + i) }

func TestWriterRunsAheadUntilTheCellsAreFull(t *testing.T) {
	for _, n := range []int{0, 1, InlineBytes, InlineBytes + 1} {
		if got := newHost(t, 3, 64<<10).fill(firstRounds, n); got != firstCells {
			t.Errorf("%d posts of %d bytes fit, want %d", got, n, firstCells)
		}
	}
}

func TestWriterRunsAheadUntilTheDataIsFull(t *testing.T) {
	for _, n := range []int{MinDataBytes / 4, MinDataBytes / 16, 2 * lineBytes} {
		if got := newHost(t, 3, MinDataBytes).fill(firstRounds, n); got != MinDataBytes/n {
			t.Errorf("%d posts of %d bytes fit, want %d", got, n, MinDataBytes/n)
		}
	}
}

func TestWriterRunsAheadUntilTheLaterCellsAreFull(t *testing.T) {
	if got := newHost(t, 3, MinDataBytes).fill(func(i int) Ticket { return First(1) + Ticket(1+i) }, 8); got != laterCells {
		t.Errorf("%d later rounds fit, want %d", got, laterCells)
	}
}

func TestFirstRoundNeedNotWaitForTheLaterRoundsOfAnEarlierCall(t *testing.T) {
	h := newHost(t, 2, MinDataBytes)
	h.post(0, First(2), InlineBytes)
	for round := range Ticket(3 * laterCells) {
		h.pass(First(1)+round, 0, 1)
		h.post(0, First(1)+round, 100)
		h.read(1, 0, First(1)+round, 100)
	}
	h.read(1, 0, First(2), InlineBytes)
}

func TestRoundThatItsWriterHasAbandonedIsNotTakenForPosted(t *testing.T) {
	h := newHost(t, 2, MinDataBytes)
	abandoned, later := First(1)+9, First(2)+1
	if abandoned.cell() != later.cell() {
		t.Fatal("the two rounds must share a cell")
	}
	h.post(0, later, 8)
	if reader := h.views[1]; !reader.Posted(0, abandoned).Overtaken() || reader.Posted(0, later).Overtaken() {
		t.Error("only the abandoned round should count as overtaken")
	}
}

func TestWrappingDataSparesThePostsStillBeingRead(t *testing.T) {
	for _, dataBytes := range []int{MinDataBytes, 16 << 10} {
		h := newHost(t, 2, dataBytes)
		size := func(call int) int { return InlineBytes + 1 + call*call*37%(h.views[0].MaxPayload()-InlineBytes) }
		unread := 1
		for call := 1; call < 500; {
			if posted, _, _ := h.tryPost(0, First(call), size(call)); posted {
				call++
				continue
			}
			if call-unread < 2 {
				t.Fatalf("call %d finds no room beside %d other posts", call, call-unread)
			}
			h.read(1, 0, First(unread), size(unread))
			unread++
			h.pass(First(unread), 0, 1)
		}
	}
}

// A round is what the members do in one, each a bit of the masks.
type round struct {
	ticket, next     Ticket
	bytes            int
	writers, readers uint
}

// drawRounds has long runs of like calls, since those let a member get far ahead.
func (h host) drawRounds(random *rand.Rand, call, calls int) (rounds []round) {
	var like round
	var each int
	for i := range calls {
		if i == 0 || random.IntN(100) == 0 {
			most := h.views[0].MaxPayload()
			like.bytes = []int{random.IntN(InlineBytes + 2), most/LazyShare + random.IntN(3) - 1, random.IntN(most/4 + 1), random.IntN(most + 1)}[random.IntN(4)]
			like.writers, like.readers = 1<<random.IntN(len(h.views))|random.Uint()&random.Uint(), random.Uint()
			each = []int{1, 1, 1, 2, 11}[random.IntN(5)]
		}
		for n := range Ticket(each) {
			like.ticket, like.next = First(call+i)+n, First(call+i)+n+1
			rounds = append(rounds, like)
		}
		rounds[len(rounds)-1].next = First(call + i + 1)
	}
	return rounds
}

// run has the members go through the rounds in bursts, and show only the passes that Pass chooses to.
func (h host) run(random *rand.Rand, rounds []round) {
	at, posted := make([]int, len(h.views)), make([]bool, len(h.views))
	step := func(me int) (moved bool) {
		if at[me] == len(rounds) {
			return false
		}
		r, b := rounds[at[me]], h.views[me]
		if !posted[me] {
			b.Begin(r.ticket, r.bytes)
			if posted[me] = r.writers>>me&1 == 0; !posted[me] {
				posted[me], _, _ = h.tryPost(me, r.ticket, r.bytes)
			}
			return posted[me]
		}
		for writer := range h.views {
			if r.readers>>me&1 == 1 && r.writers>>writer&1 == 1 {
				if !b.Posted(writer, r.ticket).Flag().Raised() {
					return false
				}
				h.read(me, writer, r.ticket, r.bytes)
			}
		}
		b.Pass(r.next)
		at[me], posted[me] = at[me]+1, false
		return true
	}
	for slices.Min(at) < len(rounds) {
		order := random.Perm(len(h.views))
		i := slices.IndexFunc(order, step)
		if i < 0 {
			h.Fatalf("nobody can go on from rounds %v, of which the first is %+v", at, rounds[slices.Min(at)])
		}
		for burst := random.IntN(1 << random.IntN(11)); burst > 0 && step(order[i]); {
			burst--
		}
	}
}

func TestLazyPassingNeverStarvesAWriter(t *testing.T) {
	for seed := range uint64(100) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			h := newHost(t, 2+random.IntN(3), MinDataBytes<<random.IntN(4))
			h.run(random, h.drawRounds(random, 1, 600))
		})
	}
}

// Between the bursts of calls, cells and data lie unused for anything up to a whole turn of the tickets.
func TestTicketsWrapThroughEveryAge(t *testing.T) {
	const stride, calls = Ticket(1) << (ageShift - 1), 300
	for _, idleStrides := range []Ticket{1, 7, 9, 16} {
		h, random := newHost(t, 3, MinDataBytes), rand.New(rand.NewPCG(uint64(idleStrides), 0))
		h.run(random, h.drawRounds(random, 1, calls))
		for i := Ticket(1); i <= 48; i++ {
			start := i*stride - First(calls/2)
			h.pass(start, 0, 1, 2)
			if i%idleStrides == 0 {
				h.run(random, h.drawRounds(random, int(start.call()), calls))
			}
		}
	}
}

func TestScribbledOffsetStaysWithinItsSlot(t *testing.T) {
	h := newHost(t, 3, MinDataBytes)
	data := h.views[1].own.data
	for i := range data {
		data[i] = 1
	}
	for _, offset := range []uint32{0, 1, MinDataBytes - 1, MinDataBytes, math.MaxInt32, math.MaxInt32 + 1, math.MaxUint32} {
		h.views[1].own.cells[First(1).cell()].offset = offset
		for _, n := range []int{InlineBytes + 1, h.views[0].MaxPayload()} {
			if got := h.views[0].Payload(1, First(1), n); len(got) != n || bytes.Count(got, []byte{1}) != n {
				t.Errorf("%d bytes at offset %d are not all from the slot's data", n, offset)
			}
		}
	}
}

func TestDataIsAPowerOfTwoForAnyNumberOfMembers(t *testing.T) {
	for members := 1; members <= 1000; members++ {
		if n := DataBytes(members); n < MinDataBytes || n&(n-1) != 0 || Bytes(members, n)%paddedBytes != 0 {
			t.Fatalf("%d members have %d bytes each, and %d in all", members, n, Bytes(members, n))
		}
	}
}
