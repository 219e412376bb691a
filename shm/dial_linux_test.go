package shm_test

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/shm"
)

// listenForMany makes a listener with small rings, unless the process may not have n callers.
func listenForMany(t *testing.T, n uint64) (net.Listener, string) {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil || limit.Cur < n+1000 {
		t.Skipf("it needs %d descriptors", n+1000)
	}
	path := filepath.Join(testenv.TempDir(t), "s")
	l, err := (&shm.ListenConfig{Capacity: 1 << 10}).Listen(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l, path
}

func acceptAndClose(l net.Listener) {
	for c, err := l.Accept(); err == nil; c, err = l.Accept() {
		c.Close()
	}
}

func TestDialWaitsForRoomAtAFullListenerUntilItsContextEnds(t *testing.T) {
	const most = 5000
	l, path := listenForMany(t, most)
	var crowd []net.Conn
	disperse := sync.OnceFunc(func() {
		for _, c := range crowd {
			c.Close()
		}
	})
	defer disperse()
	for {
		c, err := net.Dial("unix", path)
		if errors.Is(err, syscall.EAGAIN) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		crowd = append(crowd, c)
		if len(crowd) == most {
			t.Skip("net.core.somaxconn is too high to reach")
		}
	}

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := shm.Dial(ctx, path); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("Dial gives %v, want it to wait until its deadline", err)
	}
	if _, err := shm.Listen(path); err == nil || !strings.Contains(err.Error(), "another listener") {
		t.Errorf("a second Listen gives %v", err)
	}
	time.AfterFunc(20*time.Millisecond, func() {
		disperse()
		acceptAndClose(l)
	})
	c, err := shm.Dial(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	c.Close()
}

func TestABurstOfDialsAllConnect(t *testing.T) {
	if !testjob.Long() {
		t.Skip("it needs WEFT_TEST_LONG=1")
	}
	const n = 8000
	l, path := listenForMany(t, n)
	time.AfterFunc(time.Second, func() { acceptAndClose(l) })
	failures := make(chan error)
	for range n {
		go func() {
			c, err := shm.Dial(t.Context(), path)
			if err == nil {
				c.Close()
			}
			failures <- err
		}()
	}
	var first error
	for range n {
		if err := <-failures; first == nil {
			first = err
		}
	}
	if first != nil {
		t.Fatal(first)
	}
}
