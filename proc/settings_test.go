package proc_test

import (
	"bytes"
	"log/slog"
	"maps"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

// completeEnv describes a job of two ranks. Each test spoils it, so that Init
// fails before it opens a socket.
func completeEnv(t *testing.T) map[string]string {
	return map[string]string{"WEFT_RANK": "0", "WEFT_SIZE": "2", "WEFT_ROOT": freeAddress(t), "WEFT_SECRET": secret}
}

func initFails(t *testing.T, opts []proc.Option, words ...string) {
	t.Helper()
	m := newMeeting(t, 2, opts...)
	m.join(t.Context(), 0).fails(words...)
}

func TestPartialSettingsNameWhatIsMissing(t *testing.T) {
	for name := range completeEnv(t) {
		t.Run(name, func(t *testing.T) {
			vars := completeEnv(t)
			delete(vars, name)
			initFails(t, []proc.Option{env(vars)}, name)
		})
	}
}

func TestBadVariableIsNamedWithItsValue(t *testing.T) {
	for name, values := range map[string][]string{
		"WEFT_RANK":         {"first", "-1", "2"},
		"WEFT_SIZE":         {"many", "0", "-3", "99999999999999999999"},
		"WEFT_ROOT":         {"127.0.0.1", "127.0.0.1:99999"},
		"WEFT_TRANSPORT":    {"pigeon"},
		"WEFT_SPIN":         {"sometimes"},
		"WEFT_JOIN_TIMEOUT": {"soon", "30", "-1s"},
		"WEFT_PEER_TIMEOUT": {"never", "-1s"},
		"WEFT_LOG":          {"loud"},
	} {
		for _, value := range values {
			t.Run(name+"="+value, func(t *testing.T) {
				vars := completeEnv(t)
				vars[name] = value
				initFails(t, []proc.Option{env(vars)}, name, value)
			})
		}
	}
}

func TestBadOptionIsNamed(t *testing.T) {
	for _, bad := range []struct {
		name   string
		option proc.Option
	}{
		{"WEFT_RANK", proc.WithRank(2)},
		{"WEFT_SIZE", proc.WithSize(0)},
		{"WEFT_ROOT", proc.WithRoot("127.0.0.1")},
		{"WEFT_SECRET_FILE", proc.WithSecretFile(filepath.Join(testenv.TempDir(t), "absent"))},
		{"WEFT_TRANSPORT", proc.WithTransport("pigeon")},
		{"WEFT_SPIN", proc.WithSpin("sometimes")},
		{"WEFT_JOIN_TIMEOUT", proc.WithJoinTimeout(-time.Second)},
		{"WEFT_PEER_TIMEOUT", proc.WithPeerTimeout(-time.Second)},
		{"WithEagerLimit", proc.WithEagerLimit(-1)},
		{"WithReceiveBlocks", proc.WithReceiveBlocks(0, 1<<20)},
		{"WithReceiveBlocks", proc.WithReceiveBlocks(4, 100)},
	} {
		t.Run(bad.name, func(t *testing.T) { initFails(t, []proc.Option{bad.option}, bad.name) })
	}
}

func TestOptionBeatsTheEnvironment(t *testing.T) {
	vars := map[string]string{"WEFT_TRANSPORT": "shm", "WEFT_LOG": "loud", "WEFT_PEER_TIMEOUT": "never"}
	maps.Copy(vars, completeEnv(t))
	m := newMeeting(t, 2, env(vars), proc.WithTransport("tcp"), proc.WithLogLevel(slog.LevelWarn), proc.WithPeerTimeout(0))
	a, b := m.join(t.Context(), 0), m.join(t.Context(), 0, proc.WithRank(1))
	formJob(t, a, b)
	if got := a.job.World().Transport(1); got != "tcp" {
		t.Errorf("the transport is %q, want tcp", got)
	}
}

func TestRanksMayDifferInTheirLimits(t *testing.T) {
	for _, transport := range []string{"shm", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			m := newMeeting(t, 2, proc.WithTransport(transport))
			attempts := []*attempt{m.join(t.Context(), 0), m.join(t.Context(), 1, fewBlocks...)}
			var reqs []*proc.Request
			for _, a := range attempts {
				<-a.done
				must(t, a.err)
				w := a.job.World()
				for i := range 100 {
					reqs = append(reqs, proc.Isend(w, 1-w.Rank(), 0, payload(i, i*i)))
				}
			}
			ctx := deadline(t)
			for _, a := range attempts {
				for i := range 100 {
					got, _, err := proc.RecvAlloc[byte](ctx, a.job.World(), proc.AnySource, 0)
					if err != nil || !bytes.Equal(got, payload(i, i*i)) {
						t.Fatalf("message %d is wrong (%v)", i, err)
					}
				}
			}
			must(t, proc.WaitAll(ctx, reqs...))
		})
	}
}

func TestDemandingSharedMemoryAcrossHostsFails(t *testing.T) {
	m := newMeeting(t, 2, proc.WithTransport("shm"))
	a, b := m.join(t.Context(), 0, proc.WithHost("here")), m.join(t.Context(), 1, proc.WithHost("there"))
	a.fails("WEFT_TRANSPORT")
	b.fails("WEFT_TRANSPORT")
}

// A logBuffer collects what several ranks log.
type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func TestWithoutSharedMemoryRanksUseTCPAndSayWhy(t *testing.T) {
	var log logBuffer
	dir := filepath.Join(testenv.TempDir(t), "absent")
	testjob.Config{Path: testjob.Shm}.Run(t, 2, func(r *testjob.Rank) {
		equal(r, r.World.Transport(1-r.ID), "tcp")
		greetAll(r, 1)
	}, proc.WithTransport("auto"), proc.WithShmDir(dir), proc.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	if !strings.Contains(log.text.String(), "absent") {
		t.Errorf("the log does not name the folder:\n%s", &log.text)
	}
}
