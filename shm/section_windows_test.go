package shm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"math"
	"os"
	"testing"

	"github.com/weft/weft/internal/test/testenv"
)

func newTempDir(t *testing.T) string {
	dir := testenv.TempDir(t)
	t.Setenv("TMP", dir)
	return dir
}

func fileBytes(t *testing.T, s *Segment) int64 {
	t.Helper()
	info, err := s.file.Stat()
	check(t, err)
	return info.Size()
}

func TestOnlyANamedFolderHoldsASegmentsBytes(t *testing.T) {
	const size = 1 << 20
	named := testenv.TempDir(t)
	newTempDir(t)
	for dir, held := range map[string]bool{"": false, DefaultDir(): false, named: true} {
		if n := fileBytes(t, create(t, dir, size)); (n > size) != held {
			t.Errorf("in %q the file has %d bytes", dir, n)
		}
	}
}

func TestADefaultSegmentOutlivesItsNameAndItsCreator(t *testing.T) {
	dir := newTempDir(t)
	made := create(t, "", 5000)
	opened, err := Open(os.TempDir(), made.Name(), made.Token())
	check(t, err)
	defer opened.Close()
	check(t, made.Unlink())
	wantFiles(t, dir)
	if _, err := Open("", made.Name(), made.Token()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("opening an unlinked segment gives %v", err)
	}
	text := bytes.Repeat([]byte("weft "), 1000)
	copy(made.Bytes(), text)
	check(t, made.Close())
	if !bytes.Equal(opened.Bytes(), text) {
		t.Error("the second mapping does not hold what the first wrote")
	}
}

func TestAKilledProcessLeavesNoDefaultSegment(t *testing.T) {
	dir := newTempDir(t)
	p := startChild(t, dir)
	s, err := Open("", p.name, p.token)
	check(t, err)
	defer s.Close()
	p.kill()
	wantFiles(t, dir)
}

func TestAFileThatMisstatesItsSectionIsRefused(t *testing.T) {
	newTempDir(t)
	const size = 64
	for _, c := range []struct {
		at    int64
		value uint64
	}{{0, 0}, {0, headerBytes - 1}, {0, headerBytes + size + 1}, {0, 1 << 30}, {0, math.MaxUint64}, {8, 12345}} {
		s := create(t, "", size)
		_, err := s.file.WriteAt(binary.LittleEndian.AppendUint64(nil, c.value), c.at)
		check(t, err)
		if _, err := Open("", s.Name(), s.Token()); err == nil {
			t.Errorf("with %d at offset %d, Open succeeds", c.value, c.at)
		}
	}
}
