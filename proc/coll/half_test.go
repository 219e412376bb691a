package coll_test

import (
	"math"
	"testing"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

type halfFloat interface {
	proc.Float16 | proc.BFloat16
	Float32() float32
}

func reduceHalves[H halfFloat](m member, round func(float32) H) {
	values := []float32{-1.5, -3, 0.1, 2048, 0, float32(math.Copysign(0, -1)), 6e4, float32(math.NaN()), 1e-7}
	combine := map[proc.Op]func(a, b float32) float32{
		proc.Sum:  func(a, b float32) float32 { return a + b },
		proc.Prod: func(a, b float32) float32 { return a * b },
		proc.Min:  func(a, b float32) float32 { return min(a, b) },
		proc.Max:  func(a, b float32) float32 { return max(a, b) },
	}
	for _, op := range []proc.Op{proc.Sum, proc.Prod, proc.Min, proc.Max} {
		for _, n := range []int{few, 1001} {
			send, want := make([]H, n), make([]H, n)
			for i := range send {
				pair := [2]H{round(values[i%len(values)]), round(values[(i/len(values)+1)%len(values)])}
				send[i], want[i] = pair[m.me], round(combine[op](pair[0].Float32(), pair[1].Float32()))
			}
			check := func(holder bool, call func(recv []H) error) {
				recv := make([]H, n)
				m.Must(call(recv))
				if holder {
					m.Must(difference(recv, want))
				}
			}
			check(true, func(recv []H) error { return coll.Allreduce(m.Ctx, m.comm, send, recv, op) })
			check(true, func(recv []H) error { return waitFor(m.Ctx, coll.Iallreduce(m.comm, send, recv, op)) })
			check(m.me == 0, func(recv []H) error { return coll.Reduce(m.Ctx, m.comm, 0, send, recv, op) })
			check(m.me == 1, func(recv []H) error { return coll.Scan(m.Ctx, m.comm, send, recv, op) })
		}
	}

	// As integers, the bits of -2 are the greater.
	locs := []proc.Loc[H]{{Value: round(float32(-1 - m.me)), Index: int64(m.me)}}
	m.Must(coll.Allreduce(m.Ctx, m.comm, locs, locs, proc.MinLoc))
	m.Must(difference(locs, []proc.Loc[H]{{Value: round(-2), Index: 1}}))

	for _, op := range []proc.Op{proc.And, proc.Or, proc.Xor} {
		m.Fails(coll.Allreduce(m.Ctx, m.dup().comm, []H{1}, []H{0}, op), proc.ErrOp)
	}
}

func TestHalvesReduceAsFloats(t *testing.T) {
	eachPath(t, []int{2}, func(m member) {
		reduceHalves(m, proc.NewFloat16)
		reduceHalves(m, proc.NewBFloat16)
	})
}

func TestHalvesDoNotReduceWithIntegers(t *testing.T) {
	eachPath(t, []int{2}, func(m member) {
		if m.me == 0 {
			m.Fails(coll.Allreduce(m.Ctx, m.comm, []proc.Float16{1}, []proc.Float16{0}, proc.Sum), proc.ErrType)
		} else {
			m.Fails(coll.Allreduce(m.Ctx, m.comm, []uint16{1}, []uint16{0}, proc.Sum), proc.ErrType)
		}
	})
}
