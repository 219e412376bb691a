package coll

import (
	"context"
	"fmt"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/proc"
)

// Arguments are checked inside the call and not before it, so that a rejected
// call keeps its place in the order and the other ranks hear of it.

func begin(ctx context.Context, c *proc.Comm, name string, shape *pt2pt.Shape) (*pt2pt.Call, error) {
	return (*pt2pt.Comm)(c).Begin(ctx, name, shape)
}

// start runs a collective on a goroutine of its own, which is also where a
// user's operator then runs.
func start(c *proc.Comm, name string, shape *pt2pt.Shape, run func(*pt2pt.Call)) *proc.Request {
	k, request := (*pt2pt.Comm)(c).Reserve(name, shape)
	if k != nil {
		go func() {
			k.Resume()
			run(k)
			k.EndWith(request)
		}()
	}
	return (*proc.Request)(request)
}

func shapeOf[T any](kind uint8, root, count int) pt2pt.Shape {
	t := elem.Of[T]()
	return pt2pt.Shape{Kind: kind, Root: root, Bytes: count * t.Size, Type: t}
}

func checkRoot(k *pt2pt.Call, root int) {
	if err := k.Comm().CheckRank(root); err != nil {
		k.Fail(fmt.Errorf("the root is an %w", err))
	}
}

func checkEqual(k *pt2pt.Call, send, recv int) {
	if send != recv {
		k.Fail(fmt.Errorf("%w: send has %d elements and recv has %d", proc.ErrCount, send, recv))
	}
}

// checkWhole rejects an array that is not one block for each rank.
func checkWhole(k *pt2pt.Call, name string, whole, block int) {
	if size := k.Comm().Size(); whole/size != block || whole%size != 0 {
		k.Fail(fmt.Errorf("%w: %s has %d elements, which is not %d for each of %d ranks", proc.ErrCount, name, whole, block, size))
	}
}

// ownBlock returns the caller's block. It is own, unless that is the whole array.
func ownBlock[T any](c *proc.Comm, own, whole []T) (block []T, inPlace bool) {
	if len(own) == 0 || len(own) != len(whole) || &own[0] != &whole[0] || c == nil {
		return own, false
	}
	n := len(whole) / c.Size()
	return whole[c.Rank()*n:][:n], true
}
