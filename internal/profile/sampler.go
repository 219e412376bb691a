package profile

import (
	"bytes"
	"encoding/binary"
	"runtime/pprof"
	"sync"
	"time"
)

// Go writes a CPU profile only when that stops, which a rank that is killed never asks for. So
// one is stopped, and the next begun, whenever the record's time has grown by a fraction.
const (
	shortestProfile = 500 * time.Millisecond
	profileFraction = 8

	// aliveInterval is how often the record shows that its rank lives, although no call ends.
	aliveInterval = 100 * time.Millisecond
)

// sampler is the part of a Recorder that keeps the CPU profiles. It needs none of the rank's lock.
type sampler struct {
	stop    chan struct{}
	running sync.WaitGroup

	mu       sync.Mutex
	sampling bool // or else the process has another CPU profile running, or the record is closed
	samples  bytes.Buffer
}

func (r *Recorder) startSampling() {
	r.stop = make(chan struct{})
	r.mu.Lock()
	r.sampling = pprof.StartCPUProfile(&r.samples) == nil
	r.mu.Unlock()
	r.running.Go(func() {
		ticker := time.NewTicker(aliveInterval)
		defer ticker.Stop()
		for began, due := time.Now(), shortestProfile; ; {
			select {
			case <-r.stop:
				return
			case <-ticker.C:
			}
			r.lock.Lock()
			r.noteAlive()
			r.lock.Unlock()
			if age := time.Since(began); age >= due {
				r.SaveSamples()
				due = age + max(age/profileFraction, shortestProfile)
			}
		}
	})
}

// SaveSamples brings the CPU profiles up to date, for a rank that may soon be killed. It needs no
// lock, and does nothing to a nil Recorder.
func (r *Recorder) SaveSamples() {
	if r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.sampling = r.endProfile() && pprof.StartCPUProfile(&r.samples) == nil
	}
}

// endProfile reports whether there was one, and it could be written.
func (r *Recorder) endProfile() bool {
	if !r.sampling {
		return false
	}
	pprof.StopCPUProfile()
	defer r.samples.Reset()
	_, err := r.file.Write(append(binary.NativeEndian.AppendUint32(nil, uint32(r.samples.Len())), r.samples.Bytes()...))
	return err == nil
}

func (r *Recorder) stopSampling() {
	if r.stop != nil {
		close(r.stop)
		r.running.Wait()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.endProfile()
	r.sampling = false
}
