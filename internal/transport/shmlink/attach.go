package shmlink

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/weft/weft/internal/bootstrap/network"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/internal/transport/bell"
	"github.com/weft/weft/internal/transport/ring"
	"github.com/weft/weft/shm"
)

// The sizes at which a ring is fastest.
const (
	pieceBytes = 32 << 10 // of a long transfer
	frameBytes = 64 << 10 // beyond this, a rendezvous repays its cost by having both sides copy at once
)

// Config describes one rank's side of a Mesh.
type Config struct {
	Starved        network.Starved // for a doorbell that accepts connections
	Dir            string
	FreeBytes      uint64 // in that, before any rank made its rings
	Rank           int
	Neighbours     []int // ascending: the other ranks whose memory this one can see
	Oversubscribed bool  // ranks outnumber this machine's processors

	// Zero selects the tuned size.
	RingBytes, FragmentBytes int
}

// Contact tells a rank's neighbours how to reach it.
type Contact struct {
	Segment    string
	Token      shm.Token
	Doorbell   string `json:"Bell"`
	Neighbours []int
	RingBytes  int
}

// New makes a rank's segment and doorbell. The mesh has no links until Attach.
func New(cfg Config) (*Mesh, error) {
	ringBytes := cmp.Or(cfg.RingBytes, ringBytesFor(len(cfg.Neighbours), cfg.Oversubscribed))
	bulkBytes := bulkBytesFor(len(cfg.Neighbours), ringBytes, cfg.FreeBytes)
	if cfg.FragmentBytes != 0 && cfg.FragmentBytes < ringBytes/8 {
		bulkBytes = 0 // every body fits a ring
	}
	segment, err := shm.Create(cfg.Dir, segmentBytes(len(cfg.Neighbours), ringBytes)+bulkBytes)
	if err != nil && bulkBytes > 0 { // another job may have taken the room
		bulkBytes = 0
		segment, err = shm.Create(cfg.Dir, segmentBytes(len(cfg.Neighbours), ringBytes))
	}
	if err != nil {
		return nil, err
	}
	m := &Mesh{cfg: cfg, segment: segment, controlBlock: controlBlockOf(segment), ringBytes: uint32(ringBytes)}
	m.bulk = bulkArea{mem: bulkOf(segment, len(cfg.Neighbours), ringBytes), used: make([]bool, bulkBytes/pageBytes)}
	if m.bell, err = bell.New(filepath.Join(cfg.Dir, segment.Name()), cfg.Starved); err != nil {
		m.Close()
		return nil, err
	}
	m.contact = Contact{segment.Name(), segment.Token(), m.bell.Address(), cfg.Neighbours, ringBytes}
	return m, nil
}

// Contact returns what this rank's neighbours pass to Attach.
func (m *Mesh) Contact() *Contact { return &m.contact }

// Attach links this rank to a neighbour. Ranks are attached in ascending order.
func (m *Mesh) Attach(ctx context.Context, rank int, o *Contact) error {
	l := &link{mesh: m, rank: rank, slot: slices.Index(o.Neighbours, m.cfg.Rank), ownSlot: slices.Index(m.cfg.Neighbours, rank)}
	if l.slot < 0 {
		return errors.New("it cannot see this rank's memory")
	}
	var err error
	if l.segment, err = shm.Open(m.cfg.Dir, o.Segment, o.Token); err != nil {
		return err
	}
	if err = l.findRings(o); err == nil {
		l.doorbell, err = m.bell.Open(ctx, filepath.Join(m.cfg.Dir, o.Segment), o.Doorbell, rank)
	}
	if err != nil {
		l.segment.Close()
		return err
	}
	m.links = append(m.links, l)
	return nil
}

func (l *link) findRings(o *Contact) error {
	m := l.mesh
	if o.RingBytes < minRingBytes || o.RingBytes > len(l.segment.Bytes())/len(o.Neighbours) ||
		len(l.segment.Bytes()) < segmentBytes(len(o.Neighbours), o.RingBytes) {
		return errors.New("its segment is not of the size that it states")
	}
	out, err := ring.NewWriter(ringOf(l.segment, len(o.Neighbours), o.RingBytes, l.slot))
	if err != nil {
		return err
	}
	in, err := ring.NewReader(ringOf(m.segment, len(m.cfg.Neighbours), int(m.ringBytes), l.ownSlot))
	if err != nil {
		return err
	}
	l.in, l.out, l.controlBlock = *in, *out, controlBlockOf(l.segment)
	l.slots = slotsOf(l.segment, len(o.Neighbours), o.RingBytes)
	l.longest, l.theirs = out.MaxRecord()-dataAt, bulkOf(l.segment, len(o.Neighbours), o.RingBytes)
	body := cmp.Or(m.cfg.FragmentBytes, frameBytes)
	if len(m.bulk.mem) == 0 {
		body = min(body, l.longest)
	}
	body = min(body, max(l.longest, frameBytes))
	l.limits = transport.Limits{Frame: body, Data: min(body, pieceBytes), Eager: body, SharedMemory: true}
	l.bit, l.ownBit = announcedBit(l.slot), announcedBit(l.ownSlot)
	return nil
}

// Keep drops the links to all but the given ranks, and reports whether any remain.
func (m *Mesh) Keep(keep func(rank int) bool) bool {
	m.links = slices.DeleteFunc(m.links, func(l *link) bool {
		if keep(l.rank) {
			return false
		}
		l.close()
		return true
	})
	return len(m.links) > 0
}
