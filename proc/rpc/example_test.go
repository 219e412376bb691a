package rpc_test

import (
	"bytes"
	"context"
	"fmt"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/rpc"
)

func Example() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		e, err := rpc.Open(ctx, world, map[string]rpc.Handler{
			"shout": func(_ context.Context, _ int, request []byte) ([]byte, error) {
				return bytes.ToUpper(request), nil
			},
		})
		if err != nil {
			return err
		}
		reply, err := e.Call(ctx, (world.Rank()+1)%world.Size(), "shout", []byte("hello"))
		if err != nil {
			return err
		}
		fmt.Printf("%s\n", reply)
		return e.Close(ctx)
	})
	// Output: HELLO
}
