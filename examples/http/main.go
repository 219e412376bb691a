// Http serves and fetches a page through shared memory, with no job and no launcher:
//
//	go run ./examples/http serve /tmp/greeter &
//	go run ./examples/http get /tmp/greeter
//
// Only the calls to shm.Listen and shm.Dial differ from a program that uses TCP.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"

	"github.com/weft/weft/shm"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "http:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	switch {
	case len(args) == 2 && args[0] == "serve":
		listener, err := shm.Listen(args[1])
		if err != nil {
			return err
		}
		return serve(ctx, listener)
	case len(args) == 2 && args[0] == "get":
		return get(ctx, args[1], os.Stdout)
	}
	return errors.New("usage: http serve|get PATH")
}

func serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "hello, %s, from process %d\n", r.FormValue("name"), os.Getpid())
	})}
	context.AfterFunc(ctx, func() { server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func get(ctx context.Context, path string, out io.Writer) error {
	client := http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return shm.Dial(ctx, path) },
	}}
	defer client.CloseIdleConnections()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://greeter/?name=neighbour", nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(out, response.Body)
	return err
}
