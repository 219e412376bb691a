package proc_test

import (
	"bytes"
	"encoding/gob"
	"errors"
	"math/big"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

type dossier struct {
	Name   string
	Scores map[string][]float64
	Next   *dossier
	Extra  any
	When   time.Time

	owner *dossier
}

func sampleDossier(size int) dossier {
	gob.Register([]string(nil))
	return dossier{
		Name:   string(payload(1, size)),
		Scores: map[string][]float64{"a": {1.5, -2}},
		Next:   &dossier{Name: "next", Extra: []string{"x"}},
		When:   time.Unix(1e9, 0).UTC(),
	}
}

func TestValueOfAnySizeArrivesEqual(t *testing.T) {
	oneWay(t, func(e end) {
		for tag, size := range sizes(e.Config) {
			v := sampleDossier(size)
			v.Next.owner = &v // a cycle that gob does not follow
			e.Must(proc.SendValue(e.Ctx, e.World, e.peer, tag, &v))
		}
	}, func(e end) {
		for tag, size := range sizes(e.Config) {
			got, status, err := proc.RecvValue[dossier](e.Ctx, e.World, proc.AnySource, proc.AnyTag)
			e.Must(err)
			equal(e.Rank, reflect.DeepEqual(got, sampleDossier(size)), true)
			equal(e.Rank, [3]int{status.Source, status.Tag, status.Count}, [3]int{e.peer, tag, 1})
		}
	})
}

func echoValue[T any](e end, v T) T {
	e.Must(proc.SendValue(e.Ctx, e.World, 0, 0, v))
	got, _, err := proc.RecvValue[T](e.Ctx, e.World, 0, 0)
	e.Must(err)
	return got
}

// onOneRank runs fn once, for what depends on no path and no threshold.
func onOneRank(t *testing.T, fn func(end)) {
	testjob.Config{Path: testjob.Shm}.Run(t, 1, func(r *testjob.Rank) { fn(with(r, 0)) })
}

// A ringlet holds itself, and says how to encode that.
type ringlet struct{ Self *ringlet }

func (*ringlet) GobEncode() ([]byte, error) { return []byte{1}, nil }
func (r *ringlet) GobDecode([]byte) error   { r.Self = r; return nil }

func TestValuesAtTheEdgesArrive(t *testing.T) {
	onOneRank(t, func(e end) {
		equal(e.Rank, echoValue(e, 0), 0)
		equal(e.Rank, echoValue(e, ""), "")
		equal(e.Rank, echoValue(e, struct{}{}), struct{}{})
		equal(e.Rank, len(echoValue(e, []string(nil))), 0)
		equal(e.Rank, len(echoValue(e, map[int]int(nil))), 0)
		equal(e.Rank, *echoValue(e, new(7)), 7)
		equal(e.Rank, echoValue[any](e, "boxed"), "boxed")
		equal(e.Rank, echoValue[any](e, nil), nil)

		when := time.Unix(1e9, 0)
		equal(e.Rank, echoValue(e, when).Unix(), 1e9)
		equal(e.Rank, echoValue(e, &when).Unix(), 1e9)
		equal(e.Rank, echoValue(e, big.NewInt(7)).Int64(), 7)

		ring := new(ringlet)
		ring.Self = ring
		ring = echoValue(e, ring)
		equal(e.Rank, ring.Self, ring)

		e.Must(proc.SendValue(e.Ctx, e.World, proc.Null, 0, "lost"))
		got, status, err := proc.RecvValue[string](e.Ctx, e.World, proc.Null, 0)
		e.Must(err)
		equal(e.Rank, got, "")
		equal(e.Rank, status, proc.Status{Source: proc.Null, Tag: proc.AnyTag})
	})
}

// A touchy value panics when it is encoded or decoded.
type touchy struct{}

func (touchy) GobEncode() ([]byte, error) { panic("do not encode") }
func (*touchy) GobDecode([]byte) error    { panic("do not decode") }

func TestUnencodableValueIsAnErrorAndSendsNothing(t *testing.T) {
	type unregistered struct{ N int }
	type nest []nest
	type table map[int]table
	loop, nested, tabled, boxed := new(dossier), make(nest, 1), table{}, new(any)
	loop.Next, nested[0], tabled[0], *boxed = loop, nested, tabled, boxed
	onOneRank(t, func(e end) {
		ctx, w := e.Ctx, e.World
		for name, err := range map[string]error{
			"nil pointer":            proc.SendValue(ctx, w, 0, 0, (*dossier)(nil)),
			"pointer to nil pointer": proc.SendValue(ctx, w, 0, 0, new(*int)),
			"boxed nil pointer":      proc.SendValue[any](ctx, w, 0, 0, (*int)(nil)),
			"nil element":            proc.SendValue(ctx, w, 0, 0, []*int{nil}),
			"channel":                proc.SendValue(ctx, w, 0, 0, make(chan int)),
			"function":               proc.SendValue(ctx, w, 0, 0, func() {}),
			"no exported field":      proc.SendValue(ctx, w, 0, 0, struct{ n int }{1}),
			"unregistered type":      proc.SendValue[any](ctx, w, 0, 0, unregistered{}),
			"panicking method":       proc.SendValue(ctx, w, 0, 0, touchy{}),
			"cycle of pointers":      proc.SendValue(ctx, w, 0, 0, loop),
			"cycle of slices":        proc.SendValue(ctx, w, 0, 0, nested),
			"cycle of maps":          proc.SendValue(ctx, w, 0, 0, tabled),
			"cycle of interfaces":    proc.SendValue(ctx, w, 0, 0, boxed),
		} {
			if !errors.Is(err, proc.ErrType) || mentions(err, "SendValue", "rank 0") != nil {
				e.Fatalf("%s: got %v, want ErrType", name, err)
			}
		}
		e.nothingWaits()
	})
}

func recvValueErr[T any](e end) error {
	_, status, err := proc.RecvValue[T](e.Ctx, e.World, e.peer, 0)
	equal(e.Rank, status.Count, 0)
	return err
}

func TestValueCallsCheckTheirArguments(t *testing.T) {
	onOneRank(t, func(e end) {
		e.Fails(proc.SendValue(e.Ctx, e.World, 1, 0, "x"), proc.ErrRank)
		e.Fails(proc.SendValue(e.Ctx, e.World, 0, -1, "x"), proc.ErrTag)
		e.Fails(proc.SendValue(e.Ctx, nil, 0, 0, "x"), proc.ErrClosed)
		e.Fails(recvValueErr[string](with(e.Rank, 1)), proc.ErrRank)
		_, _, err := proc.RecvValue[string](e.Ctx, nil, 0, 0)
		e.Fails(err, proc.ErrClosed)
	})
}

func TestUndecodableMessageIsAnErrorAndIsConsumed(t *testing.T) {
	onOneRank(t, func(e end) {
		var encoded bytes.Buffer
		e.Must(gob.NewEncoder(&encoded).Encode("text"))
		good := encoded.Bytes()
		for _, bad := range [][]byte{nil, good[:len(good)-1], bytes.Repeat(good, 2)} {
			e.send(0, bad)
			err := recvValueErr[string](e)
			e.Fails(err, proc.ErrType)
			e.Must(mentions(err, "RecvValue from rank 0"))
		}
		e.Must(proc.Send(e.Ctx, e.World, 0, 0, []float64{1}))
		e.Fails(recvValueErr[float64](e), proc.ErrType)
		e.Must(proc.SendValue(e.Ctx, e.World, 0, 0, 1.5))
		e.Fails(errOf(proc.Recv(e.Ctx, e.World, 0, 0, make([]int8, 99))), proc.ErrType)
		e.Must(proc.SendValue(e.Ctx, e.World, 0, 0, "text"))
		e.Fails(recvValueErr[int](e), proc.ErrType)
		e.Must(proc.SendValue(e.Ctx, e.World, 0, 0, ringlet{}))
		e.Fails(recvValueErr[touchy](e), proc.ErrType)
		e.nothingWaits()
	})
}

func TestDamagedValueDecodesOrIsAnError(t *testing.T) {
	ctx, jobs := testjob.Config{Path: testjob.Shm}.Start(t, 1)
	w := jobs[0].World()
	must(t, proc.SendValue(ctx, w, 0, 0, sampleDossier(8)))
	good, _, err := proc.RecvAlloc[byte](ctx, w, 0, 0)
	must(t, err)
	rapid.Check(t, func(t *rapid.T) {
		damaged := bytes.Clone(good)
		damaged[rapid.IntRange(0, len(good)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
		sendErr := proc.Send(ctx, w, 0, 0, damaged)
		got, _, err := proc.RecvValue[*dossier](ctx, w, 0, 0)
		if sendErr != nil || (got == nil) != errors.Is(err, proc.ErrType) {
			t.Fatalf("got %v with the errors %v and %v", got, sendErr, err)
		}
	})
}

func TestOversizeValueIsRefusedAtBothEndsWithoutACopy(t *testing.T) {
	testjob.Config{Path: testjob.Shm}.Spawn(t, 2, func(r *testjob.Rank) {
		e := with(r, 1-r.ID)
		large := make([]byte, proc.MaxValueBytes+1) // never touched, so it takes no memory
		shared, text := map[int]string{}, strings.Repeat("x", 1<<20)
		for i := range proc.MaxValueBytes/len(text) + 1 {
			shared[i] = text
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		if r.ID == 0 {
			e.Fails(proc.SendValue(e.Ctx, e.World, e.peer, 0, dossier{Extra: large}), proc.ErrCount)
			e.Fails(proc.SendValue(e.Ctx, e.World, e.peer, 0, shared), proc.ErrCount)
			e.send(0, large)
			e.mark()
		} else {
			err := recvValueErr[[]byte](e)
			e.Fails(err, proc.ErrCount)
			e.Must(mentions(err, "RecvValue", "limit"))
			e.awaitMark()
		}
		runtime.ReadMemStats(&after)
		if got := after.TotalAlloc - before.TotalAlloc; got > proc.MaxValueBytes/16 {
			r.Fatalf("refusing allocates %d bytes", got)
		}
	}).Wait()
}

func TestValueWhoseEncodingAloneIsOversizeIsRefused(t *testing.T) {
	if !testjob.Long() {
		t.Skip("it encodes 256 MiB")
	}
	onOneRank(t, func(e end) {
		e.Fails(proc.SendValue(e.Ctx, e.World, proc.Null, 0, make([]byte, proc.MaxValueBytes)), proc.ErrCount)
		e.Must(proc.SendValue(e.Ctx, e.World, proc.Null, 0, make([]byte, proc.MaxValueBytes-64)))
	})
}
