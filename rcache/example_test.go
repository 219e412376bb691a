package rcache_test

import (
	"fmt"
	"log"

	"github.com/weft/weft/rcache"
)

func Example() {
	const (
		read rcache.Access = 1 << iota
		write
	)
	lastKey := 0
	cache := rcache.New(rcache.Config[int]{
		Register: func(mem []byte, _ rcache.Access) (int, error) {
			lastKey++
			fmt.Printf("register %d bytes as key %d\n", len(mem), lastKey)
			return lastKey, nil
		},
		Deregister: func(_ []byte, key int) { fmt.Println("deregister key", key) },
		MaxBytes:   6000,
	})
	transfer := func(mem []byte, access rcache.Access) {
		ref, err := cache.Acquire(mem, access)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("transfer %d bytes with key %d\n", len(mem), ref.Handle())
		if err := cache.Release(ref); err != nil {
			log.Fatal(err)
		}
	}

	first, second := make([]byte, 4096), make([]byte, 2048)
	transfer(first, read|write)
	transfer(first[100:200], read) // A part of the range, with fewer rights, is a hit.
	transfer(second, read)         // Both do not fit, so the idle one is evicted.
	if err := cache.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// register 4096 bytes as key 1
	// transfer 4096 bytes with key 1
	// transfer 100 bytes with key 1
	// deregister key 1
	// register 2048 bytes as key 2
	// transfer 2048 bytes with key 2
	// deregister key 2
}
