package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
	"github.com/weft/weft/shm"
)

// playRank is the program that the tests launch.
func playRank(role string, args []string) {
	switch role {
	case "echo":
		input, err := io.ReadAll(os.Stdin)
		must(err)
		fmt.Printf("%s %s %q %q\n", os.Getenv("WEFT_HOST"), os.Getenv("WEFT_TRANSPORT"), input, args)
	case "chatter":
		for {
			fmt.Println("more")
		}
	case "panic":
		if os.Getenv("WEFT_RANK") == "1" {
			panic("the rank's own bug")
		}
		time.Sleep(patience)
	case "join":
		proc.Main(coll.Barrier)
	case "parent":
		playParent(args)
	case "barrier":
		// Rank 0 never comes to it.
		job, err := proc.Init(context.Background())
		must(err)
		if job.World().Rank() != 0 {
			go func() { _ = coll.Barrier(context.Background(), job.World()) }() // A death may end it.
		}
		playRank("idle", args)
	case "deaf":
		signal.Ignore(syscall.SIGTERM)
		fallthrough
	case "idle":
		// It owns a file to be swept, and a connection whose end shows its death.
		segment, err := shm.Create(os.Getenv("WEFT_SHM_DIR"), 4096)
		must(err)
		conn, err := net.Dial("tcp", args[0])
		must(err)
		fmt.Println("up", os.Getpid())
		_, _ = io.Copy(conn, conn)
		runtime.KeepAlive(segment)
	default:
		panic("unknown role " + role)
	}
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
