package shm_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/rpc"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/nettest"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/shm"
)

func listenAt(t *testing.T, lc shm.ListenConfig, path string) net.Listener {
	t.Helper()
	l, err := lc.Listen(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l
}

func connectTo(l net.Listener) (caller, called net.Conn, err error) {
	if caller, err = shm.Dial(context.Background(), l.Addr().String()); err != nil {
		return nil, nil, err
	}
	called, err = l.Accept()
	return caller, called, err
}

func pair(t *testing.T, lc shm.ListenConfig) (caller, called net.Conn) {
	t.Helper()
	caller, called, err := connectTo(listenAt(t, lc, filepath.Join(testenv.TempDir(t), "s")))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { caller.Close(); called.Close() })
	return caller, called
}

func TestConnectionsPassTheStandardSuite(t *testing.T) {
	for name, lc := range map[string]shm.ListenConfig{"default": {}, "smallest": {Capacity: 1 << 10}} {
		t.Run(name, func(t *testing.T) {
			l := listenAt(t, lc, filepath.Join(testenv.TempDir(t), "s"))
			nettest.TestConn(t, func() (a, b net.Conn, stop func(), err error) {
				a, b, err = connectTo(l)
				return a, b, func() { a.Close(); b.Close() }, err
			})
		})
	}
}

func TestCloseWriteEndsOneDirectionOnly(t *testing.T) {
	a, b := pair(t, shm.ListenConfig{})
	if _, err := a.Write([]byte("question")); err != nil {
		t.Fatal(err)
	}
	if err := a.(interface{ CloseWrite() error }).CloseWrite(); err != nil {
		t.Fatal(err)
	}
	if _, err := a.Write([]byte("more")); err == nil {
		t.Error("a write after CloseWrite succeeded")
	}
	if got, err := io.ReadAll(b); string(got) != "question" || err != nil {
		t.Fatalf("read %q, %v", got, err)
	}
	if _, err := b.Write([]byte("answer")); err != nil {
		t.Fatal(err)
	}
	b.Close()
	if got, err := io.ReadAll(a); string(got) != "answer" || err != nil {
		t.Fatalf("read %q, %v", got, err)
	}
}

func TestAWriterWaitsForItsReader(t *testing.T) {
	const capacity = 4 << 10
	a, b := pair(t, shm.ListenConfig{Capacity: capacity})
	data := bytes.Repeat([]byte("0123456"), capacity)
	_ = a.SetWriteDeadline(time.Now().Add(20 * time.Millisecond))
	n, err := a.Write(data)
	if !errors.Is(err, os.ErrDeadlineExceeded) || n > capacity {
		t.Fatalf("wrote %d bytes to a ring of %d, with error %v", n, capacity, err)
	}
	_ = a.SetWriteDeadline(time.Time{})
	go func() {
		_, _ = a.Write(data[n:])
		a.Close()
	}()
	if got, err := io.ReadAll(b); !bytes.Equal(got, data) || err != nil {
		t.Fatalf("read %d bytes of %d, with error %v", len(got), len(data), err)
	}
}

func TestADeathIsAnErrorAndItsPathCanBeReused(t *testing.T) {
	s := startServer(t, "shm", "echo")
	c := s.connect(t)
	if _, err := shm.Listen(s.path); err == nil || !strings.Contains(err.Error(), "another listener") {
		t.Fatalf("listening at a live path gave %v", err)
	}
	if err := s.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = s.Wait()
	if _, err := c.Read(make([]byte, 1)); err == nil || errors.Is(err, io.EOF) {
		t.Errorf("Read gave %v", err)
	}
	if _, err := c.Write([]byte("x")); err == nil {
		t.Error("Write succeeded")
	}
	if _, err := shm.Dial(t.Context(), s.path); err == nil {
		t.Error("dialling a stale path succeeded")
	}
	a, b, err := connectTo(listenAt(t, shm.ListenConfig{}, s.path))
	if err != nil {
		t.Fatal(err)
	}
	a.Close()
	b.Close()
}

func TestListenSparesAFileThatIsInTheWay(t *testing.T) {
	path := filepath.Join(testenv.TempDir(t), "notes")
	if err := os.WriteFile(path, []byte("precious"), 0o600); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = os.Remove(path) }()
	if _, err := shm.Listen(path); !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v", err)
	}
	if got, _ := os.ReadFile(path); string(got) != "precious" {
		t.Errorf("the file now holds %q", got)
	}
}

func TestALongPathWorksAndIsPrivateAndLeavesNothing(t *testing.T) {
	dir := testenv.TempDir(t)
	path := filepath.Join(dir, strings.Repeat("long ", 22)+"name")
	l := listenAt(t, shm.ListenConfig{Dir: dir}, path)
	a, b, err := connectTo(l)
	if err != nil {
		t.Fatal(err)
	}
	if info, err := os.Lstat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the meeting point is %v, %v", info, err)
	}
	a.Close()
	b.Close()
	l.Close()
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestTheCallerHearsWhyTheListenerHasNoMemory(t *testing.T) {
	dir := testenv.TempDir(t)
	l := listenAt(t, shm.ListenConfig{Dir: filepath.Join(dir, "absent")}, filepath.Join(dir, "s"))
	if _, err := shm.Dial(t.Context(), l.Addr().String()); err == nil || !strings.Contains(err.Error(), "absent") {
		t.Fatalf("got %v", err)
	}
}

func TestManyBusyConnectionsAllAdvance(t *testing.T) {
	s := startServer(t, "shm", "echo")
	var clients sync.WaitGroup
	for i := range 64 {
		c := s.connect(t)
		_ = c.SetDeadline(time.Now().Add(time.Minute))
		clients.Go(func() {
			got := make([]byte, 2)
			for round := range 100 {
				want := []byte{byte(i), byte(round)}
				_, errWrite := c.Write(want)
				if _, err := io.ReadFull(c, got); err != nil || errWrite != nil || !bytes.Equal(got, want) {
					t.Errorf("connection %d, round %d: got %v, %v, %v", i, round, got, errWrite, err)
					return
				}
			}
		})
	}
	clients.Wait()
}

func TestIdleConnectionsUseNoProcessor(t *testing.T) {
	t.Parallel()
	used := func(idle time.Duration) time.Duration {
		s := startServer(t, "shm", "echo")
		for range 200 {
			s.connect(t)
		}
		time.Sleep(idle)
		_ = s.Process.Kill()
		_ = s.Wait()
		return s.ProcessState.UserTime() + s.ProcessState.SystemTime()
	}
	// Setting up costs the same both times. One goroutine that spun would add a whole second.
	if base, idle := used(0), used(time.Second); idle > 2*base+200*time.Millisecond {
		t.Errorf("the server used %v with an idle second, and %v without", idle, base)
	}
}

type Doubler struct{}

func (Doubler) Double(n int, result *int) error { *result = 2 * n; return nil }

func TestHTTPAndRPCRunOnIt(t *testing.T) {
	client := http.Client{Transport: &http.Transport{DialContext: startServer(t, "shm", "http").dial}}
	defer client.CloseIdleConnections()
	if err := fetch(&client, 50); err != nil {
		t.Error(err)
	}

	a, b := pair(t, shm.ListenConfig{})
	service := rpc.NewServer()
	if err := service.Register(Doubler{}); err != nil {
		t.Fatal(err)
	}
	go service.ServeConn(b)
	var result int
	if err := rpc.NewClient(a).Call("Doubler.Double", 21, &result); err != nil || result != 42 {
		t.Errorf("got %d, %v", result, err)
	}
}
