package proc_test

import (
	"context"
	"fmt"

	"github.com/weft/weft/proc"
)

// A value may hold strings, slices and maps.
func ExampleSendValue() {
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		type task struct {
			Name   string
			Params map[string]float64
		}
		sent := make(chan error, 1)
		go func() { // like Send, it may wait for the receive
			sent <- proc.SendValue(ctx, world, world.Rank(), 0, task{"anneal", map[string]float64{"rate": 0.5}})
		}()
		got, _, err := proc.RecvValue[task](ctx, world, world.Rank(), 0)
		if err != nil {
			return err
		}
		fmt.Println(got.Name, got.Params)
		return <-sent
	})
	// Output: anneal map[rate:0.5]
}
