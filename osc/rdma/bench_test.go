package rdma_test

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/weft/weft/internal/bootstrap"
	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/osc/rdma"
	"github.com/weft/weft/proc"
)

// A benchmark is rank 0, the origin. Rank 1 is a copy of the test binary that
// owns the regions, and obeys messages with the tags below.
const (
	asOwner   = "WEFT_TEST_AS_OWNER"
	ownerRank = 1
	longBytes = 1 << 20
	// inFlight is how many long transfers are issued before one wait for them all.
	inFlight = 16
)

const (
	tagEcho    = iota // send the word back
	tagAlloc          // allocate so many bytes, and send the key
	tagRelease        // release the last region
	tagSink           // receive inFlight long messages, and answer
	tagStop
	tagData
)

func TestMain(m *testing.M) {
	if os.Getenv(asOwner) != "" {
		proc.Main(obey)
		return
	}
	m.Run()
}

func obey(ctx context.Context, world *proc.Comm) error {
	d, err := rdma.Open(ctx, world)
	var region *rdma.Region
	var mem []byte
	for word := []uint64{0}; err == nil; {
		var order proc.Status
		if order, err = proc.Recv(ctx, world, 0, proc.AnyTag, word); err != nil {
			break
		}
		switch order.Tag {
		case tagEcho:
			err = proc.Send(ctx, world, 0, tagData, word)
		case tagAlloc:
			if region, mem, err = rdma.Alloc[byte](d, int(word[0]), all); err == nil {
				err = proc.Send(ctx, world, 0, tagData, []rdma.Key{region.Key()})
			}
		case tagRelease:
			err = region.Release()
		case tagSink:
			var requests [inFlight]*proc.Request
			for i := range requests {
				requests[i] = proc.Irecv(world, 0, tagData, mem)
			}
			err = errors.Join(proc.WaitAll(ctx, requests[:]...), proc.Send(ctx, world, 0, tagData, word))
		case tagStop:
			return d.Close(ctx)
		}
	}
	return err
}

// An origin is the benchmark's end of a job of two processes.
type origin struct {
	b     *testing.B
	ctx   context.Context
	world *proc.Comm
	d     *rdma.Domain
	word  []uint64
}

func newOrigin(b *testing.B, transport string) *origin {
	o := &origin{b: b, ctx: context.Background(), word: []uint64{0}}
	binary, err := os.Executable()
	o.must(err)
	secret := rand.Text()
	root, err := bootstrap.Serve(bootstrap.ServerConfig{Address: "127.0.0.1:0", Size: 2, Secret: []byte(secret)})
	o.must(err)
	b.Cleanup(func() { _ = root.Close() })
	for name, value := range map[string]string{
		settings.EnvSize: "2", settings.EnvRoot: root.Addr(), settings.EnvServed: "1",
		settings.EnvSecret: secret, settings.EnvTransport: transport,
	} {
		b.Setenv(name, value)
	}
	owner := exec.Command(binary)
	owner.Env, owner.Stderr = append(os.Environ(), asOwner+"=1", settings.EnvRank+"=1"), os.Stderr
	o.must(owner.Start())
	b.Cleanup(func() { _ = owner.Process.Kill() }) // it has exited unless the benchmark failed

	job, err := proc.Init(o.ctx, proc.WithRank(0))
	o.must(err)
	o.world = job.World()
	o.d, err = rdma.Open(o.ctx, o.world)
	o.must(err)
	b.Cleanup(func() {
		o.order(tagStop)
		o.must(errors.Join(o.d.Close(o.ctx), job.Close(o.ctx), owner.Wait()))
	})
	return o
}

func (o *origin) must(err error) {
	if err != nil {
		o.b.Fatal(err)
	}
}

func (o *origin) order(tag int) { o.must(proc.Send(o.ctx, o.world, ownerRank, tag, o.word)) }

func (o *origin) answer() {
	_, err := proc.Recv(o.ctx, o.world, ownerRank, tagData, o.word)
	o.must(err)
}

// alloc has the owner make a region.
func (o *origin) alloc(size int) rdma.Key {
	o.word[0] = uint64(size)
	o.order(tagAlloc)
	key := make([]rdma.Key, 1)
	_, err := proc.Recv(o.ctx, o.world, ownerRank, tagData, key)
	o.must(err)
	return key[0]
}

func (o *origin) put(key rdma.Key, src []byte) {
	_, err := rdma.Put(o.d, key, 0, src).Wait(o.ctx)
	o.must(err)
}

