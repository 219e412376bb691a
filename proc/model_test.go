package proc_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

// TestMatchingAgreesWithAModel sends from three ranks to rank 0, and compares
// what rank 0 sees with two plain queues. A failure prints the seed that
// repeats it.
func TestMatchingAgreesWithAModel(t *testing.T) {
	t.Parallel()
	testjob.Each(t, func(t *testing.T, c testjob.Config) {
		var m *model
		rapid.Check(t, func(rt *rapid.T) {
			// A run that passes leaves the job empty, and fit for the next.
			if m == nil || m.dirty {
				m = &model{config: c}
				m.ctx, m.jobs = c.Start(t, 3)
			}
			m.dirty = true
			rt.Repeat(map[string]func(*rapid.T){
				"send":      m.send,
				"receive":   m.receive,
				"recvAlloc": m.recvAlloc,
				"probe":     m.probe,
				"cancel":    m.cancel,
				"":          m.checkPending,
			})
			m.drain(rt)
			m.dirty = false
		})
	})
}

type model struct {
	config testjob.Config
	ctx    context.Context
	jobs   []*proc.Job
	dirty  bool

	sent    int
	waiting []modelMessage
	posted  []modelReceive
}

type modelMessage struct {
	src, tag    int
	data        []byte
	synchronous bool
	req         *proc.Request
}

type modelReceive struct {
	pattern
	buf []byte
	req *proc.Request
}

type pattern struct{ src, tag int }

func (p pattern) fits(m modelMessage) bool {
	return (p.src == proc.AnySource || p.src == m.src) && (p.tag == proc.AnyTag || p.tag == m.tag)
}

func drawPattern(t *rapid.T) pattern {
	return pattern{
		src: rapid.SampledFrom([]int{proc.AnySource, 0, 1, 2}).Draw(t, "src"),
		tag: rapid.SampledFrom([]int{proc.AnyTag, 0, 1, 2}).Draw(t, "tag"),
	}
}

func (m *model) drawSize(t *rapid.T) int {
	eager := m.config.Limits().EagerBytes
	if !m.config.Shrunk {
		return rapid.SampledFrom([]int{0, 1, 8, 100, 1000, eager + 1}).Draw(t, "size")
	}
	return rapid.OneOf(rapid.IntRange(0, eager+1), rapid.IntRange(eager-1, long(m.config))).Draw(t, "size")
}

func (m *model) root() *proc.Comm { return m.jobs[0].World() }

// send starts a burst from one rank. Between ranks the order of arrival is
// free, so the burst has arrived by the time send returns.
func (m *model) send(t *rapid.T) {
	src := rapid.IntRange(0, 2).Draw(t, "src")
	world := m.jobs[src].World()
	var checks []func()
	unexpected := false
	for range rapid.IntRange(1, 4).Draw(t, "burst") {
		m.sent++
		msg := modelMessage{
			src:         src,
			tag:         rapid.IntRange(0, 2).Draw(t, "tag"),
			data:        payload(m.sent, m.drawSize(t)),
			synchronous: rapid.Bool().Draw(t, "synchronous"),
		}
		if msg.synchronous {
			msg.req = proc.Issend(world, 0, msg.tag, msg.data)
		} else {
			msg.req = proc.Isend(world, 0, msg.tag, msg.data)
		}
		if i := slices.IndexFunc(m.posted, func(r modelReceive) bool { return r.fits(msg) }); i >= 0 {
			recv := m.posted[i]
			m.posted = slices.Delete(m.posted, i, i+1)
			checks = append(checks, func() { m.checkMatch(t, msg, recv) })
		} else {
			m.waiting = append(m.waiting, msg)
			unexpected = true
		}
	}
	if unexpected {
		// No AnyTag receive can take the mark: it would have taken that message.
		mark := proc.Isend[byte](world, 0, markTag, nil)
		if err := proc.WaitAll(m.ctx, mark, proc.Irecv[byte](m.root(), src, markTag, nil)); err != nil {
			t.Fatal(err)
		}
	}
	for _, check := range checks {
		check()
	}
}

func (m *model) receive(t *rapid.T) { m.post(t, drawPattern(t), m.drawSize(t)) }

func (m *model) post(t *rapid.T, p pattern, size int) {
	recv := modelReceive{pattern: p, buf: blank(size)}
	recv.req = proc.Irecv(m.root(), p.src, p.tag, recv.buf)
	if msg, ok := m.take(p); ok {
		m.checkMatch(t, msg, recv)
	} else {
		m.posted = append(m.posted, recv)
	}
}

