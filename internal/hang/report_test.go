package hang

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func recv(peer, tag int) Item {
	return Item{What: "Recv from {peer} with {tag}", Comm: World, Peer: peer, Tag: tag, Wants: true, Call: "Recv", At: "a.go:1", For: time.Second}
}

func held(peer, tag int) Item {
	return Item{State: Unmatched, What: "a message from {peer} with {tag}", Comm: World, Peer: peer, Tag: tag}
}

var computing = Item{State: Running, Peer: None, At: "slow.go:7"}

func partOf(entered int, items ...Item) Part {
	var c Collector
	for _, item := range items {
		c.Add(item)
	}
	c.AddComm(Comm{Name: World, Entered: entered})
	return Decode(c.Part().Encode())
}

func reportOf(size int, part func(rank int) Part) []string {
	parts := make([]Part, size)
	for rank := range parts {
		parts[rank] = part(rank)
	}
	return Report(parts)
}

func want(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestALongCycleTakesThreeLines(t *testing.T) {
	want(t, reportOf(256, func(rank int) Part { return partOf(0, recv((rank+1)%256, rank)) }),
		"ranks 0-255 wait in a cycle: rank 0 at a.go:1 for rank 1, rank 1 at a.go:1 for rank 2, rank 2 at a.go:1 for rank 3, and so on, rank 255 at a.go:1 for rank 0",
		"the ranks are doing this:",
		"ranks 0-255 have waited 1s at a.go:1 in Recv from the next rank with a tag between 0 and 255")
}

func TestACycleLeavesOutThoseThatOnlyWaitForIt(t *testing.T) {
	got := reportOf(4, func(rank int) Part { return partOf(0, recv([]int{1, 2, 3, 2}[rank], 0)) })
	want(t, got[:1], "ranks 2, 3 wait in a cycle: rank 2 at a.go:1 for rank 3, rank 3 at a.go:1 for rank 2")
}

func TestAChainIsFollowedToTheRankThatComputes(t *testing.T) {
	want(t, reportOf(256, func(rank int) Part {
		if rank == 255 {
			return partOf(0, recv(Any, 9), computing)
		}
		return partOf(0, recv(rank+1, 0))
	}),
		"rank 255 is outside weft, at slow.go:7, while rank 254 waits for it",
		"the ranks are doing this:",
		"ranks 0-254 have waited 1s at a.go:1 in Recv from the next rank with tag 0",
		"rank 255 has waited 1s at a.go:1 in Recv from any rank with tag 9",
		"rank 255 is outside weft, at slow.go:7")
}

func TestTheRankThatHasNotReachedACollectiveIsNamedAndNotThoseThatItHoldsUp(t *testing.T) {
	want(t, reportOf(256, func(rank int) Part {
		if rank == 77 {
			return partOf(4, computing)
		}
		return partOf(5, Item{What: "Allreduce", Detail: "it needs {peer}", Comm: World, Peer: rank ^ 1, Collective: 5, Call: "Allreduce", At: "a.go:2"})
	}),
		"rank 77 has not reached collective 5 on the world (Allreduce, in which ranks 0-76, 78-255 wait at a.go:2); it is outside weft, at slow.go:7",
		"the ranks are doing this:",
		"ranks 0-76, 78-255 have waited 0s at a.go:2 in Allreduce (collective 5 on the world): it needs a rank between 0 and 255",
		"rank 77 is outside weft, at slow.go:7")
}

func TestTheNearestOfManyMessagesIsKept(t *testing.T) {
	items := []Item{recv(1, 5001)}
	for tag := range 10000 {
		items = append(items, held(1, 3*tag+1))
	}
	p := partOf(0, items...)
	want(t, p.Lines(0)[:1], "rank 0 waits at a.go:1 in Recv from rank 1 with tag 5001, and holds a message from rank 1 with tag 5002: is the tag wrong?")
	if n := len(p.Lines(0)); n > 12 {
		t.Errorf("%d lines", n)
	}
}

func TestAMessageFromAnotherSourceIsBlamedOnlyIfTheAwaitedRankIsStuckToo(t *testing.T) {
	for _, c := range []struct {
		awaited Item
		blames  bool
	}{{computing, false}, {recv(0, 1), true}} {
		got := Report([]Part{partOf(0, recv(1, 3), held(2, 3)), partOf(0, c.awaited), {Status: "exited with status 0"}})
		if strings.Contains(strings.Join(got, "\n"), "is the source wrong?") != c.blames {
			t.Errorf("with %+v:\n%s", c.awaited, strings.Join(got, "\n"))
		}
	}
}

func TestRanksThatAllDifferStillMakeAShortReportWithTheCulprit(t *testing.T) {
	got := reportOf(256, func(rank int) Part {
		if rank == 200 {
			return partOf(0, computing)
		}
		item := recv(200, 0)
		item.At = strings.Repeat("x", rank+1)
		return partOf(0, item)
	})
	if len(got) > maxGroups+3 || !slices.Contains(got, "rank 200 is outside weft, at slow.go:7") || !strings.HasSuffix(got[len(got)-1], "are left out") {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func FuzzAnyAnswersMakeAReport(f *testing.F) {
	f.Add(partOf(0, recv(1, 0), held(1, 1)).Encode(), partOf(0, computing).Encode())
	f.Add(`{"Items":[{"State":9,"Peer":7,"Collective":1,"Comm":"c"}],"Comms":[{"Name":"c","Members":[-1,9]}]}`, "does not answer")
	f.Add(`{"Items":[{"What":"{peer}","Peer":-9,"Lock":true}]}`, `{"Items":[{"What":"{peer}","Peer":99}]}`)
	f.Fuzz(func(t *testing.T, a, b string) {
		if lines := Report([]Part{Decode(a), Decode(b), Decode(a)}); !slices.Contains(lines[1:len(lines)-1], "the ranks are doing this:") {
			t.Errorf("got %q", lines)
		}
	})
}

func TestAWaitForOneOfSeveralIsInNoCycleIfABusyRankCanEndIt(t *testing.T) {
	first, second := recv(1, 0), recv(2, 0)
	first.State, second.State = UnderWay, UnderWay
	got := Report([]Part{partOf(0, Item{Call: "WaitAny", Peer: None}, first, second), partOf(0, recv(0, 0)), partOf(0, computing)})
	want(t, got[:2], "rank 2 is outside weft, at slow.go:7, while rank 0 waits for it", "the ranks are doing this:")
}

func TestAMasterThatWaitsForAnyRankIsHeldUpByTheBusyOne(t *testing.T) {
	got := Report([]Part{partOf(0, recv(Any, 1)), partOf(0, recv(0, 0)), partOf(0, computing)})
	want(t, got[:2], "rank 2 is outside weft, at slow.go:7, while rank 0 waits at a.go:1 in Recv from any rank with tag 1", "the ranks are doing this:")
}

func TestTheHolderOfALockIsBlamedWhateverElseItHasUnderWay(t *testing.T) {
	items := []Item{computing}
	for tag := range 2 * maxCollected {
		items = append(items, Item{State: UnderWay, What: "Irecv", Comm: World, Tag: tag})
	}
	items = append(items, Item{State: UnderWay, What: "a lock", Comm: "window", Lock: true})
	got := Report([]Part{partOf(0), partOf(0, Item{What: "Lock", Comm: "window", Lock: true}), partOf(0, items...)})
	want(t, got[:1], "rank 2 is outside weft, at slow.go:7, while rank 1 waits for it")
}
