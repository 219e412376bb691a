//go:build unix

package launch

import (
	"bytes"
	"context"
	"encoding/gob"
	"io"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/test/testwire"
)

// wire returns messages as a link carries them.
func wire(t testing.TB, messages ...message) []byte {
	var b bytes.Buffer
	encoder := gob.NewEncoder(&b)
	for _, m := range messages {
		if err := encoder.Encode(&m); err != nil {
			t.Fatal(err)
		}
	}
	return b.Bytes()
}

func FuzzAMessageIsRefusedOrSurvivesBeingSentOn(f *testing.F) {
	job := description{Version: protocolVersion, Size: 3, Ranks: []int{0, 2}, Apps: []App{{Args: []string{"\xff"}, Ranks: 3}}, Beat: time.Second}
	f.Add(wire(f, message{Kind: kindDescribe, Job: &job}, message{}, message{Kind: kindProgram, Data: []byte("\x7fELF")}))
	f.Add(wire(f, message{Kind: kindReport, Texts: []string{"", "waits"}, Serial: 1}, message{Kind: kindTaken, Cost: -1, Broken: true}))
	for _, alter := range []func(*description){
		func(d *description) { d.Beat = 0 },
		func(d *description) { d.Apps = nil },
		func(d *description) { d.Size = 1 << 30 },
		func(d *description) { d.Ranks = []int{3} },
		func(d *description) { d.Ranks = []int{0, 0} },
	} {
		bad := job
		alter(&bad)
		f.Add(wire(f, message{Kind: kindDescribe, Job: &bad}))
	}
	f.Add([]byte("\xfc\x3f\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		// Package gob believes a stated length up to 10 MiB at a time, which this allows for.
		const trusted = 32 << 10
		var got []message
		testwire.Frugal(t, len(stream)+trusted, func() {
			l := newLink(bytes.NewReader(stream), io.Discard)
			for m, err := l.receive(); err == nil; m, err = l.receive() {
				got = append(got, m)
			}
		})
		for _, m := range got {
			sent := wire(t, m)
			again, err := newLink(bytes.NewReader(sent), io.Discard).receive()
			if err != nil || !bytes.Equal(wire(t, again), sent) || again.Kind != m.Kind || !bytes.Equal(again.Data, m.Data) {
				t.Fatalf("%+v comes back as %+v, %v", m, again, err)
			}
			if d := m.Job; d != nil && d.check() == nil {
				ranks := slices.Compact(slices.Sorted(slices.Values(d.Ranks)))
				if d.Beat <= 0 || d.Size > settings.MaxRanks || len(ranks) == 0 || !slices.Equal(ranks, d.Ranks) || ranks[0] < 0 || ranks[len(ranks)-1] >= d.Size {
					t.Fatalf("%+v is taken for a job", d)
				}
			}
		}
	})
}

// messagesOf reads messages of four bytes each, since few changes to gob's own leave a
// message: the kind, the rank, the channel, and one number for all the other fields.
func messagesOf(script []byte) (all []message) {
	for b := range slices.Chunk(script[:len(script)/4*4], 4) {
		n := int(int8(b[3]))
		all = append(all, message{
			Kind: kind(b[0]), Rank: int(int8(b[1])), App: int(int8(b[1])), Channel: channel(b[2]), Data: bytes.Repeat([]byte{'\n'}, max(n, 0)),
			Status: n, Signal: n, Cost: n, Serial: n, Broken: n < 0, Texts: make([]string, n&3),
		})
	}
	return all
}

func say(k kind, rank int8, c channel, n int8) []byte {
	return []byte{byte(k), byte(rank), byte(c), byte(n)}
}

