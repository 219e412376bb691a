//go:build !weft_portable

package onecopy

import (
	"bytes"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/elem"
)

const messageBytes = 1 << 20

// kernelPair returns a pair whose collapses are the test's, and a message that the kernel copies.
func kernelPair(t *testing.T, collapse func(pageRun) bool) (pair, []byte) {
	p, mem := newPair(t), bytes.Repeat([]byte("weft"), messageBytes/4)
	p.huge.collapse = collapse
	ticket := p.Expose(mem, 1)
	if p.copied(ticket, 1) == nil {
		t.Skip("the kernel does not copy between processes here")
	}
	p.Retract(ticket)
	return p, mem
}

// send offers mem until so many bytes have gone, and returns the way of the next offer.
func (p pair) send(mem []byte, total int, wish bool) Way {
	for range total / len(mem) {
		ticket := p.Expose(mem, 1)
		if wish {
			p.WishForHugePages(ticket)
		}
		p.Retract(ticket)
		p.huge.wait()
		p.huge.nextMove = 0
	}
	ticket := p.Expose(mem, 1)
	defer p.Retract(ticket)
	return p.Way(ticket, &elem.Buffer{})
}

func TestMemoryIsCollapsedOnlyOnceReceiversHaveOftenWishedIt(t *testing.T) {
	collapses, succeeds := 0, true
	p, mem := kernelPair(t, func(pageRun) bool { collapses++; return succeeds })
	for i, step := range []struct {
		bytes          int
		wish, succeeds bool
		way            Way
		collapses      int
	}{
		{4 * firstCollapseBytes, false, true, ByKernel, 0},
		{firstCollapseBytes - messageBytes, true, true, ByKernel, 0},
		{messageBytes, true, true, FromHugePages, 1},
		{nextCollapseBytes - messageBytes, true, true, FromHugePages, 1},
		{messageBytes, true, false, ByKernel, 2},
		{nextCollapseBytes, true, true, FromHugePages, 3},
	} {
		succeeds = step.succeeds
		if way := p.send(mem, step.bytes, step.wish); way != step.way || collapses != step.collapses {
			t.Fatalf("step %d: the way is %d after %d collapses", i, way, collapses)
		}
	}
}

func TestNothingIsCollapsedForAReceiverThatTheKernelRefuses(t *testing.T) {
	p, mem := kernelPair(t, func(pageRun) bool { t.Error("it is collapsed"); return true })
	p.self.proof[0]++
	if way := p.send(mem, 2*firstCollapseBytes, true); way != NoWay {
		t.Errorf("the way is %d", way)
	}
}

func TestMemoryGetsNoTicketWhileItIsCollapsed(t *testing.T) {
	finish := make(chan bool)
	p, mem := kernelPair(t, func(pageRun) bool { return <-finish })
	for p.huge.collapsed == nil {
		p.huge.count(pagesOf(addressOf(mem), len(mem)), len(mem))
	}
	if p.Expose(mem, 1) != 0 {
		t.Error("a neighbour may pin it")
	}
	finish <- true
	p.huge.wait()
	if p.Expose(mem, 1) == 0 {
		t.Error("it has none afterwards either")
	}
}

func TestCollapsedMemoryIsHugeAndUnchanged(t *testing.T) {
	p, mem := kernelPair(t, collapse)
	want := bytes.Clone(mem)
	if p.send(mem, firstCollapseBytes, true) != FromHugePages {
		t.Skip("the system gives no huge pages")
	}
	summary, err := os.ReadFile("/proc/self/smaps_rollup")
	if err != nil {
		t.Fatal(err)
	}
	if kib, _ := strconv.Atoi(string(regexp.MustCompile(`AnonHugePages: +(\d+)`).FindSubmatch(summary)[1])); kib<<10 < hugePageBytes {
		t.Errorf("the process has %d KiB of huge pages", kib)
	}
	if !bytes.Equal(p.copied(p.Expose(mem, 1), len(mem)), want) {
		t.Error("the message has changed")
	}
}

func TestStopEndsALongCollapseEarly(t *testing.T) {
	var h hugePages
	steps := 0
	h.collapse = func(pageRun) bool {
		for steps++; !h.stopped.Load(); {
			runtime.Gosched()
		}
		return true
	}
	run := pageRun{0, 512}
	for h.collapsed == nil {
		h.count(run, 1<<30)
	}
	h.stop()
	if steps > 1 || h.cover(run) {
		t.Errorf("it took %d steps, or counts as done", steps)
	}
}

func TestACollapseIsFollowedByAPauseInProportionToIt(t *testing.T) {
	const took = 100 * time.Millisecond
	synctest.Test(t, func(t *testing.T) {
		collapses := 0
		h := hugePages{nextMove: clock.Now(), collapse: func(pageRun) bool { collapses++; time.Sleep(took); return true }}
		sendOften := func(page uint64) {
			for range firstCollapseBytes / hugePageBytes {
				h.count(pageRun{page, page + 1}, hugePageBytes)
			}
			h.wait()
		}
		sendOften(1)
		time.Sleep(pauseFactor*took - time.Millisecond)
		sendOften(2)
		during := collapses
		time.Sleep(time.Millisecond)
		sendOften(2)
		if during != 1 || collapses != 2 {
			t.Errorf("%d collapses came before the end of the pause, and %d in all", during, collapses)
		}
	})
}

func TestMemoryExposedToAllCanBeReadUntilItIsRetractedAndLeavesSlotsForMessages(t *testing.T) {
	p, mem := kernelPair(t, collapse)
	var tickets []Ticket
	for ticket := p.ExposeToAll(mem); ticket != 0; ticket = p.ExposeToAll(mem) {
		tickets = append(tickets, ticket)
	}
	if len(tickets) != slotCount/2 || p.Expose(mem, 1) == 0 {
		t.Fatalf("%d of %d slots are taken for good, or a message gets none", len(tickets), slotCount)
	}
	got := make([]byte, 3)
	for offset, want := range []string{"wef", "eft"} {
		if !p.Read(tickets[0], int64(offset), got) || string(got) != want {
			t.Errorf("read %q from %d on", got, offset)
		}
	}
	p.Retract(tickets[0])
	if p.Read(tickets[0], 0, got) || !p.Read(tickets[1], 0, got) {
		t.Error("retracting a ticket does not end that one alone")
	}
}

func TestTicketZeroReadsNothingThoughItsSlotHasBeenUsedAndIsFree(t *testing.T) {
	p, mem := kernelPair(t, collapse)
	var last Ticket
	for range slotCount {
		last = p.Expose(mem, 1)
	}
	p.Retract(last)
	if last%slotCount != 0 {
		t.Fatalf("the last ticket is for slot %d", last%slotCount)
	}
	if got := make([]byte, 3); p.Read(0, 0, got) {
		t.Errorf("it read %q", got)
	}
}
