package tcp_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"

	"github.com/weft/weft/tcp"
)

// Two ends that share a secret exchange a frame.
func Example() {
	cfg := tcp.Config{Secret: []byte(rand.Text())}
	listener, err := tcp.Listen("127.0.0.1:0", cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer listener.Close()

	caller, err := tcp.Dial(context.Background(), listener.Addr().String(), cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer caller.Close()
	if err := caller.Send([]byte("one frame, "), []byte("two parts")); err != nil {
		log.Fatal(err)
	}

	called, err := listener.Accept()
	if err != nil {
		log.Fatal(err)
	}
	defer called.Close()
	frame, err := called.Receive(1024)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", frame)
	// Output: one frame, two parts
}
