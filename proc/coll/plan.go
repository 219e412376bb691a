package coll

import (
	"fmt"
	"reflect"

	"github.com/weft/weft/internal/collective"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/proc"
)

// Each collective has a function that fills in a plan from its arguments, which its
// blocking, nonblocking and persistent forms share.
type plan = collective.Plan

func inner(c *proc.Comm) *pt2pt.Comm { return (*pt2pt.Comm)(c) }

func start(c *proc.Comm, name string, p *plan) *proc.Request {
	return (*proc.Request)(p.Start(inner(c), name))
}

func keep(c *proc.Comm, name string, p *plan) (*proc.Request, error) {
	r, err := p.Init(inner(c), name)
	return (*proc.Request)(r), err
}

// typeOf is elem.Of, with one call fewer for a number.
func typeOf[T any]() *elem.Type {
	if t := elem.Scalars[reflect.TypeFor[T]().Kind()]; t != nil {
		return t
	}
	return elem.Of[T]()
}

// describe fills in what most plans have. The ranks must agree on count.
func describe[T any](p *plan, kind pt2pt.Kind, root, count int, send, recv []T) *plan {
	t := typeOf[T]()
	p.Kind, p.Root, p.Bytes, p.Type = kind, root, count*t.Size, t
	p.Send.Mem, p.Send.Type, p.Recv.Mem, p.Recv.Type = elem.AsBytes(send), t, elem.AsBytes(recv), t
	return p
}

// reject notes the first thing that is wrong with a plan's arguments.
func reject(p *plan, err error) {
	if p.Err == nil {
		p.Err = err
	}
}

func checkEqual(p *plan, send, recv int) {
	if send != recv {
		rejectUnequal(p, send, recv)
	}
}

func rejectUnequal(p *plan, send, recv int) {
	reject(p, fmt.Errorf("%w: send has %d elements and recv has %d", proc.ErrCount, send, recv))
}

// checkWhole rejects an array that is not one block for each rank.
func checkWhole(p *plan, c *proc.Comm, name string, whole, block int) {
	if int64(whole) != int64(block)*int64(c.Size()) {
		rejectWhole(p, c, name, whole, block)
	}
}

func rejectWhole(p *plan, c *proc.Comm, name string, whole, block int) {
	reject(p, fmt.Errorf("%w: %s has %d elements, which is not %d for each of %d ranks", proc.ErrCount, name, whole, block, c.Size()))
}

// partsError returns nil if there is a part for each rank.
func partsError(c *proc.Comm, name string, parts int) error {
	if parts == c.Size() {
		return nil
	}
	return fmt.Errorf("%w: %s has %d parts for %d ranks", proc.ErrCount, name, parts, c.Size())
}

// ownBlock returns the caller's block. It is own, unless that is the whole array.
func ownBlock[T any](c *proc.Comm, own, whole []T) (block []T, inPlace bool) {
	if len(own) == 0 || len(own) != len(whole) || &own[0] != &whole[0] || c == nil {
		return own, false
	}
	n := len(whole) / c.Size()
	return whole[c.Rank()*n:][:n], true
}
