package launch

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// maxLineBytes bounds the memory held for a rank that prints no newline. A
	// longer line is passed on in pieces.
	maxLineBytes = 16 << 20

	// maxPipeBytes is the most that a pipe holds unless the system is tuned.
	maxPipeBytes = 1 << 20

	// minReadBytes is the least room offered to a read.
	minReadBytes = 16 << 10

	// promptDelay is how long an unfinished line waits before it is taken for
	// a prompt.
	promptDelay = 50 * time.Millisecond
)

// A destination takes a stream's lines: a sink here, or the way to one on the
// launcher's host.
type destination interface {
	// write reports whether the destination still works. It does not keep text.
	write(from *stream, text []byte) bool
	// watched reports whether the lines appear on a terminal.
	watched() bool
}

// A stream carries one process's standard output or error to a sink, in whole
// lines.
type stream struct {
	pipe    *os.File
	sink    destination
	tag     string
	prompts bool // a person may be waiting to see an unfinished line

	finished atomic.Bool // the process and its group are gone

	pending []byte // read but not yet written; holds no newline between reads
	tagged  []byte // reused by tagLines
}

// forward runs until the stream ends. If the sink fails first it closes the
// pipe, so that the process learns of it as it would in a shell's pipeline.
func (s *stream) forward() {
	defer s.pipe.Close()

	for {
		// Changing the deadline could undo finish, so the check comes after.
		s.armPrompt()
		if s.finished.Load() {
			break
		}
		n, err := s.pipe.Read(s.room())
		if !s.accept(n) {
			return
		}
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		if err != nil && !s.finished.Load() && !s.emit(len(s.pending)) {
			return
		}
	}

	// All that the group wrote is in the pipe by now. Waiting for more would be
	// waiting for a daemon that left the group and kept the pipe.
	for total := 0; total < maxPipeBytes; {
		n := readReady(s.pipe, s.room())
		if n == 0 || !s.accept(n) {
			break
		}
		total += n
	}
	if s.tag != "" && len(s.pending) > 0 {
		s.pending = append(s.pending, '\n')
	}
	s.emit(len(s.pending))
}

// finish tells forward to pass on what the pipe holds and return.
func (s *stream) finish() {
	s.finished.Store(true)
	_ = s.pipe.SetReadDeadline(time.Now()) // Without deadlines, forward reads to the end.
}

func (s *stream) armPrompt() {
	if !s.prompts {
		return
	}
	var deadline time.Time
	if len(s.pending) > 0 {
		deadline = time.Now().Add(promptDelay)
	}
	_ = s.pipe.SetReadDeadline(deadline) // Without deadlines, a prompt waits for its newline.
}

// room returns the space after the pending bytes, for the next read to fill.
func (s *stream) room() []byte {
	s.pending = slices.Grow(s.pending, minReadBytes)
	return s.pending[len(s.pending):cap(s.pending)]
}

// accept takes in n bytes that were read into room, passes on the lines that
// they complete, and reports whether the sink still works.
func (s *stream) accept(n int) bool {
	old := len(s.pending)
	s.pending = s.pending[:old+n]
	if i := bytes.LastIndexByte(s.pending[old:], '\n'); i >= 0 {
		return s.emit(old + i + 1)
	}
	return len(s.pending) <= maxLineBytes || s.emit(len(s.pending))
}

// emit writes the first n pending bytes and reports whether the sink still works.
func (s *stream) emit(n int) bool {
	ok := n == 0 || s.sink.write(s, s.pending[:n])
	s.pending = slices.Delete(s.pending, 0, n)
	return ok
}

// tagLines returns text with the tag before each line, except for a first one
// that continues what this stream wrote last.
func (s *stream) tagLines(text []byte, continues bool) []byte {
	s.tagged = s.tagged[:0]
	for line := range bytes.Lines(text) {
		if !continues {
			s.tagged = append(s.tagged, s.tag...)
		}
		s.tagged, continues = append(s.tagged, line...), false
	}
	return s.tagged
}