func (m *model) take(p pattern) (modelMessage, bool) {
	i := slices.IndexFunc(m.waiting, p.fits)
	if i < 0 {
		return modelMessage{}, false
	}
	msg := m.waiting[i]
	m.waiting = slices.Delete(m.waiting, i, i+1)
	return msg, true
}

func (m *model) recvAlloc(t *rapid.T) {
	p := drawPattern(t)
	msg, ok := m.take(p)
	if !ok {
		t.Skip("no message fits")
	}
	data, status, err := proc.RecvAlloc[byte](m.ctx, m.root(), p.src, p.tag)
	if want := msg.status(len(msg.data)); err != nil || status != want || !bytes.Equal(data, msg.data) {
		t.Fatalf("RecvAlloc gave %d bytes, %+v, %v; want the data of %+v", len(data), status, err, want)
	}
	m.checkSent(t, msg)
}

func (m *model) probe(t *rapid.T) {
	p := drawPattern(t)
	status, found, err := m.root().Iprobe(p.src, p.tag)
	i := slices.IndexFunc(m.waiting, p.fits)
	if err != nil || found != (i >= 0) {
		t.Fatalf("Iprobe gave %+v, %t, %v; want found %t", status, found, err, i >= 0)
	}
	if found && status != m.waiting[i].status(0) {
		t.Fatalf("Iprobe gave %+v, want %+v", status, m.waiting[i].status(0))
	}
}

func (m *model) cancel(t *rapid.T) {
	if len(m.posted) == 0 {
		t.Skip("nothing is posted")
	}
	m.cancelAt(t, rapid.IntRange(0, len(m.posted)-1).Draw(t, "index"))
}

func (m *model) cancelAt(t *rapid.T, i int) {
	recv := m.posted[i]
	m.posted = slices.Delete(m.posted, i, i+1)
	if !recv.req.Cancel() {
		t.Fatalf("could not cancel the unmatched receive %+v", recv.pattern)
	}
	if _, err := recv.req.Wait(m.ctx); !errors.Is(err, proc.ErrCanceled) || !bytes.Equal(recv.buf, blank(len(recv.buf))) {
		t.Fatalf("a cancelled receive gave %v, or its buffer changed", err)
	}
}

func (m *model) drain(t *rapid.T) {
	for len(m.posted) > 0 {
		m.cancelAt(t, 0)
	}
	for len(m.waiting) > 0 {
		m.post(t, pattern{proc.AnySource, proc.AnyTag}, len(m.waiting[0].data))
	}
	if status, found, err := m.root().Iprobe(proc.AnySource, proc.AnyTag); found || err != nil {
		t.Fatalf("after the last message Iprobe gave %+v, %v", status, err)
	}
}

func (m *model) checkPending(t *rapid.T) {
	for _, recv := range m.posted {
		if status, done, err := recv.req.Test(); done {
			t.Fatalf("the receive %+v fits no message, but gave %+v, %v", recv.pattern, status, err)
		}
	}
	for _, msg := range m.waiting {
		if _, done, err := msg.req.Test(); err != nil || done && msg.synchronous {
			t.Fatalf("the unmatched send %+v finished with %v", msg.status(0), err)
		}
	}
}

func (m *model) checkMatch(t *rapid.T, msg modelMessage, recv modelReceive) {
	want := blank(len(recv.buf))
	wantStatus := msg.status(copy(want, msg.data))
	var wantErr error
	if len(msg.data) > len(want) {
		wantErr = proc.ErrTruncated
	}
	status, err := recv.req.Wait(m.ctx)
	if status != wantStatus || !errors.Is(err, wantErr) {
		t.Fatalf("the receive %+v gave %+v, %v; want %+v, %v", recv.pattern, status, err, wantStatus, wantErr)
	}
	if !bytes.Equal(recv.buf, want) {
		t.Fatalf("the receive %+v has the wrong data for %+v", recv.pattern, status)
	}
	m.checkSent(t, msg)
}

func (m *model) checkSent(t *rapid.T, msg modelMessage) {
	if _, err := msg.req.Wait(m.ctx); err != nil {
		t.Fatalf("the matched send %+v gave %v", msg.status(0), err)
	}
}

func (m modelMessage) status(count int) proc.Status {
	return proc.Status{Source: m.src, Tag: m.tag, Count: count, Bytes: int64(len(m.data))}
}
