package profile

import (
	"hash/fnv"
	"os"
	"sync"
	"time"

	"github.com/edsrzf/mmap-go"

	"github.com/weft/weft/internal/base/callsite"
	"github.com/weft/weft/internal/base/clock"
)

// The ranks' rings share so many events, within these bounds for each.
const (
	jobEvents                = 1 << 19
	minCapacity, maxCapacity = 1 << 6, 1 << 17
)

// Config says whose record to keep, and where.
type Config struct {
	Dir        string
	Rank, Size int
	Job        []byte
	Clock      string // the same only for ranks that read one fine wall clock
	Lock       sync.Locker
}

// A Recorder writes one rank's record. The lock of its Config guards it, and its spans and
// references, unless a method says otherwise.
type Recorder struct {
	layout
	lock    sync.Locker
	file    *os.File
	mem     mmap.MMap
	origin  clock.Time
	stopped bool

	cache  callsite.Cache[uint16]
	places map[callsite.Site]uint16
	idle   []*Span
	tracks uint32

	sampler
	closing sync.Once
}

// Create makes a rank's record, in place of any earlier one. It needs no lock.
func Create(cfg Config) (_ *Recorder, err error) {
	if err := os.MkdirAll(cfg.Dir, 0o777); err != nil {
		return nil, err
	}
	// Another process may have an earlier file mapped, and would crash if that shrank.
	path := Path(cfg.Dir, cfg.Rank)
	_ = os.Remove(path) // what matters is whether it can then be made
	r := &Recorder{lock: cfg.Lock, places: map[callsite.Site]uint16{}, stopped: true}
	if r.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666); err != nil {
		return nil, err
	}
	size, capacity := uint32(cfg.Size), uint32(maxCapacity)
	for capacity > minCapacity && capacity > jobEvents/size {
		capacity /= 2
	}
	// Writing finds a full disk now, where a store to the mapping would be a fault.
	if _, err = r.file.Write(make([]byte, mappedBytes(size, capacity))); err == nil {
		r.mem, err = mmap.Map(r.file, mmap.RDWR, 0)
	}
	if err != nil {
		r.file.Close()
		_ = os.Remove(path) // the first error is the one to tell
		return nil, err
	}
	r.layout, r.cache.Make = layOut(r.mem, size, capacity), r.placeOf
	*r.header = Header{Version: version, Rank: uint32(cfg.Rank), Size: size, Capacity: capacity, Job: hash(cfg.Job), Clock: hash([]byte(cfg.Clock))}
	host, _ := os.Hostname() // it is only a label
	setText(r.header.Host[:], host)
	copy(r.header.Magic[:], magic)
	return r, nil
}

func hash(b []byte) uint64 {
	h := fnv.New64a()
	h.Write(b)
	return h.Sum64()
}

// Start begins the record's time, as the job has formed. It takes the lock itself.
func (r *Recorder) Start() {
	r.lock.Lock()
	r.origin, r.header.Wall, r.stopped = clock.Now()-1, time.Now().UnixNano(), false
	r.lock.Unlock()
	r.startSampling()
}

// Close ends the record. Calls that are under way stay so in it. Close takes the lock itself,
// may be repeated, and does nothing to a nil Recorder.
func (r *Recorder) Close() {
	if r == nil {
		return
	}
	r.closing.Do(func() {
		r.lock.Lock()
		r.noteAlive()
		r.stopped, r.header.Stopped = true, 1
		r.lock.Unlock()
		r.stopSampling()
		_ = r.mem.Unmap() // it fails only for what is not mapped
		r.file.Close()
	})
}

func (r *Recorder) now() int64 { return int64(clock.Now() - r.origin) }

func (r *Recorder) noteAlive() {
	if !r.stopped {
		r.header.Alive = r.now()
	}
}

func (r *Recorder) placeOf(s callsite.Site) uint16 {
	place, known := r.places[s]
	if known {
		return place
	}
	if place = uint16(min(r.header.Sites, maxSites-1)); place == maxSites-1 {
		s = callsite.Site{Call: "other calls"}
	}
	site := &r.sites[place]
	setText(site.Call[:], s.Call)
	setText(site.Function[:], s.Function)
	setText(site.File[:], s.File)
	site.Line, r.places[s], r.header.Sites = int64(s.Line), place, uint32(place)+1
	return place
}

// A Span is a call that is under way. A nil one records nothing.
type Span struct {
	Ref
	begin int64
	track uint32
}

