package rdma_test

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc/rdma"
	"github.com/weft/weft/proc/coll"
)

func TestAtomicsReturnTheEarlierValue(t *testing.T) {
	eachPair(t, routes, func(p pair) {
		region, mem := p.region(24, rdma.Atomic)
		word := uint64(0)
		for _, u := range []update{{value: 1 << 40}, {true, 1, 5}, {true, 1 << 40, 5}, {true, 5, 5}, {value: math.MaxUint64}, {}} {
			was, err := u.apply(p.ctx, p.origin, region.Key(), 8)
			p.must(err)
			if was != word {
				p.Fatalf("%+v returned %d, want %d", u, was, word)
			}
			word = u.after(word)
		}
		want := aligned(24)
		*wordAt(want, 8) = 4
		p.same(mem, want)
	})
}

// An update is an addition, or a swap if the word holds old.
type update struct {
	swap       bool
	old, value uint64
}

func (u update) after(word uint64) uint64 {
	switch {
	case !u.swap:
		return word + u.value
	case word == u.old:
		return u.value
	}
	return word
}

func (u update) apply(ctx context.Context, d *rdma.Domain, key rdma.Key, offset int64) (uint64, error) {
	if u.swap {
		return d.CompareAndSwap(ctx, key, offset, u.old, u.value)
	}
	return d.FetchAdd(ctx, key, offset, u.value)
}

// applyByProcessor is apply with sync/atomic.
func (u update) applyByProcessor(word *uint64) uint64 {
	for u.swap {
		if was := atomic.LoadUint64(word); was != u.old || atomic.CompareAndSwapUint64(word, was, u.value) {
			return was
		}
	}
	return atomic.AddUint64(word, u.value) - u.value
}

var wordModel = porcupine.Model{
	Init: func() any { return uint64(0) },
	Step: func(word, input, output any) (bool, any) {
		return output == word, input.(update).after(word.(uint64))
	},
}

func TestAtomicsFromEveryPathAtOnceAreLinearizable(t *testing.T) {
	for _, s := range sources {
		for name, opts := range map[string][]rdma.Option{"direct": nil, "fallback": fallback} {
			t.Run(string(s)+"/"+name, func(t *testing.T) {
				// Rank 1 shares the owner's host, and rank 2 does not.
				f := start(t, testjob.Config{Path: testjob.Mixed}, 3, nil, opts...)
				region, mem, err := s.make(f.domains[0], 8, rdma.Atomic)
				f.must(err)
				clients := []func(update) (uint64, error){func(u update) (uint64, error) { return u.applyByProcessor(wordAt(mem, 0)), nil }}
				for _, d := range f.domains {
					clients = append(clients, func(u update) (uint64, error) { return u.apply(f.ctx, d, region.Key(), 0) })
				}
				history := record(t, clients)
				if !porcupine.CheckOperations(wordModel, history) {
					t.Fatalf("no order explains the results of %d operations", len(history))
				}
				history[0].Output = uint64(math.MaxUint64)
				if porcupine.CheckOperations(wordModel, history) {
					t.Fatal("the check accepts a value that the word never held")
				}
			})
		}
	}
}

// record runs the clients at once. Each waits for the others after every few
// operations, so that the quick ones do not finish before the slow ones begin.
func record(t *testing.T, clients []func(update) (uint64, error)) []porcupine.Operation {
	var clock atomic.Int64
	histories, seen := make([][]porcupine.Operation, len(clients)), make([]uint64, len(clients))
	for range 40 {
		var running sync.WaitGroup
		var slowestDone atomic.Bool
		for id, client := range clients {
			running.Go(func() {
				for i := 0; i < 4 || i < 40 && id < len(clients)-1 && !slowestDone.Load(); i++ {
					u := update{value: uint64(id + 1)}
					if i%2 == 1 {
						u = update{true, seen[id], seen[id] + 100}
					}
					call := clock.Add(1)
					was, err := client(u)
					if err != nil {
						t.Error(err)
					}
					histories[id] = append(histories[id], porcupine.Operation{ClientId: id, Input: u, Call: call, Output: was, Return: clock.Add(1)})
					seen[id] = u.after(was)
					runtime.Gosched()
				}
				slowestDone.CompareAndSwap(false, id == len(clients)-1)
			})
		}
		running.Wait()
	}
	return slices.Concat(histories...)
}

func TestNoAdditionIsLostOrFetchedTwice(t *testing.T) {
	testjob.Run(t, 3, func(r *testjob.Rank) {
		const each = 150
		d := open(r)
		for _, s := range sources {
			_, mem, keys := expose(r, d, s, 8)
			fetched := make([]uint64, 2*each)
			r.Together(2, func(g int) {
				for i := g * each; i < (g+1)*each; i++ {
					var err error
					if r.ID == 0 && g == 0 {
						fetched[i] = atomic.AddUint64(wordAt(mem, 0), 1) - 1
						runtime.Gosched()
					} else {
						fetched[i], err = d.FetchAdd(r.Ctx, keys[0], 0, 1)
					}
					r.Must(err)
				}
			})
			everyones := make([]uint64, r.Size*len(fetched))
			r.Must(coll.Allgather(r.Ctx, r.World, fetched, everyones))
			slices.Sort(everyones)
			for i, value := range everyones {
				if value != uint64(i) {
					r.Fatalf("%s: %d was fetched in place of %d", s, value, i)
				}
			}
		}
		r.Must(d.Close(r.Ctx))
	})
}

func TestAnAtomicThatGivesUpIsAppliedOnceOrNotAtAll(t *testing.T) {
	eachPair(t, routes, func(p pair) {
		const tries = 50
		region, _ := p.region(8*tries, all)
		applied := make([]bool, tries)
		for i := range applied {
			_, err := p.origin.FetchAdd(testjob.Ended(), region.Key(), int64(8*i), 1)
			applied[i] = err == nil
			if !errors.Is(err, context.Canceled) {
				p.must(err)
			}
		}
		words := make([]uint64, tries)
		p.must(p.wait(rdma.Get(p.origin, region.Key(), 0, words)))
		for i, word := range words {
			if word > 1 || applied[i] && word == 0 {
				p.Fatalf("addition %d took place %d times; it reported success: %v", i, word, applied[i])
			}
		}
	})
}
