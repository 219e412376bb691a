package proc_test

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

const secret = "a secret that only this test knows"

// env makes vars the whole environment.
func env(vars map[string]string) proc.Option {
	return proc.WithEnv(func(name string) (string, bool) {
		value, ok := vars[name]
		return value, ok
	})
}

var portsTried atomic.Int32

// freeAddress returns a loopback address at which nothing listens. Its port is
// below the range that systems hand out, so no other socket takes it by chance.
//
// It must not run beside a test that starts processes: until a child executes
// its program, it holds the trial listener open.
func freeAddress(t *testing.T) string {
	t.Helper()
	for range 1000 {
		port := 20000 + (os.Getpid()%127*100+int(portsTried.Add(1)))%12700
		l, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
		if err == nil {
			must(t, l.Close())
			return l.Addr().String()
		}
	}
	t.Fatal("no free port")
	return ""
}

// A meeting is a job that forms with no launcher, from variables alone.
type meeting struct {
	t    *testing.T
	size int
	root string
	opts []proc.Option
}

func newMeeting(t *testing.T, size int, opts ...proc.Option) meeting {
	return meeting{t, size, freeAddress(t), opts}
}

// An attempt is one call of Init.
type attempt struct {
	t    *testing.T
	done chan struct{}
	job  *proc.Job
	err  error
}

func (m meeting) join(ctx context.Context, rank int, more ...proc.Option) *attempt {
	opts := slices.Concat([]proc.Option{env(map[string]string{
		"WEFT_RANK":   strconv.Itoa(rank),
		"WEFT_SIZE":   strconv.Itoa(m.size),
		"WEFT_ROOT":   m.root,
		"WEFT_SECRET": secret,
	})}, m.opts, more)
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	a := &attempt{t: m.t, done: make(chan struct{})}
	go func() {
		defer close(a.done)
		defer cancel() // the context bounds only the joining
		a.job, a.err = proc.Init(ctx, opts...)
	}()
	m.t.Cleanup(func() {
		cancel()
		<-a.done
		if a.job != nil {
			_ = a.job.Close(testjob.Ended())
		}
	})
	return a
}

// fails checks that Init fails, in words that hold those given.
func (a *attempt) fails(words ...string) {
	a.t.Helper()
	<-a.done
	if a.err == nil || a.job != nil {
		a.t.Fatalf("Init gave %v, %v; want only an error", a.job, a.err)
	}
	must(a.t, mentions(a.err, words...))
	if strings.Contains(a.err.Error(), secret) {
		a.t.Errorf("the error gives the secret away: %v", a.err)
	}
}

// formJob checks that the attempts, in rank order, make one job that works.
func formJob(t *testing.T, attempts ...*attempt) {
	t.Helper()
	ctx, n := deadline(t), len(attempts)
	var reqs []*proc.Request
	for rank, a := range attempts {
		<-a.done
		must(t, a.err)
		w := a.job.World()
		if w.Rank() != rank || w.Size() != n {
			t.Fatalf("rank %d of %d joined as %d of %d", rank, n, w.Rank(), w.Size())
		}
		reqs = append(reqs, proc.Issend[byte](w, (rank+1)%n, 0, nil), proc.Irecv[byte](w, (rank+n-1)%n, 0, nil))
	}
	must(t, proc.WaitAll(ctx, reqs...))
	for _, a := range attempts {
		must(t, a.job.Close(ctx))
	}
}

func TestNoSettingsMakeAJobOfOneRank(t *testing.T) {
	a := &attempt{done: make(chan struct{})}
	a.job, a.err = proc.Init(t.Context(), env(nil))
	close(a.done)
	formJob(t, a)
}

func TestRanksJoinWithNoLauncherInAnyOrder(t *testing.T) {
	for name, order := range map[string][]int{"root first": {0, 1, 2}, "root last": {2, 1, 0}} {
		t.Run(name, func(t *testing.T) {
			m := newMeeting(t, 3)
			attempts := make([]*attempt, 3)
			for _, rank := range order {
				attempts[rank] = m.join(t.Context(), rank)
				time.Sleep(moment)
			}
			formJob(t, attempts...)
		})
	}
}

func TestSecretMayComeFromAFile(t *testing.T) {
	file := filepath.Join(testenv.TempDir(t), "secret")
	must(t, os.WriteFile(file, []byte(secret+"\n"), 0o600))
	m := newMeeting(t, 2)
	formJob(t, m.join(t.Context(), 0), m.join(t.Context(), 1, proc.WithSecretFile(file)))
}

func TestWrongSecretIsRefusedAndTheJobStillForms(t *testing.T) {
	m := newMeeting(t, 2)
	root := m.join(t.Context(), 0)
	m.join(t.Context(), 1, proc.WithSecret("the secret of another job")).fails("secret")
	formJob(t, root, m.join(t.Context(), 1))
}

func TestStrangerAtTheRootDoesNotStopTheJob(t *testing.T) {
	m := newMeeting(t, 2)
	root := m.join(t.Context(), 0)
	for _, greeting := range []string{"", strings.Repeat("GET / HTTP/1.1\r\n", 20)} {
		conn, err := net.Dial("tcp", m.root)
		for start := time.Now(); err != nil && time.Since(start) < promptly; time.Sleep(time.Millisecond) {
			conn, err = net.Dial("tcp", m.root) // until rank 0 listens
		}
		must(t, err)
		defer conn.Close()
		_, err = conn.Write([]byte(greeting))
		must(t, err)
	}
	formJob(t, root, m.join(t.Context(), 1))
}

func TestDuplicateRankIsNamed(t *testing.T) {
	m := newMeeting(t, 9)
	m.join(t.Context(), 0)
	a, b := m.join(t.Context(), 7), m.join(t.Context(), 7)
	select {
	case <-a.done:
		a.fails("rank 7")
	case <-b.done:
		b.fails("rank 7")
	}
}

func TestDifferentSizeIsNamed(t *testing.T) {
	m := newMeeting(t, 13)
	m.join(t.Context(), 0)
	m.join(t.Context(), 1, proc.WithSize(17)).fails("13", "17")
}

func TestJoinTimeoutListsTheMissingRanks(t *testing.T) {
	m := newMeeting(t, 5, proc.WithJoinTimeout(time.Second))
	t.Parallel()
	attempts := []*attempt{m.join(t.Context(), 0), m.join(t.Context(), 1), m.join(t.Context(), 3)}
	for _, a := range attempts {
		a.fails("2, 4")
	}
}

func TestJoinTimeoutNamesAnAbsentRoot(t *testing.T) {
	m := newMeeting(t, 2, proc.WithJoinTimeout(10*moment))
	m.join(t.Context(), 1).fails(m.root)
}

func TestRootThatCannotListenSaysWhere(t *testing.T) {
	m := newMeeting(t, 2)
	taken, err := net.Listen("tcp", m.root)
	must(t, err)
	defer taken.Close()
	m.join(t.Context(), 0).fails(m.root)
}

func TestContextEndsJoining(t *testing.T) {
	for rank := range 2 {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(moment, cancel)
		a := newMeeting(t, 2).join(ctx, rank)
		a.fails()
		if !errors.Is(a.err, context.Canceled) {
			t.Errorf("rank %d got %v, want the context's error", rank, a.err)
		}
	}
}