// Begin records the start of a call by the program. On a nil Recorder it returns nil.
func (r *Recorder) Begin(kind Kind, role Role) *Span {
	if r == nil {
		return nil
	}
	return r.begin(kind, role)
}

func (r *Recorder) begin(kind Kind, role Role) (s *Span) {
	if r.stopped {
		return nil
	}
	if last := len(r.idle) - 1; last >= 0 {
		s, r.idle = r.idle[last], r.idle[:last]
	} else {
		s = &Span{track: r.tracks}
		r.tracks++
	}
	s.begin, s.recorder, s.site = r.now(), r, r.cache.Here()
	s.index = s.add(kind, role)
	if r.header.InsideSince == 0 {
		r.header.InsideSince = s.begin
	}
	if role == Whole {
		r.sites[s.site].Calls++
	}
	return s
}

func (s *Span) add(kind Kind, role Role) (index uint64) {
	r := s.recorder
	index = r.header.Events
	r.ring[index&uint64(len(r.ring)-1)] = Event{Begin: s.begin, Peer: NoPeer, Tag: -1, Track: uint16(s.track), Site: s.site, Kind: kind, Role: role}
	r.header.Events++
	return index
}

// Backdate moves the start of a call that has just been begun, with the lock held since the given time.
func (s *Span) Backdate(to clock.Time) {
	if s == nil {
		return
	}
	r := s.recorder
	began := int64(to - r.origin)
	if r.header.InsideSince == s.begin {
		r.header.InsideSince = began
	}
	s.begin, s.event().Begin = began, began
}

// End records the return of the call.
func (s *Span) End() {
	if s != nil {
		s.end()
	}
}

func (s *Span) end() {
	r := s.recorder
	if r.stopped {
		return
	}
	now := r.now()
	if e := s.event(); e != nil {
		e.End = now
	}
	r.sites[s.site].Time += now - s.begin
	r.idle, r.header.Alive = append(r.idle, s), now
	if len(r.idle) == int(r.tracks) {
		r.header.Inside, r.header.InsideSince = r.header.Inside+now-r.header.InsideSince, 0
	}
}

// Accessed records the call as a one-sided operation on a rank of the world.
func (s *Span) Accessed(peer int, t Traffic) {
	if s != nil {
		s.Address(0, peer, -1)
		s.Count(max(t.Sent, t.Fetched))
		s.Moved(peer, t)
	}
}

// Operation returns the reference to the call's own.
func (s *Span) Operation() Ref {
	if s == nil {
		return Ref{}
	}
	return s.Ref
}

// SecondHalf returns a reference for the receive of a call that also sends.
func (s *Span) SecondHalf() Ref {
	if s == nil || s.recorder.stopped {
		return Ref{}
	}
	return Ref{s.recorder, s.add(Receive, SecondHalf), s.site}
}

// A Ref stands for the operation that a call has begun, which may outlast it. The zero Ref
// records nothing.
type Ref struct {
	recorder *Recorder
	index    uint64
	site     uint16
}

func (f Ref) live() bool { return f.recorder != nil && !f.recorder.stopped }

// event returns nil if the ring has lost it.
func (f Ref) event() *Event {
	r := f.recorder
	if !f.live() || r.header.Events-f.index > uint64(len(r.ring)) {
		return nil
	}
	return &r.ring[f.index&uint64(len(r.ring)-1)]
}

// Address records whom the operation concerns.
func (f Ref) Address(comm uint64, peer, tag int) {
	if e := f.event(); e != nil {
		e.Comm, e.Peer, e.Tag = comm, int32(peer), int32(tag)
	}
}

// Number records which message or collective it is.
func (f Ref) Number(n uint64) {
	if e := f.event(); e != nil {
		e.Number = n
	}
}

// Count adds to its bytes.
func (f Ref) Count(bytes int64) {
	if e := f.event(); e != nil {
		e.Bytes += bytes
	}
	if f.live() {
		f.recorder.sites[f.site].Bytes += bytes
	}
}

// Moved adds to the traffic with a rank of the world.
func (f Ref) Moved(peer int, t Traffic) {
	if f.live() {
		total := &f.recorder.traffic[peer]
		total.Sent, total.Fetched = total.Sent+t.Sent, total.Fetched+t.Fetched
	}
}

// Done records that it is over.
func (f Ref) Done(err error) {
	e := f.event()
	if e == nil {
		return
	}
	if e.End != 0 {
		e.Done = f.recorder.now()
	}
	e.Outcome = Succeeded
	if err != nil {
		e.Outcome = Failed
	}
}
