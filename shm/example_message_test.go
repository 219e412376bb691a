//go:build linux || darwin || freebsd || windows

package shm_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/weft/weft/shm"
)

// A camera passes frames to a sidecar, which would usually be another program.
func ExampleMessageConn() {
	ctx := context.Background()
	path := filepath.Join(os.TempDir(), fmt.Sprint("frames-", os.Getpid()))
	listener, err := shm.ListenMessages(path)
	if err != nil {
		log.Fatal(err)
	}
	defer listener.Close()

	go func() { // the camera
		conn, err := shm.DialMessages(ctx, path)
		if err != nil {
			log.Fatal(err)
		}
		defer conn.Close()
		for i := range 3 {
			slot, err := conn.Borrow(ctx, 8<<20) // the longest that a frame may be
			if err != nil {
				log.Fatal(err)
			}
			n := copy(slot.Bytes(), fmt.Sprint("frame ", i)) // a decoder would write here
			if err := slot.Send(n); err != nil {
				log.Fatal(err)
			}
		}
	}()

	conn, err := listener.Accept(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	for {
		frame, err := conn.Receive(ctx)
		if errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			log.Fatal(err) // the camera has died
		}
		fmt.Printf("%s\n", frame.Bytes())
		if err := frame.Release(); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// frame 0
	// frame 1
	// frame 2
}
