package coll_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// The count covers a whole process, so each rank has its own.
func TestSmallAllreduceAllocatesNothing(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector makes pools drop what they are given")
	}
	for _, path := range paths {
		t.Run(string(path), func(t *testing.T) {
			testjob.Config{Path: path}.Spawn(t, 3, func(r *testjob.Rank) {
				send, recv := make([]float64, 4), make([]float64, 4)
				got := testing.AllocsPerRun(300, func() {
					r.Must(coll.Allreduce(r.Ctx, r.World, send, recv, proc.Sum))
					r.Must(coll.Allreduce(r.Ctx, r.World, recv, recv, proc.Max))
				})
				if got != 0 {
					r.Fatalf("%v allocations a round, want none", got)
				}
			}).Wait()
		})
	}
}

func TestFormsIntoTheCallersMemoryAllocateNothing(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector makes pools drop what they are given")
	}
	for _, path := range paths {
		t.Run(string(path), func(t *testing.T) {
			testjob.Config{Path: path}.Spawn(t, 3, inWorld(func(m member) {
				ctx, c := m.Ctx, m.comm
				one, all, other := make([]float64, 4), make([]float64, 4*m.size), make([]float64, 4*m.size)
				send, recv := slices.Collect(slices.Chunk(all, 4)), slices.Collect(slices.Chunk(other, 4))
				restart := func(req *proc.Request, err error) func() error {
					m.Must(err)
					return func() error {
						m.Must(req.Start())
						return waitFor(ctx, req)
					}
				}
				for _, call := range []struct {
					name string
					do   func() error
				}{
					{"GathervInto", func() error { return coll.GathervInto(ctx, c, 1, one, recv) }},
					{"ScattervInto", func() error { return coll.ScattervInto(ctx, c, 1, send, one) }},
					{"AllgathervInto", func() error { return coll.AllgathervInto(ctx, c, one, recv) }},
					{"AlltoallvInto", func() error { return coll.AlltoallvInto(ctx, c, send, recv) }},
					{"AllreduceOne", func() error {
						_, err := coll.AllreduceOne(ctx, c, 1.5, proc.Sum)
						return err
					}},
					{"BcastInit", restart(coll.BcastInit(c, 1, one))},
					{"AllreduceInit", restart(coll.AllreduceInit(c, all, other, proc.Sum))},
					{"AllgatherInit", restart(coll.AllgatherInit(c, one, other))},
					{"AlltoallInit", restart(coll.AlltoallInit(c, all, other))},
				} {
					// The barrier keeps a rank from running ahead, and its messages from piling up.
					if got := testing.AllocsPerRun(200, func() {
						m.Must(call.do())
						m.Must(coll.Barrier(ctx, c))
					}); got != 0 {
						m.Fatalf("%s makes %v allocations, want none", call.name, got)
					}
				}
			})).Wait()
		})
	}
}

// frugally fills buf with one more than the rank, and checks that call takes little memory
// and leaves want at both ends of result.
func (m member) frugally(name string, buf, result []uint64, want [2]int, call func() error) {
	const limitBytes = 16 << 20
	for i := range buf {
		buf[i] = uint64(m.me + 1)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	m.Must(call())
	runtime.ReadMemStats(&after)
	if extra := after.TotalAlloc - before.TotalAlloc; extra >= limitBytes {
		m.Fatalf("%s of %d MiB allocates %d MiB", name, len(buf)>>17, extra>>20)
	}
	if got := [2]int{int(result[0]), int(result[len(result)-1])}; got != want {
		m.Fatalf("%s gives %v at the ends, want %v", name, got, want)
	}
}

func TestLongCollectivesTakeLittleMemory(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector makes pools drop what they are given")
	}
	for _, path := range []testjob.Path{testjob.Shm, testjob.TCP} {
		t.Run(string(path), func(t *testing.T) {
			testjob.Config{Path: path}.Spawn(t, 4, inWorld(func(m member) {
				ctx, c, buf := m.Ctx, m.comm, make([]uint64, 64<<20/8)
				block := make([]uint64, len(buf)/m.size)
				total, prefix, reduced := [2]int{10, 10}, (m.me+1)*(m.me+2)/2, []int{1, 10, 3, 4}[m.me]
				m.frugally("Allreduce", buf, buf, total, func() error { return coll.Allreduce(ctx, c, buf, buf, proc.Sum) })
				m.frugally("Iallreduce", buf, buf, total, func() error { return waitFor(ctx, coll.Iallreduce(c, buf, buf, proc.Sum)) })
				m.frugally("Reduce", buf, buf, [2]int{reduced, reduced}, func() error { return coll.Reduce(ctx, c, 1, buf, buf, proc.Sum) })
				m.frugally("Scan", buf, buf, [2]int{prefix, prefix}, func() error { return coll.Scan(ctx, c, buf, buf, proc.Sum) })
				m.frugally("ReduceScatter", buf, block, total, func() error { return coll.ReduceScatter(ctx, c, buf, block, proc.Sum) })
				m.frugally("Alltoall", buf, buf, [2]int{1, 4}, func() error { return coll.Alltoall(ctx, c, buf, buf) })
			})).Wait()
		})
		if testjob.Long() {
			t.Run(string(path)+"-1GiB", func(t *testing.T) {
				testjob.Config{Path: path}.Spawn(t, 2, inWorld(func(m member) {
					buf := make([]uint64, 1<<30/8)
					m.frugally("Allreduce", buf, buf, [2]int{3, 3}, func() error { return coll.Allreduce(m.Ctx, m.comm, buf, buf, proc.Sum) })
				})).Wait()
			})
		}
	}
}
