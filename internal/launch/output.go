package launch

import (
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
)

// noticePrefix starts the launcher's own lines.
const noticePrefix = "weft: "

// output is where all of a job's lines go.
type output struct {
	stdout, stderr *sink
}

func newOutput(stdout, stderr io.Writer) *output {
	o := &output{stdout: newSink(stdout), stderr: newSink(stderr)}
	outFile, errFile := statWriter(stdout), statWriter(stderr)
	switch {
	case outFile == nil || errFile == nil:
		// They may be one writer, but nothing says that they share a page.
		o.stderr.mu = o.stdout.mu
	case os.SameFile(outFile, errFile):
		o.stderr.mu, o.stderr.page = o.stdout.mu, o.stdout.page
	}
	return o
}

// statWriter identifies the file behind w, if there is one.
func statWriter(w io.Writer) os.FileInfo {
	if f, ok := w.(*os.File); ok {
		if info, err := f.Stat(); err == nil {
			return info
		}
	}
	return nil
}

// say prints a line of the launcher's own.
func (o *output) say(notice string) {
	o.stderr.write(nil, []byte(noticePrefix+notice+"\n"))
}

// closed reports whether a reader of the output has gone away.
func (o *output) closed() bool {
	return isClosedPipe(o.stdout.err()) || isClosedPipe(o.stderr.err())
}

// err reports output that was lost. What a reader declined does not count.
func (o *output) err() error {
	for _, s := range []*sink{o.stdout, o.stderr} {
		if err := s.err(); err != nil && !isClosedPipe(err) {
			return fmt.Errorf("cannot write the job's output: %w", err)
		}
	}
	return nil
}

// A sink lets many streams share one writer.
type sink struct {
	w        io.Writer
	terminal bool
	failure  atomic.Pointer[error] // readable while a Write is stalled

	mu   *sync.Mutex // shared with the other sink unless their files differ
	page *page       // shared with the other sink if their file is the same
}

// A page remembers whether the text written so far ends in mid-line.
type page struct {
	unfinished *stream // who wrote the start of that line, or nil
}

func newSink(w io.Writer) *sink {
	if w == nil {
		w = io.Discard
	}
	f, isFile := w.(*os.File)
	return &sink{w: w, terminal: isFile && isTerminal(f), mu: new(sync.Mutex), page: new(page)}
}

// write passes on text from a stream, or from the launcher if from is nil, and
// reports whether the writer still works. A newline is added only to keep two
// streams off one line, so the output of a lone stream arrives byte for byte.
func (s *sink) write(from *stream, text []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err() != nil {
		return false
	}

	continues := from != nil && s.page.unfinished == from
	if from != nil && from.tag != "" {
		text = from.tagLines(text, continues)
	}
	if s.page.unfinished != nil && !continues {
		text = append([]byte{'\n'}, text...)
	}
	s.page.unfinished = nil
	if text[len(text)-1] != '\n' {
		s.page.unfinished = from
	}

	if _, err := s.w.Write(text); err != nil {
		s.failure.Store(&err)
		return false
	}
	return true
}

func (s *sink) watched() bool { return s.terminal }

func (s *sink) err() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}
