package shmlink

import (
	"testing"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/internal/transport/ring"
)

// linkToIdlePeer returns a link whose peer neither reads nor asks to be woken.
func linkToIdlePeer(t *testing.T) *link {
	out, err := ring.NewWriter(make([]byte, ring.Bytes(minRingBytes)))
	if err != nil {
		t.Fatal(err)
	}
	return &link{out: *out, bulkState: bulkState{longest: out.MaxRecord() - dataAt}, controlBlock: new(controlBlock)}
}

func TestShortFrameLeavesALinkBlocked(t *testing.T) {
	l := linkToIdlePeer(t)
	for l.Send(&transport.Header{Kind: transport.Data}, elem.Raw(make([]byte, 700)), 0)&transport.Refused == 0 {
	}
	if l.Send(&transport.Header{Kind: 1}, elem.Buffer{}, 0)&transport.Refused != 0 {
		t.Fatal("the short frame does not fit")
	}
	if l.State()&transport.Blocked == 0 {
		t.Fatal("nothing waits for room for the long frame any more")
	}
}

func TestKnockIsPendingAfterGigabytesOneWay(t *testing.T) {
	l := linkToIdlePeer(t)
	l.seen -= 3 << 30
	l.Send(&transport.Header{Kind: 1}, elem.Buffer{}, transport.Urgent)
	if l.State()&transport.KnockPending == 0 {
		t.Fatal("an old position passes for an answer")
	}
	l.seen = l.out.Position()
	if l.State() != 0 {
		t.Fatal("an answer does not cancel the knock")
	}
}

func TestKnockIsPendingWhenAnOldPositionComesRoundAgain(t *testing.T) {
	for lines := range uint32(4) {
		l := linkToIdlePeer(t)
		l.seen += 64 * lines // as after nearly 4 GiB that only short frames have answered
		l.Send(&transport.Header{Kind: 1}, elem.Buffer{}, transport.Urgent)
		for range 4 {
			if l.State()&transport.KnockPending == 0 {
				t.Fatalf("a position %d lines short of 4 GiB old passes for an answer", lines)
			}
			l.Send(&transport.Header{Kind: 1}, elem.Buffer{}, 0)
		}
	}
}
