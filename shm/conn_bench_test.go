package shm_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/weft/weft/shm"
)

// The benchmarks run their server in a second process: this binary, by way of init.

const (
	envService = "SHM_TEST_SERVICE"
	envNetwork = "SHM_TEST_NETWORK"
	envPath    = "SHM_TEST_PATH"

	streamBytes = 256 << 10
)

var services = map[string]func(net.Conn){
	"echo": func(c net.Conn) {
		_, _ = io.CopyBuffer(struct{ io.Writer }{c}, struct{ io.Reader }{c}, make([]byte, 4096))
	},
	"sink": func(c net.Conn) {
		_, _ = io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{c}, make([]byte, streamBytes))
	},
	"glance": func(c net.Conn) { readFrames(c, glance) },
	"scan":   func(c net.Conn) { readFrames(c, scan) },
}

// serveIfAsked turns the process into a server, which ends with its standard input.
func serveIfAsked() {
	service := os.Getenv(envService)
	if service == "" {
		return
	}
	if os.Getenv(envNetwork) == "messages" {
		serveMessages(os.Getenv(envPath), service)
	}
	listen := shm.Listen
	if os.Getenv(envNetwork) == "unix" {
		listen = func(path string) (net.Listener, error) { return net.Listen("unix", path) }
	}
	l, err := listen(os.Getenv(envPath))
	if err != nil {
		panic(err)
	}
	announce()
	if service == "http" {
		panic(http.Serve(l, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") })))
	}
	for {
		c, err := l.Accept()
		if err != nil {
			panic(err)
		}
		go func() {
			defer c.Close()
			services[service](c)
		}()
	}
}

// announce tells the test that the server listens, and ends the server with its input.
func announce() {
	fmt.Println("listening")
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
}

func init() { serveIfAsked() }

// server is a process that runs a service.
type server struct {
	*exec.Cmd
	network, path string
}

func startServer(tb testing.TB, network, service string) *server {
	tb.Helper()
	dir, err := os.MkdirTemp("", "shm")
	if err != nil {
		tb.Fatal(err)
	}
	self, err := os.Executable()
	if err != nil {
		tb.Fatal(err)
	}
	s := &server{exec.Command(self), network, filepath.Join(dir, "s")}
	s.Env = append(os.Environ(), envService+"="+service, envNetwork+"="+network, envPath+"="+s.path)
	s.Stderr = os.Stderr
	stdin, _ := s.StdinPipe()
	stdout, _ := s.StdoutPipe()
	if err := s.Start(); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		stdin.Close()
		_ = s.Wait()
		_ = os.Remove(s.path)
		_ = os.Remove(dir)
	})
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		tb.Fatalf("the server did not start: %v", err)
	}
	return s
}

func (s *server) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	if s.network == "unix" {
		return new(net.Dialer).DialContext(ctx, "unix", s.path)
	}
	return shm.Dial(ctx, s.path)
}

func (s *server) connect(tb testing.TB) net.Conn {
	tb.Helper()
	c, err := s.dial(tb.Context(), "", "")
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { c.Close() })
	return c
}

func onBoth(b *testing.B, service string, run func(*testing.B, *server)) {
	for _, network := range []string{"shm", "unix"} {
		b.Run(network, func(b *testing.B) { run(b, startServer(b, network, service)) })
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	onBoth(b, "echo", func(b *testing.B, s *server) {
		c, buf := s.connect(b), make([]byte, 64)
		for b.Loop() {
			if _, err := c.Write(buf); err != nil {
				b.Fatal(err)
			}
			if _, err := io.ReadFull(c, buf); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkStream(b *testing.B) {
	onBoth(b, "sink", func(b *testing.B, s *server) {
		c, buf := s.connect(b), make([]byte, streamBytes)
		for i := range buf {
			buf[i] = byte(i)
		}
		b.SetBytes(streamBytes)
		for b.Loop() {
			if _, err := c.Write(buf); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkHTTP(b *testing.B) {
	for _, clients := range []int{1, 16} {
		b.Run(fmt.Sprintf("clients=%d", clients), func(b *testing.B) {
			onBoth(b, "http", func(b *testing.B, s *server) {
				client := http.Client{Transport: &http.Transport{DialContext: s.dial, MaxIdleConnsPerHost: clients}}
				defer client.CloseIdleConnections()
				done := make(chan error)
				b.ResetTimer()
				for range clients {
					go func() { done <- fetch(&client, b.N/clients+1) }()
				}
				for range clients {
					if err := <-done; err != nil {
						b.Error(err)
					}
				}
				b.ReportMetric(float64(clients*(b.N/clients+1))/b.Elapsed().Seconds(), "requests/s")
			})
		})
	}
}

func fetch(client *http.Client, times int) error {
	for range times {
		response, err := client.Get("http://server/")
		if err != nil {
			return err
		}
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		if err != nil || string(body) != "hello" {
			return fmt.Errorf("the body is %q: %w", body, err)
		}
	}
	return nil
}
