//go:build unix

package launch

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestLinesWrittenInPiecesStayWhole(t *testing.T) {
	spec := shell(t, 2, `
		printf "start$WEFT_RANK "; printf "err " >&2
		: >"$DIR/$WEFT_RANK"; await 0; await 1
		printf "end$WEFT_RANK\n\n"; echo or >&2`)
	spec.TagOutput = true
	r := run(t, spec)
	wantLines(t, r.stdout, "[0] start0 end0", "[0] ", "[1] start1 end1", "[1] ")
	wantLines(t, r.stderr, "[0] err or", "[1] err or")
}

func TestMebibyteLinesStayWholeOnASharedPipe(t *testing.T) {
	spec := shell(t, 3, `s=$WEFT_RANK; while [ ${#s} -lt 1048576 ]; do s=$s$s; done; echo $s; echo $s >&2`)
	next := watch(t, &spec)
	spec.Stderr = spec.Stdout
	wait := begin(t, spec)
	var want []string
	for _, digit := range []string{"0", "0", "1", "1", "2", "2"} {
		want = append(want, strings.Repeat(digit, 1<<20))
	}
	wantLines(t, next(len(want)), want...)
	wait().want(t, 0)
}

func TestALastLineNeedsNoNewline(t *testing.T) {
	spec := shell(t, 3, `printf last$WEFT_RANK`)
	wantLines(t, run(t, spec).stdout, "last0", "last1", "last2")

	spec.Ranks = 1
	if got := run(t, spec).stdout; got != "last0" {
		t.Errorf("a lone rank's output became %q", got)
	}
	spec.TagOutput = true
	if got := run(t, spec).stdout; got != "[0] last0\n" {
		t.Errorf("a tagged rank's output became %q", got)
	}
}

func TestALineBeyondTheLimitArrivesInPiecesWithOneTag(t *testing.T) {
	const length = maxLineBytes + 4*maxPipeBytes
	r, w := pipe(t)
	var got strings.Builder
	s := &stream{pipe: r, sink: newSink(&got), tag: "[0] "}
	line := strings.Repeat("x", length) + "\n"
	go func() {
		defer w.Close()
		_, _ = w.WriteString(line)
	}()
	s.forward()
	if got.String() != "[0] "+line {
		t.Errorf("got %d bytes that are not the tagged line of %d", got.Len(), length)
	}
	if len(s.tagged) > length-maxLineBytes {
		t.Errorf("the last write had %d bytes, so the line was held whole", len(s.tagged))
	}
}

func TestAFinishedStreamIsDrainedThoughADaemonHoldsItsPipe(t *testing.T) {
	r, daemon := pipe(t)
	if _, err := daemon.WriteString("one\ntwo"); err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	s := &stream{pipe: r, sink: newSink(&got)}
	s.finish()
	s.forward()
	if got.String() != "one\ntwo" {
		t.Errorf("got %q", got.String())
	}
}

// slowWriter stands for a reader that is far behind when the ranks end.
type slowWriter struct{ text strings.Builder }

func (w *slowWriter) Write(p []byte) (int, error) {
	if w.text.Len() == 0 {
		time.Sleep(200 * time.Millisecond)
	}
	return w.text.Write(p)
}

func TestASlowReaderLosesNothing(t *testing.T) {
	spec := shell(t, 1, `i=0; while [ $i -lt 2000 ]; do echo $i; i=$((i+1)); done; exit 2`)
	var out slowWriter
	spec.Stdout, spec.Grace, spec.stopDelay = &out, time.Nanosecond, time.Nanosecond
	run(t, spec).want(t, 2)
	var want []string
	for i := range 2000 {
		want = append(want, fmt.Sprint(i))
	}
	if got := strings.Fields(out.text.String()); !slices.Equal(got, want) {
		t.Errorf("got %d lines, want %d in order", len(got), len(want))
	}
}

func TestAStalledReaderCannotKeepASignalledJobAlive(t *testing.T) {
	spec := shell(t, 2, `while :; do echo more; done`)
	r, w := io.Pipe()
	defer r.Close()
	signals := make(chan os.Signal, 1)
	spec.Stdout, spec.Signals, spec.Grace = w, signals, 50*time.Millisecond
	wait := begin(t, spec)
	if _, err := r.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	signals <- syscall.SIGTERM
	wait().want(t, 143)
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestLostOutputFailsTheJob(t *testing.T) {
	spec := shell(t, 1, `echo result`)
	spec.Stdout = fullDisk{}
	if r := run(t, spec); r.status != 1 || !errors.Is(r.err, syscall.ENOSPC) {
		t.Fatalf("Run = %d, %v", r.status, r.err)
	}
}
