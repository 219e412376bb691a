package tcp

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
)

func pair(t *testing.T) (a, b *Conn) {
	t.Helper()
	l, _ := listen(t)
	return connect(t, l)
}

func wantFrame(t *testing.T, c *Conn, want []byte) {
	t.Helper()
	if got, err := c.Receive(len(want)); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("Receive = %.20q (%d bytes), %v; want %.20q (%d)", got, len(got), err, want, len(want))
	}
}

func TestFramesKeepTheirOrderAndBounds(t *testing.T) {
	a, b := pair(t)
	frames := [][][]byte{{}, {[]byte("a")}, {[]byte("b"), nil, []byte("cd")}, {bytes.Repeat([]byte("1234567"), 300_000)}, {nil}}
	sent := make(chan error, 1)
	go func() {
		var err error
		for _, parts := range frames {
			err = errors.Join(err, a.Send(parts...))
		}
		sent <- errors.Join(err, a.Close())
	}()
	for _, parts := range frames {
		wantFrame(t, b, bytes.Join(parts, nil))
	}
	check(t, <-sent)
	if _, err := b.Receive(1); !errors.Is(err, io.EOF) {
		t.Fatalf("after the last frame, Receive gave %v", err)
	}
}

func TestReceiveLeavesTheNextFrameOnTheStream(t *testing.T) {
	a, b := pair(t)
	check(t, errors.Join(a.Send([]byte("one")), a.Send([]byte("two")), a.Close()))
	wantFrame(t, b, []byte("one"))
	if rest, err := io.ReadAll(b.NetConn()); err != nil || string(rest) != "\x03\x00\x00\x00two" {
		t.Fatalf("the stream holds %q, %v", rest, err)
	}
}

func TestBadFrameIsAnError(t *testing.T) {
	for stream, want := range map[string]string{
		"\x09\x00\x00\x00123456789": "9 bytes is over the limit of 8",
		"\xff\xff\xff\xff":          "4294967295 bytes is over the limit",
		"\x08\x00":                  io.ErrUnexpectedEOF.Error(),
		"\x08\x00\x00\x00":          io.ErrUnexpectedEOF.Error(),
		"\x08\x00\x00\x001234567":   io.ErrUnexpectedEOF.Error(),
	} {
		a, b := pair(t)
		_, err := io.WriteString(a.NetConn(), stream)
		check(t, errors.Join(err, a.Close()))
		if _, err := b.Receive(8); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", stream, err, want)
		}
	}
}

func TestOversizedSendWritesNothing(t *testing.T) {
	a, b := pair(t)
	twoGiB := slices.Repeat([][]byte{make([]byte, 1<<20)}, 2048)
	if err := a.Send(twoGiB...); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Fatalf("Send gave %v", err)
	}
	check(t, a.Send([]byte("next")))
	wantFrame(t, b, []byte("next"))
}
