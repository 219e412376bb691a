package shm

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/weft/weft/internal/base/pages"
)

// A segment's file opens with a header, so that the user's bytes start on a
// cache line of their own:
//
//	0  "weftshm" and the layout version
//	8  the size of the user's part (8, little-endian)
//	16 the token (16)
const (
	segmentMagic  = "weftshm"
	layoutVersion = 7 // covers the header, and the rings and words kept in segments
	headerBytes   = 128
	sizeAt        = 8
	tokenAt       = 16

	filePrefix = "weft-"
	fileSuffix = ".seg"
)

var errNotSegment = errors.New("not a segment")

// Token is a segment's random identity. Finding it in a mapping proves that
// the memory is shared, which equal host names or paths do not.
type Token [16]byte

// Segment is memory that several processes of one user can map.
type Segment struct {
	mem     []byte
	file    *os.File // nil once neither the mapping nor the file's lock needs it
	section section  // on Windows, what may hold the memory in the file's place
	path    string
	token   Token
	created bool // this process made the file and has not removed it yet
	claimed bool // it counts among the process's mappings
}

// Create makes a zeroed segment of size bytes in the folder dir, or in
// [DefaultDir] if dir is empty. Only this user can open it. Until
// [Segment.Unlink] it may hold a descriptor.
//
// On Linux, Create and [Open] fail once the process has nearly as many mappings as
// vm.max_map_count allows, since Go's heap could not grow without the rest.
func Create(dir string, size int) (*Segment, error) {
	if size < 0 || size > math.MaxInt-headerBytes {
		return nil, fmt.Errorf("shm: a segment cannot hold %d bytes", size)
	}
	if err := pages.ClaimMapping(); err != nil {
		return nil, fmt.Errorf("shm: %w", err)
	}
	dir = orDefault(dir)
	file, err := createFile(dir)
	if err != nil {
		pages.ReturnMapping()
		return nil, fmt.Errorf("shm: no segment of %d bytes can be made in %s: %w", size, dir, err)
	}
	s := &Segment{file: file, path: file.Name(), created: true, claimed: true}
	if err := s.provide(headerBytes + size); err != nil {
		s.Close()
		return nil, fmt.Errorf("shm: %d bytes are needed in %s%s: %w", headerBytes+size, dir, describeFree(dir), err)
	}
	_, _ = rand.Read(s.token[:]) // documented never to fail
	copy(s.mem, segmentMagic)
	s.mem[len(segmentMagic)] = layoutVersion
	binary.LittleEndian.PutUint64(s.mem[sizeAt:], uint64(size))
	copy(s.mem[tokenAt:], s.token[:])
	s.dropFile()
	return s, nil
}

// provide gives a new segment its memory, off the disk if it can.
func (s *Segment) provide(size int) error {
	if s.mem = s.section.create(s.file, size); s.mem != nil {
		return nil
	}
	if err := reserve(s.file, int64(size)); err != nil {
		return err
	}
	return s.mapFile(size)
}

// Open maps the segment that another process made with [Create], given its
// [Segment.Name] and [Segment.Token]. The folder is dir as this process sees it.
func Open(dir, name string, token Token) (*Segment, error) {
	if !isSegmentName(name) {
		return nil, fmt.Errorf("shm: %q is not the name of a segment", name)
	}
	if err := pages.ClaimMapping(); err != nil {
		return nil, fmt.Errorf("shm: %w", err)
	}
	file, err := openFile(filepath.Join(orDefault(dir), name))
	if err != nil {
		pages.ReturnMapping()
		return nil, fmt.Errorf("shm: %w", err)
	}
	s := &Segment{file: file, path: file.Name(), token: token, claimed: true}
	if err := s.attach(); err != nil {
		s.Close()
		return nil, fmt.Errorf("shm: %s: %w", s.path, err)
	}
	s.dropFile()
	return s, nil
}

func (s *Segment) attach() error {
	info, err := s.file.Stat()
	if err != nil {
		return err
	}
	switch size := info.Size(); {
	case !info.Mode().IsRegular() || size > math.MaxInt:
		err = errNotSegment
	case size < headerBytes:
		s.mem, err = s.section.open(s.file)
	default:
		err = s.mapFile(int(size))
	}
	if err != nil {
		return err
	}
	switch version := s.mem[len(segmentMagic)]; {
	case string(s.mem[:len(segmentMagic)]) != segmentMagic:
		return errNotSegment
	case version != layoutVersion:
		return fmt.Errorf("its layout is version %d, and this program reads version %d", version, layoutVersion)
	case subtle.ConstantTimeCompare(s.mem[tokenAt:tokenAt+len(s.token)], s.token[:]) != 1:
		return errors.New("it holds another token, so this is not the same memory")
	case binary.LittleEndian.Uint64(s.mem[sizeAt:]) != uint64(len(s.mem)-headerBytes):
		return errors.New("its size has changed")
	}
	return nil
}

func (s *Segment) mapFile(size int) (err error) {
	s.mem, err = mapShared(s.file, size)
	return err
}

// dropFile closes the file unless the segment still needs it, since descriptors are few.
func (s *Segment) dropFile() {
	if s.file != nil && !s.needsFile() {
		s.file.Close()
		s.file = nil
	}
}

// Bytes returns the segment's memory, aligned to 128 bytes. It must not be
// used after Close. The race detector does not watch it.
func (s *Segment) Bytes() []byte { return s.mem[headerBytes:len(s.mem):len(s.mem)] }

// Name returns the name of the segment's file within its folder.
func (s *Segment) Name() string { return filepath.Base(s.path) }

// Token returns the segment's identity.
func (s *Segment) Token() Token { return s.token }

// Unlink removes the file of a segment that this process created. Existing
// mappings go on working, and the memory is freed when the last one ends,
// however its process does. On Windows, a file outside [DefaultDir] stays until then.
func (s *Segment) Unlink() error {
	if !s.created {
		return nil
	}
	s.created = false
	err := removeFile(s.path)
	s.dropFile()
	s.section.unlink()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("shm: %w", err)
	}
	return nil
}

// Close unlinks and unmaps the segment. It may be called again.
func (s *Segment) Close() error {
	err := s.Unlink()
	if s.mem != nil {
		err = errors.Join(err, unmapShared(s.mem))
		s.mem = nil
	}
	if s.claimed {
		s.claimed = false
		pages.ReturnMapping()
	}
	if s.file != nil {
		err = errors.Join(err, s.file.Close())
		s.file = nil
	}
	return err
}