// The fuzzer speaks as the launcher, to an agent that has no rank and so starts nothing.
func FuzzOrdersAreFollowedOrEndTheAgent(f *testing.F) {
	program, prepare, start, finish := say(kindProgram, 0, 0, 9), say(kindPrepare, 0, 0, 0), say(kindStart, 0, 0, 0), say(kindFinish, 0, 0, 0)
	questions := slices.Concat(say(kindReport, 0, 0, 1), say(kindBlame, -3, 0, 2), say(kindExited, 99, 0, 0))
	f.Add(slices.Concat(program, prepare, start, say(kindInput, 0, channelIn, 5), say(kindTaken, 0, channelErr, 100), questions, finish), true)
	f.Add(slices.Concat(program, prepare, start, questions), false)
	f.Add(slices.Concat(program, prepare, start, say(kindTaken, 0, channelIn, 1)), false)
	f.Add(slices.Concat(program, prepare, start, bytes.Repeat(say(kindInput, 0, channelIn, 1), windowUnits+1)), false)
	f.Add(slices.Concat(program, prepare, prepare, program), true)
	f.Add(slices.Concat(program, prepare, start, finish, finish, start), true)
	f.Add(slices.Concat(prepare, start), true)
	f.Add(questions, true)
	f.Add(slices.Concat(program, prepare, start, say(kindReplace, 99, 0, 1), say(kindRestart, 0, 0, 0)), true)
	f.Add(say(200, 0, 0, 0), false)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, script []byte, serve bool) {
		l := newLink(bytes.NewReader(wire(t, messagesOf(script)...)), io.Discard)
		defer l.close()
		go l.transmit(time.Hour)
		d := &description{Size: 2, Secret: "fuzz", Serve: serve, Alone: true, Apps: []App{{Program: dir + "/absent", Ranks: 2}}, Beat: time.Hour}
		a := agentOf(d, l, &job{Spec: Spec{Ranks: d.Size, Env: []string{"GOTMPDIR=" + dir}}, shmDir: dir, out: newOutput(io.Discard, io.Discard)})
		ended := make(chan error, 1)
		go func() { ended <- a.followOrders(nil) }()
		select {
		case err := <-ended:
			if err == nil && !slices.ContainsFunc(messagesOf(script), func(m message) bool { return m.Kind == kindFinish }) {
				t.Error("the agent ends well without being told to")
			}
		case <-time.After(10 * time.Second):
			t.Fatal("the agent outlives its input")
		}
		a.cleanUp()
		for _, sent := range a.sent {
			sent.Close()
		}
	})
}

// The fuzzer speaks as the agent of ranks 0 and 2, in a job of three.
func FuzzEachRankOfAHostEndsOnceWhateverItsAgentSays(f *testing.F) {
	life := func(rank int8) []byte {
		return slices.Concat(say(kindOutput, rank, channelOut, 3), say(kindExited, rank, 0, 1), say(kindCleared, rank, 0, 0),
			say(kindOutput, rank, channelOut, 0), say(kindOutput, rank, channelErr, 0))
	}
	f.Add(slices.Concat(life(0), say(kindNotice, 0, 0, 0), say(kindTaken, 0, channelIn, 100), life(2)))
	f.Add(slices.Concat(life(0), life(0)))
	f.Add(life(1))
	f.Add(slices.Concat(say(kindEnded, 0, 0, 1), life(0), say(kindEnded, 0, 0, 1)))
	f.Add(say(kindCleared, 0, 0, 0))
	f.Add(say(kindOutput, 0, channelIn, 1))
	f.Add(say(kindBlame, 2, 0, 1))
	f.Add(say(kindBlame, 3, 0, 1))
	f.Add(say(kindBlame, -1, 0, 1))
	f.Add(bytes.Repeat(say(kindOutput, 2, channelErr, 1), 2*windowUnits))
	f.Fuzz(func(t *testing.T, script []byte) {
		const size = 3
		j := &job{Spec: Spec{Ranks: size}, out: newOutput(io.Discard, io.Discard)}
		l := newLink(bytes.NewReader(wire(t, messagesOf(script)...)), io.Discard)
		ssh := &session{link: l, cmd: &exec.Cmd{Args: []string{"ssh"}}, ended: make(chan struct{})}
		close(ssh.ended)
		h := &host{job: j, ranks: map[int]*remoteRank{0: {}, 2: {}}, ssh: ssh, link: l, input: newWindow(l), answers: make(chan message, 1)}
		c := newProcessSet(j)
		c.outputs, c.exits, c.cleared = make([]*sync.WaitGroup, size), make(chan exit, len(script)+size), make(chan struct{}, len(script)+size)
		testwire.Frugal(t, len(script), func() {
			h.start(c, "")
			j.writers.Wait()
		})
		c.outputs[0].Wait()
		c.outputs[2].Wait()
		if len(c.exits) != 2 || len(c.cleared) != 2 || (<-c.exits).rank+(<-c.exits).rank != 2 {
			t.Fatal("the ranks do not each end once")
		}
		if cause, ok := h.Blame(context.Background(), 0); ok && (cause < 0 || cause >= size) {
			t.Fatalf("rank %d of %d is blamed", cause, size)
		}
	})
}
