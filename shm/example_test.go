//go:build linux || darwin || freebsd || windows

package shm_test

import (
	"fmt"
	"log"
	"os"

	"github.com/weft/weft/shm"
)

// A record crosses between two mappings of one segment. The second would
// usually be in another process, which is told the name and the token.
func Example() {
	dir := os.TempDir()
	made, err := shm.Create(dir, shm.RingBytes(4096))
	if err != nil {
		log.Fatal(err)
	}
	defer made.Close()
	w, err := shm.NewWriter(made.Bytes())
	if err != nil {
		log.Fatal(err)
	}
	copy(w.Reserve(5), "hello") // Reserve returns nil while the ring is full
	w.Commit()

	opened, err := shm.Open(dir, made.Name(), made.Token())
	if err != nil {
		log.Fatal(err)
	}
	defer opened.Close()
	r, err := shm.NewReader(opened.Bytes())
	if err != nil {
		log.Fatal(err)
	}
	record, err := r.Next()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", record)
	r.Release()
	// Output: hello
}
