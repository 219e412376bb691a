package ring

import (
	"time"

	"github.com/weft/weft/internal/base/clock"
)

// bulkBytes is the length from which a payload may be faster past the caches.
const bulkBytes = 3 << 10

// A Route copies payloads into shared memory. Its zero value is ready for use.
//
// A long payload can reach the reader through the caches or past them, through main
// memory. Between processors that share a cache the first is over twice as fast. Between
// those that do not, as on two chiplets or sockets, the second is. Threads move, and a
// virtual machine is not told where it runs, so a writer keeps trying both.
type Route struct {
	bypass bool
	doubt  int // how many trials in a row have favoured the other way
	turn   int // counts payloads; the last two of a cycle are a trial

	firstBytes int
	firstTime  time.Duration
}

const (
	cycle = 96
	// doubtLimit keeps interrupted copies from changing the route.
	doubtLimit = 3
	// Bypassing must win by this factor, since it also slows the reader.
	bypassMargin = 1.3
)

// next returns the way that the next payload takes, and whether its time is wanted.
func (r *Route) next() (bypass, timed bool) {
	r.turn++
	return r.bypass != (r.turn == cycle), r.turn >= cycle-1
}

// took notes the time of a payload of a trial.
func (r *Route) took(bytes int, d time.Duration) {
	if r.turn < cycle {
		r.firstBytes, r.firstTime = bytes, d
		return
	}
	r.turn = 0
	if bytes > 2*r.firstBytes || r.firstBytes > 2*bytes {
		r.turn = cycle / 2 // their fixed costs weigh too differently
		return
	}
	cached, bypassing := float64(r.firstTime)/float64(r.firstBytes), float64(d)/float64(bytes)
	if r.bypass {
		cached, bypassing = bypassing, cached
	}
	r.doubt++
	if r.bypass == (cached > bypassMargin*bypassing) {
		r.doubt = 0
	} else if r.doubt < doubtLimit {
		r.turn = cycle - 8 // the next trial comes soon
	} else {
		r.bypass, r.doubt = !r.bypass, 0
	}
}

// Fill copies a payload into the room that has been reserved for it.
func (w *Writer) Fill(room, payload []byte) { w.route.Copy(room, payload) }

// Bypasses is that of the writer's route. It shows that the reader shares no cache with it.
func (w *Writer) Bypasses() bool { return w.route.bypass }

// Bypasses reports whether long payloads go past the caches at present.
func (r *Route) Bypasses() bool { return r.bypass }

// Copy copies a payload into room for it.
func (r *Route) Copy(room, payload []byte) {
	if !canBypass || len(payload) < bulkBytes {
		copy(room, payload)
	} else {
		r.copyBulk(room, payload)
	}
}

func (r *Route) copyBulk(room, payload []byte) {
	var began clock.Time
	bypass, timed := r.next()
	if timed {
		began = clock.Now()
	}
	if bypass {
		copyPast(room, payload)
	} else {
		copy(room, payload)
	}
	if timed {
		r.took(len(payload), clock.Now().Sub(began))
	}
}
