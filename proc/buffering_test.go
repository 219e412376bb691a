package proc_test

import (
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

// fewBlocks gives 16 KiB for unexpected messages, under any thresholds.
var fewBlocks = []proc.Option{proc.WithEagerLimit(128), proc.WithReceiveBlocks(4, 4096)}

func TestLateTagPassesAFloodOfUnreceivedMessages(t *testing.T) {
	t.Parallel()
	const messages, size = 1000, 100
	oneWay(t, func(e end) {
		var reqs []*proc.Request
		for i := range messages {
			reqs = append(reqs, e.isend(0, payload(i, size)))
		}
		e.send(1, payload(1, size))
		e.Await("passed")
		completed := 0
		for _, req := range reqs {
			if _, done, _ := req.Test(); done {
				completed++
			}
		}
		if completed*size > 4*4096 {
			e.Fatalf("%d unreceived sends completed, more than the receive blocks hold", completed)
		}
		e.Signal("counted")
		e.wait(reqs...)
	}, func(e end) {
		e.expect(1, payload(1, size))
		e.Signal("passed")
		e.Await("counted")
		for i := range messages {
			e.expect(0, payload(i, size))
		}
	}, fewBlocks...)
}

func TestOneFloodDoesNotHoldOtherSendersBack(t *testing.T) {
	t.Parallel()
	const messages = 400
	testjob.Run(t, 3, func(r *testjob.Rank) {
		root := with(r, 0)
		switch r.ID {
		case 0:
			with(r, 1).awaitMark()
			r.Signal("flooded")
			for _, src := range []int{2, 1} {
				for i := range messages {
					with(r, src).expect(0, payload(src+i, 100))
				}
			}
		case 1:
			var reqs []*proc.Request
			for i := range messages {
				reqs = append(reqs, root.isend(0, payload(r.ID+i, 100)))
			}
			root.mark()
			root.wait(reqs...)
		case 2:
			r.Await("flooded")
			for i := range messages {
				root.send(0, payload(r.ID+i, 100))
			}
		}
	}, fewBlocks...)
}

func TestUnreceivedMessagesSurviveAndDoNotStopBlocksBeingReused(t *testing.T) {
	t.Parallel()
	// The rounds fill the blocks several times, and leave a message behind in
	// each. The receiver asks for nothing until the mark, so a Send that found no
	// room would wait for ever. A batch is well within one sender's share.
	const rounds, batch, size, roundsPerBlock = 80, 5, 100, 8
	oneWay(t, func(e end) {
		for round := range rounds {
			if round%roundsPerBlock == 0 {
				e.send(1, payload(round, 8))
			}
			for i := range batch {
				e.send(0, payload(round+i, size))
			}
			e.mark()
			e.Must(proc.Ssend[byte](e.Ctx, e.World, e.peer, 2, nil))
		}
	}, func(e end) {
		for round := range rounds {
			e.awaitMark()
			for i := range batch {
				e.expect(0, payload(round+i, size))
			}
			e.expect(2, nil)
		}
		for round := 0; round < rounds; round += roundsPerBlock {
			e.expect(1, payload(round, 8))
		}
	}, fewBlocks...)
}

func TestAnyOrderOfReceivesFindsUnexpectedMessagesIntact(t *testing.T) {
	t.Parallel()
	const messages, stride = 301, 37
	data := func(tag int) []byte { return payload(tag, tag%129) }
	for name, opts := range map[string][]proc.Option{
		"one block":    {proc.WithEagerLimit(128), proc.WithReceiveBlocks(1, 1024)},
		"nothing fits": {proc.WithEagerLimit(0)},
	} {
		t.Run(name, func(t *testing.T) {
			oneWay(t, func(e end) {
				var reqs []*proc.Request
				for tag := range messages {
					reqs = append(reqs, e.isend(tag, data(tag)))
				}
				e.wait(reqs...)
			}, func(e end) {
				for i := range messages {
					tag := (i + 1) * stride % messages
					e.expect(tag, data(tag))
				}
			}, opts...)
		})
	}
}
