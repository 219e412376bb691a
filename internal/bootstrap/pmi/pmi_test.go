package pmi

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/weft/weft/internal/test/testwire"
)

// An exchange is a request, and the lines that a launcher answers it with.
type exchange struct{ request, reply string }

func greeting(rank string) []exchange {
	return []exchange{
		{"cmd=initack pmiid=7", "cmd=initack\ncmd=set size=4\ncmd=set rank=" + rank + "\ncmd=set debug=0"},
		{"cmd=init pmi_version=1 pmi_subversion=1", "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0"},
		{"cmd=get_my_kvsname", "cmd=my_kvsname kvsname=kvs_1"},
	}
}

var (
	barrier  = exchange{"cmd=barrier_in", "cmd=barrier_out"}
	finalize = exchange{"cmd=finalize", "cmd=finalize_ack"}
)

const (
	shared  = "a secret"
	encoded = "YSBzZWNyZXQ"
	put     = "cmd=put kvsname=kvs_1 key=weft-root value=" + encoded
	get     = "cmd=get kvsname=kvs_1 key=weft-root"
	mapping = "cmd=get kvsname=kvs_1 key=PMI_process_mapping"
)

// launcher expects just the given requests, and returns how to reach it. After
// the last it keeps silent.
func launcher(t *testing.T, script ...exchange) Contact {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan struct{})
	t.Cleanup(func() { l.Close(); <-done })
	go func() {
		defer close(done)
		c, err := l.Accept()
		if err != nil {
			t.Error(err)
			return
		}
		defer c.Close()
		lines := bufio.NewScanner(c)
		for _, step := range script {
			lines.Scan()
			if lines.Text() != step.request {
				t.Errorf("the launcher got %q, want %q", lines.Text(), step.request)
				return
			}
			_, _ = io.WriteString(c, step.reply+"\n")
		}
		_, _ = io.Copy(io.Discard, c)
	}()
	return Contact{Address: l.Addr().String(), ID: 7}
}

func open(t *testing.T, rank string, script ...exchange) *Client {
	t.Helper()
	c, err := Open(t.Context(), launcher(t, append(greeting(rank), script...)...))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func TestRankZeroSharesItsTextWithTheOthers(t *testing.T) {
	first := open(t, "0", exchange{put, "cmd=put_result rc=0"}, barrier, finalize)
	other := open(t, "3", barrier, exchange{get, "cmd=get_result rc=0 msg=success value=" + encoded}, finalize)
	if first.Rank != 0 || other.Rank != 3 || other.Size != 4 {
		t.Fatalf("the ranks are %d and %d of %d", first.Rank, other.Rank, other.Size)
	}
	for c, own := range map[*Client]string{first: shared, other: ""} {
		text, err := c.Share(t.Context(), own)
		if err = errors.Join(err, c.Finalize(t.Context())); err != nil || text != shared {
			t.Errorf("rank %d has %q, %v", c.Rank, text, err)
		}
	}
}

func TestOneHostOnlyIfTheLauncherSaysSo(t *testing.T) {
	for reply, want := range map[string]bool{
		"rc=0 value=(vector,(0,1,4))":         true,
		"rc=0 value=(vector,(0,1,1),(0,1,3))": true,
		"rc=0 value=(vector,(0,2,2))":         false,
		"rc=0 value=(vector,(0,1,3),(1,1,1))": false,
		"rc=0 value=":                         false,
		"rc=-1 msg=key_not_found":             false,
	} {
		if got := open(t, "0", exchange{mapping, "cmd=get_result " + reply}).OneHost(t.Context()); got != want {
			t.Errorf("%s: got %v", reply, got)
		}
	}
}

func TestBadReplyIsNamedWithoutItsValue(t *testing.T) {
	for reply, want := range map[string]string{
		"cmd=get_result rc=-1 msg=no_such_key":                 "no_such_key",
		"cmd=abort value=" + encoded:                           `it sent "abort"`,
		"cmd=get_result value=" + encoded + "!":                "damaged",
		"cmd=get_result value=" + strings.Repeat(encoded, 500): bufio.ErrBufferFull.Error(),
	} {
		_, err := open(t, "1", barrier, exchange{get, reply}).Share(t.Context(), "")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), encoded) {
			t.Errorf("got %v, want %q and no value", err, want)
		}
	}
}

func TestRankOutsideTheJobIsRefused(t *testing.T) {
	for _, rank := range []string{"4", "-1", "first"} {
		if _, err := Open(t.Context(), launcher(t, greeting(rank)[0])); err == nil || !strings.Contains(err.Error(), "of 4") {
			t.Errorf("rank %s gives %v", rank, err)
		}
	}
}

func TestTextTooLongForALauncherIsNotSent(t *testing.T) {
	if _, err := open(t, "0").Share(t.Context(), strings.Repeat("x", maxValueBytes)); err == nil || !strings.Contains(err.Error(), "too many") {
		t.Fatal(err)
	}
}

func TestContextEndsTheWaitForASilentLauncher(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	c := open(t, "1")
	go cancel()
	if _, err := c.Share(ctx, ""); !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "barrier_out") {
		t.Fatal(err)
	}
}

// requests is a connection that keeps what is written to it.
type requests struct {
	net.Conn
	sent []string
}

func (c *requests) Write(p []byte) (int, error) {
	c.sent = append(c.sent, string(p))
	return len(p), nil
}

func FuzzRepliesGiveAPlaceInTheJobOrAnError(f *testing.F) {
	for _, script := range [][]exchange{
		append(greeting("0"), exchange{reply: "cmd=get_result value=(vector,(0,1,4))"}, exchange{reply: "cmd=put_result"}, barrier, finalize),
		append(greeting("1"), exchange{reply: "cmd=get_result rc=1"}, barrier, exchange{reply: "cmd=get_result value=" + encoded}, finalize),
	} {
		var replies []byte
		for _, step := range script {
			replies = append(replies, step.reply+"\n"...)
		}
		f.Add(replies)
	}
	f.Fuzz(func(t *testing.T, replies []byte) {
		conn, ctx := new(requests), context.Background()
		c := &Client{conn: conn, lines: bufio.NewReaderSize(bytes.NewReader(replies), maxLineBytes)}
		testwire.Frugal(t, len(replies), func() {
			if c.greet(ctx, Contact{Address: "scripted"}) != nil {
				return
			}
			if c.Rank < 0 || c.Rank >= c.Size {
				t.Errorf("it is rank %d of %d", c.Rank, c.Size)
			}
			c.OneHost(ctx)
			if _, err := c.Share(ctx, shared); err == nil {
				_ = c.Finalize(ctx)
			}
		})
		if slices.ContainsFunc(conn.sent, func(r string) bool { return strings.IndexByte(r, '\n') != len(r)-1 }) {
			t.Fatalf("a request is not one line: %q", conn.sent)
		}
	})
}
