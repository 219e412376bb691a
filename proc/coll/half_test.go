package coll_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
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

// sumHalves takes whole numbers, whose sums in float32 are exact however they are grouped.
func sumHalves[H halfFloat](m member, round func(float32) H, count int) {
	inputs := make([][]H, m.size)
	for rank := range inputs {
		random := rand.New(rand.NewPCG(uint64(rank), uint64(count)))
		for range count {
			inputs[rank] = append(inputs[rank], round(float32(random.IntN(4000)-1000)))
		}
	}
	roundedOnce := func(terms ...[]H) []H {
		sums := make([]H, count)
		for i := range sums {
			var total float32
			for _, term := range terms {
				total += term[i].Float32()
			}
			sums[i] = round(total)
		}
		return sums
	}
	all, block := roundedOnce(inputs...), count/m.size
	want := map[string][]H{
		"Scan": roundedOnce(inputs[:m.me+1]...), "Exscan": roundedOnce(inputs[:m.me]...), "ReduceScatter": all[m.me*block:][:block],
	}
	if m.Config.Path == testjob.Mixed { // only the other two have a stage within each host
		second := (m.size + 1) / 2
		all = roundedOnce(roundedOnce(inputs[:second]...), roundedOnce(inputs[second:]...))
		clear(want)
	}
	want["Allreduce"] = all
	if m.me == m.size-1 {
		want["Reduce"] = all
	}
	got := everySum(m, inputs[m.me])
	for name := range want {
		if err := difference(got[name], want[name]); err != nil {
			m.Fatalf("%s of %d × %T: %v", name, count, all[0], err)
		}
	}
}

func TestHalvesOnOneHostAreSummedInFloat32AndRoundedOnce(t *testing.T) {
	for path, sizes := range map[testjob.Path][]int{testjob.Shm: {3, 6}, testjob.Mixed: {7}} {
		for _, n := range sizes {
			for _, c := range []testjob.Config{{Path: path}, shrunk(path)} {
				t.Run(fmt.Sprint(c, "-", n), func(t *testing.T) {
					c.Run(t, n, inWorld(func(m member) {
						for _, count := range []int{n, 100, 5003} {
							for _, m := range []member{m, m.dup()} { // by default, only the first has a board
								sumHalves(m, proc.NewFloat16, count)
								sumHalves(m, proc.NewBFloat16, count)
							}
						}
					}))
				})
			}
		}
	}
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