// timePuts times one Put after another, on a region that has been used before.
func (o *origin) timePuts(size int) {
	key, src := o.alloc(size), payload(0, size)
	o.put(key, src)
	o.put(key, src)
	for o.b.Loop() {
		o.put(key, src)
	}
}

func BenchmarkShortPut(b *testing.B) {
	b.Run("shm", func(b *testing.B) { newOrigin(b, "shm").timePuts(8) })
	b.Run("tcp", func(b *testing.B) { newOrigin(b, "tcp").timePuts(8) })
	b.Run("tcp-message-round-trip", func(b *testing.B) {
		o := newOrigin(b, "tcp")
		for b.Loop() {
			o.order(tagEcho)
			o.answer()
		}
	})
}

func BenchmarkLongPut(b *testing.B) {
	b.Run("shm", func(b *testing.B) {
		b.SetBytes(longBytes)
		newOrigin(b, "shm").timePuts(longBytes)
	})
	b.Run("copy", func(b *testing.B) {
		// The destination is a region too, so its pages and alignment are the same.
		o := newOrigin(b, "shm")
		_, dst, err := rdma.Alloc[byte](o.d, longBytes, all)
		o.must(err)
		src := payload(0, longBytes)
		copy(dst, src)
		b.SetBytes(longBytes)
		for b.Loop() {
			copy(dst, src)
		}
	})
	for _, name := range []string{"tcp", "tcp-messages"} {
		b.Run(name, func(b *testing.B) {
			o := newOrigin(b, "tcp")
			key, src := o.alloc(longBytes), payload(0, longBytes)
			o.put(key, src)
			var requests [inFlight]*proc.Request
			b.SetBytes(inFlight * longBytes)
			for b.Loop() {
				if name == "tcp" {
					for i := range requests {
						requests[i] = rdma.Put(o.d, key, 0, src)
					}
				} else {
					o.order(tagSink)
					for i := range requests {
						requests[i] = proc.Isend(o.world, ownerRank, tagData, src)
					}
					o.answer()
				}
				o.must(proc.WaitAll(o.ctx, requests[:]...))
			}
		})
	}
}

// BenchmarkOwnersCache times Register and Release. To miss, it takes turns with
// more slices than the cache holds, so each miss also evicts.
func BenchmarkOwnersCache(b *testing.B) {
	const size, entries = 64 << 10, 8
	for _, c := range []struct {
		name   string
		slices int
		access rdma.Access
	}{
		{"hit", entries / 2, all},
		{"miss", 2 * entries, all},
		{"resident-hit", entries / 2, all | rdma.Resident},
		{"resident-miss", 2 * entries, all | rdma.Resident},
	} {
		b.Run(c.name, func(b *testing.B) {
			o := &origin{b: b, ctx: context.Background()}
			job, err := proc.Init(o.ctx)
			o.must(err)
			d, err := rdma.Open(o.ctx, job.World(), rdma.WithCacheLimits(entries, entries*size))
			o.must(err)
			mem := payload(0, c.slices*size)
			for i := 0; b.Loop(); i++ {
				region, err := rdma.Register(d, mem[i%c.slices*size:][:size], c.access)
				o.must(err)
				o.must(region.Release())
			}
			o.must(errors.Join(d.Close(o.ctx), job.Close(o.ctx)))
		})
	}
}

// BenchmarkOriginsCache times an 8-byte Put on a neighbour's region of one page.
func BenchmarkOriginsCache(b *testing.B) {
	b.Run("mapped", func(b *testing.B) {
		// Two regions take turns, since the one last used is found without the cache.
		o := newOrigin(b, "shm")
		keys, src := [2]rdma.Key{o.alloc(4096), o.alloc(4096)}, payload(0, 8)
		o.put(keys[0], src)
		o.put(keys[1], src)
		for i := 0; b.Loop(); i++ {
			o.put(keys[i%2], src)
		}
	})
	b.Run("first-use", func(b *testing.B) {
		o, src := newOrigin(b, "shm"), payload(0, 8)
		// Only the Put is timed, and by hand, since StopTimer stops the world.
		var spent time.Duration
		for b.Loop() {
			key := o.alloc(4096)
			began := time.Now()
			o.put(key, src)
			spent += time.Since(began)
			o.order(tagRelease)
		}
		b.ReportMetric(float64(spent.Nanoseconds())/float64(b.N), "ns/op")
	})
}
