package shm_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"github.com/weft/weft/shm"
)

// An HTTP server and its client, which would usually be two programs, each change
// one line to talk through shared memory.
func ExampleListen() {
	path := filepath.Join(os.TempDir(), fmt.Sprint("greeter-", os.Getpid()))

	listener, err := shm.Listen(path) // instead of net.Listen
	if err != nil {
		log.Fatal(err)
	}
	server := http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "you asked for", r.URL.Path)
	})}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	client := http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return shm.Dial(ctx, path) },
	}}
	defer client.CloseIdleConnections()
	response, err := client.Get("http://greeter/something")
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	_, _ = io.Copy(os.Stdout, response.Body)
	// Output: you asked for /something
}
