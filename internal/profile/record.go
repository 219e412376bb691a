// Package profile keeps the record of one rank's calls, and reads such records.
//
// A record is a file that its rank has mapped, so it is whole however the process ends:
//
//	Header | a Traffic for each rank | maxSites Sites | a ring of Events | CPU profiles
//
// Each CPU profile is in pprof's format, after its length in 4 bytes, and covers the time since the
// one before. Numbers are in the rank's byte order, and times in nanoseconds from its Start.
package profile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/weft/weft/internal/elem"
)

const (
	magic = "weftprof"
	// version has to change with the layout or the meaning of a record.
	version = 1

	maxSites = 1024 // the last stands for all that found no room

	lengthBytes = 4

	// MaxRecordBytes is far more than any record holds.
	MaxRecordBytes = 1 << 30
)

// A Header opens a record.
type Header struct {
	Magic          [8]byte
	Version        uint32
	Rank, Size     uint32
	Capacity       uint32 // of the ring
	Job, Clock     uint64 // hashes, which are the same for the ranks of one job, and for those that read one wall clock
	Wall           int64  // the start on that clock
	Alive          int64  // when the rank was last seen to be in the job
	Inside         int64  // for how long at least one of its goroutines has been in a call, apart from
	InsideSince    int64  // this stretch, if it is not zero
	Events         uint64 // how many there have been; the ring holds the latest
	Sites, Stopped uint32 // how many are in use; 1 if the rank closed its record
	Host           [64]byte
}

// Traffic is the program's bytes that have passed between the rank and another.
type Traffic struct{ Sent, Fetched int64 }

// A Site is a line of the program that calls weft, and the totals of its calls.
type Site struct {
	Calls, Bytes, Time int64
	Line               int64
	Call               [32]byte
	Function           [64]byte
	File               [128]byte
}

// A Kind says what an event's call does.
type Kind uint8

// The kinds.
const (
	Other Kind = iota
	Send
	Receive
	Collective
	Exchange // a collective that no member finishes before all have begun it
	Wait     // for requests
	Probe
)

// A Role says how an event is related to a call.
type Role uint8

// The roles.
const (
	Whole        Role = iota
	Continuation      // a later stretch of a call that has been counted
	SecondHalf        // the receive of a call that also sends; it follows that event, and ends with it
)

// An Outcome is that of a transfer or a collective.
type Outcome uint8

// The outcomes.
const (
	Unknown Outcome = iota
	Succeeded
	Failed
)

// NoPeer is the peer of an event that has no particular one.
const NoPeer = -1

// An Event is one call.
type Event struct {
	Begin, End int64 // the second is zero until it returns
	Done       int64 // when its operation was over, if that was later
	Bytes      int64
	Comm       uint64 // its context
	Number     uint64 // from 1: of a message among those of its pair, or of a collective on its communicator
	Peer, Tag  int32  // the first is a rank of the world; the tag is negative if there is none
	Track      uint16 // no two calls that are under way have the same, unless there are more than that holds
	Site       uint16
	Kind       Kind
	Role       Role
	Outcome    Outcome
	_          uint8
}

// Text returns what a field holds.
func Text(field []byte) string {
	return strings.ToValidUTF8(string(bytes.TrimRight(field, "\x00")), "")
}

// setText keeps the end of a text that is too long.
func setText(field []byte, text string) { copy(field, text[max(len(text)-len(field), 0):]) }

// layout is the parts of a record that are mapped.
type layout struct {
	header  *Header
	traffic []Traffic
	sites   []Site
	ring    []Event
}

func mappedBytes(size, capacity uint32) int64 {
	return int64(unsafe.Sizeof(Header{})) + int64(size)*int64(unsafe.Sizeof(Traffic{})) +
		maxSites*int64(unsafe.Sizeof(Site{})) + int64(capacity)*int64(unsafe.Sizeof(Event{}))
}

func layOut(mem []byte, size, capacity uint32) (l layout) {
	l.header = &take[Header](&mem, 1)[0]
	l.traffic, l.sites, l.ring = take[Traffic](&mem, size), take[Site](&mem, maxSites), take[Event](&mem, capacity)
	return l
}

func take[T Header | Traffic | Site | Event](mem *[]byte, n uint32) []T {
	taken := elem.As[T](*mem)[:n]
	*mem = (*mem)[len(elem.AsBytes(taken)):]
	return taken
}

const namePrefix, nameSuffix = "rank-", ".record"

// Path returns that of a rank's record.
func Path(dir string, rank int) string {
	return filepath.Join(dir, namePrefix+strconv.Itoa(rank)+nameSuffix)
}

// Paths returns those of the records in a folder.
func Paths(dir string) (paths []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		rank, _ := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(entry.Name(), namePrefix), nameSuffix))
		if path := Path(dir, rank); filepath.Base(path) == entry.Name() {
			paths = append(paths, path)
		}
	}
	return paths, err
}

// A Record is what has been read from a file.
type Record struct {
	Header
	Traffic []Traffic
	Sites   []Site
	Events  []Event // the oldest first
	CPU     [][]byte
}

// Dropped returns how many events the ring has lost.
func (r *Record) Dropped() uint64 { return r.Header.Events - uint64(len(r.Events)) }

// Read reads a record. Its errors name the file.
func Read(path string) (*Record, error) {
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > MaxRecordBytes) {
		return nil, fmt.Errorf("%s: a record is a plain file of at most %d MiB", path, MaxRecordBytes>>20)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	r, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

var errDamaged = errors.New("the record is damaged or cut short")

func parse(data []byte) (*Record, error) {
	r := new(Record)
	h := &r.Header
	switch _, err := binary.Decode(data, binary.NativeEndian, h); {
	case err != nil || string(h.Magic[:]) != magic:
		return nil, errors.New("this is not a rank's record")
	case h.Version >= 1<<24:
		return nil, errors.New("the record is from a machine of the other byte order; merge it on one like that")
	case h.Version != version:
		return nil, fmt.Errorf("the record is of version %d, and this weft reads version %d", h.Version, version)
	case h.Rank >= h.Size || h.Capacity == 0 || h.Sites > maxSites || mappedBytes(h.Size, h.Capacity) > int64(len(data)):
		return nil, errDamaged
	}
	l := layOut(data, h.Size, h.Capacity)
	r.Traffic, r.Sites, r.Events = l.traffic, l.sites[:h.Sites], l.ring[:min(h.Events, uint64(h.Capacity))]
	if next := h.Events % uint64(h.Capacity); h.Events >= uint64(h.Capacity) {
		r.Events = slices.Concat(l.ring[next+1:], l.ring[:next]) // the oldest may be half overwritten
	}
	if slices.ContainsFunc(r.Events, func(e Event) bool {
		return uint32(e.Site) >= h.Sites || e.Peer < NoPeer || int64(e.Peer) >= int64(h.Size) || e.Begin <= 0 || e.End != 0 && e.End < e.Begin
	}) {
		return nil, errDamaged
	}
	// The rank may have been killed as it wrote the last.
	for rest := data[mappedBytes(h.Size, h.Capacity):]; len(rest) >= lengthBytes; {
		end := lengthBytes + int64(binary.NativeEndian.Uint32(rest))
		if end > int64(len(rest)) {
			break
		}
		r.CPU, rest = append(r.CPU, rest[lengthBytes:end]), rest[end:]
	}
	return r, nil
}
