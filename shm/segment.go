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

	"github.com/edsrzf/mmap-go"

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
	layoutVersion = 5 // covers the header, and the rings and words kept in segments
	headerBytes   = 128
	sizeAt        = 8
	tokenAt       = 16

	filePrefix = "weft-"
	fileSuffix = ".seg"
)

// Token is a segment's random identity. Finding it in a mapping proves that
// the memory is shared, which equal host names or paths do not.
type Token [16]byte

// Segment is memory that several processes of one user can map.
type Segment struct {
	mem     mmap.MMap
	file    *os.File // nil where the mapping does not need it
	path    string
	token   Token
	created bool // this process made the file and has not removed it yet
	claimed bool // it counts among the process's mappings
}

// Create makes a zeroed segment of size bytes in the folder dir, or in
// [DefaultDir] if dir is empty. Only this user can open it.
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
	if err = reserve(file, int64(headerBytes+size)); err == nil {
		err = s.mapFile(headerBytes + size)
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("shm: %d bytes are needed in %s%s: %w", headerBytes+size, dir, describeFree(dir), err)
	}
	_, _ = rand.Read(s.token[:]) // documented never to fail
	copy(s.mem, segmentMagic)
	s.mem[len(segmentMagic)] = layoutVersion
	binary.LittleEndian.PutUint64(s.mem[sizeAt:], uint64(size))
	copy(s.mem[tokenAt:], s.token[:])
	return s, nil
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
	path := filepath.Join(orDefault(dir), name)
	file, err := openFile(path)
	if err != nil {
		pages.ReturnMapping()
		return nil, fmt.Errorf("shm: %w", err)
	}
	s := &Segment{file: file, path: path, token: token, claimed: true}
	if err := s.attach(); err != nil {
		s.Close()
		return nil, fmt.Errorf("shm: %s: %w", path, err)
	}
	return s, nil
}

func (s *Segment) attach() error {
	info, err := s.file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() || info.Size() < headerBytes || info.Size() > math.MaxInt {
		return errors.New("not a segment")
	}
	if err := s.mapFile(int(info.Size())); err != nil {
		return err
	}
	switch version := s.mem[len(segmentMagic)]; {
	case string(s.mem[:len(segmentMagic)]) != segmentMagic:
		return errors.New("not a segment")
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
	if s.mem, err = mmap.MapRegion(s.file, size, mmap.RDWR, 0, 0); err != nil {
		return err
	}
	if mappingHoldsFile {
		s.file.Close()
		s.file = nil
	}
	return nil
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
// however its process does.
func (s *Segment) Unlink() error {
	if !s.created {
		return nil
	}
	s.created = false
	if err := removeFile(s.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("shm: %w", err)
	}
	return nil
}

// Close unlinks and unmaps the segment. It may be called again.
func (s *Segment) Close() error {
	err := s.Unlink()
	if s.mem != nil {
		err = errors.Join(err, s.mem.Unmap()) // first, since on Windows it uses the file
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
