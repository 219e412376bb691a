package coll_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// tellingFloats returns numbers whose rounding shows how they were grouped, and NaNs
// whose payloads show which operand was on the left.
func tellingFloats(rank, count int) []float64 {
	random, values := rand.New(rand.NewPCG(uint64(rank), 0)), make([]float64, count)
	for i := range values {
		values[i] = math.Ldexp(random.NormFloat64(), random.IntN(20))
		if i%4 == 3 {
			values[i] = math.Float64frombits(math.Float64bits(math.NaN()) + uint64(rank))
		}
	}
	return values
}

func bitsOf(values []float64) (bits []uint64) {
	for _, v := range values {
		bits = append(bits, math.Float64bits(v))
	}
	return bits
}

func TestShortAllreduceGivesTheSameBitsInEveryFormAndOverlap(t *testing.T) {
	check := func(m member) {
		for _, op := range []proc.Op{proc.Sum, proc.Prod, proc.Max} {
			for _, count := range []int{0, 1, 7, 32, 33} {
				send, want := tellingFloats(m.me, count), make([]float64, count)
				m.wait(coll.Iallreduce(m.comm, send, want, op))

				apart, inPlace, shifted := make([]float64, count), slices.Clone(send), append(slices.Clone(send), 0)
				for _, pair := range [][2][]float64{{send, apart}, {inPlace, inPlace}, {shifted[:count], shifted[m.me%2:][:count]}} {
					m.Must(coll.Allreduce(m.Ctx, m.comm, pair[0], pair[1], op))
					if err := difference(bitsOf(pair[1]), bitsOf(want)); err != nil {
						m.Fatalf("%v of %d elements: %v", op, count, err)
					}
				}
				if count == 1 {
					one, err := coll.AllreduceOne(m.Ctx, m.comm, send[0], op)
					m.Must(err)
					m.Must(difference(bitsOf([]float64{one}), bitsOf(want)))
				}
				m.Must(difference(bitsOf(send), bitsOf(tellingFloats(m.me, count))))
			}
		}
	}
	for _, path := range paths {
		for _, n := range []int{2, 4, 8} {
			t.Run(fmt.Sprint(path, "-", n), func(t *testing.T) {
				testjob.Config{Path: path}.Run(t, n, inWorld(check), func(g *settings.Given) { g.NeverOversubscribed = true })
			})
		}
	}
}

func TestRanksOnTheInlinePathMeetThoseOffItInUnevenCollectives(t *testing.T) {
	// In words, these lie either side of what a cell, the stack, a lazy post and a whole post hold.
	counts := []int{0, 1, 11, 12, 31, 32, 1364, 1365, 9000}
	for _, n := range []int{2, 5} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			testjob.Config{Path: testjob.Shm}.Run(t, n, inWorld(func(m member) {
				for _, name := range []string{"GathervInto", "ScattervInto", "AllgathervInto", "AlltoallvInto"} {
					forms := [2]string{name, "I" + strings.ToLower(name[:1]) + name[1:]}
					for seed := range 6 {
						for _, count := range counts {
							m.Must(m.try(named(forms[(m.me+seed)%2]), trial{root: seed / 2 % m.size, count: count, seed: seed}))
						}
					}
				}
			}))
		})
	}
}
