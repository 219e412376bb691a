// Cache is a sharded key-value store with an HTTP front end on every rank. It loses no write that it
// has acknowledged while ranks join, leave, restart or die, one host at a time.
//
//	weft run -n 3 --restarts 10 ./examples/cache -port 18000
//	curl -X PUT -d world localhost:18000/hello
//	curl localhost:18002/hello
//
// A rank listens at the port plus its WEFT_RANK, or with -same-port at that very port. WEFT_MIN_SIZE
// and WEFT_MAX_SIZE let the number of ranks change, and SIGTERM has one leave.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/weft/weft/proc/elastic"
)

const patience = 10 * time.Second // of a request, and of the front end as it closes

func main() {
	host := flag.String("host", "localhost", "`address` at which to listen, or nothing for all")
	port := flag.Int("port", 18000, "`port` of rank 0, or 0 for any")
	samePort := flag.Bool("same-port", false, "use that port on every rank")
	flag.Parse()
	rank, _ := strconv.Atoi(os.Getenv("WEFT_RANK"))
	if *port != 0 && !*samePort {
		*port += rank
	}
	if err := run(net.JoinHostPort(*host, strconv.Itoa(*port))); err != nil {
		log.Fatal(err)
	}
}

func run(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	fmt.Println("listening at", listener.Addr())
	f := newFront()
	server := &http.Server{Handler: f.routes(), ReadHeaderTimeout: patience}
	signalled, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Print(err)
			stop()
		}
	}()

	// The rank leaves only when it has answered the requests that it has.
	drained, leave := context.WithCancel(context.Background())
	context.AfterFunc(signalled, func() {
		defer leave()
		stop() // a second signal ends the process
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		if err := server.Shutdown(ctx); err != nil {
			log.Print(err)
		}
	})
	return elastic.Run(drained, f.serve)
}
