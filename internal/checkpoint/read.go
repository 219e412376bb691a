package checkpoint

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// A Reader reads a checkpoint's shards in order.
type Reader struct {
	Index
	file *os.File
	in   *bufio.Reader
	next int
}

// Open reads the index of the checkpoint in a folder. If there is none, its error matches fs.ErrNotExist.
func Open(dir string) (*Reader, error) {
	if dir == "" {
		return nil, errNoFolder
	}
	f, err := os.Open(filepath.Join(dir, Name))
	if err != nil {
		return nil, err
	}
	r := &Reader{file: f, in: bufio.NewReader(f)}
	if err := r.readIndex(); err != nil {
		f.Close()
		return nil, err
	}
	return r, nil
}

func (r *Reader) damaged(format string, args ...any) error {
	return fmt.Errorf("%w %s: %s", ErrDamaged, r.file.Name(), fmt.Sprintf(format, args...))
}

func (r *Reader) readIndex() error {
	info, err := r.file.Stat()
	if err != nil {
		return err
	}
	var h header
	size := int64(binary.Size(h) + checksumBytes)
	if info.Size() < size {
		return r.damaged("it has only %d bytes", info.Size())
	}
	if err := binary.Read(r.in, order, &h); err != nil {
		return err
	}
	size += int64(h.Shards) * int64(binary.Size(Entry{}))
	switch {
	case string(h.Magic[:]) != magic:
		return r.damaged("it does not start as a checkpoint does")
	case h.Version != version:
		return r.damaged("it states version %d of the format, and this weft reads version %d", h.Version, version)
	case h.Shards > MaxShards || info.Size() < size:
		return r.damaged("it states %d shards, and has %d bytes", h.Shards, info.Size())
	}
	r.Index = Index{h.Step, make([]Entry, h.Shards)}
	if err := binary.Read(r.in, order, r.Shards); err != nil {
		return err
	}
	if err := r.verify(r.encode(), "its index"); err != nil {
		return err
	}
	for i, e := range r.Shards {
		if !e.Valid() || i > 0 && e.Number <= r.Shards[i-1].Number {
			return r.damaged("shard %d is out of order or beyond the limits", e.Number)
		}
		size += int64(e.Length) + checksumBytes
	}
	if info.Size() != size {
		return r.damaged("it has %d bytes, and should have %d", info.Size(), size)
	}
	return nil
}

// verify reads the checksum of what has just been read.
func (r *Reader) verify(b []byte, what string) error {
	var stated uint32
	if err := binary.Read(r.in, order, &stated); err != nil {
		return err
	}
	if stated != checksum(b) {
		return r.damaged("the checksum of %s is wrong", what)
	}
	return nil
}

// Next returns the bytes of the next shard.
func (r *Reader) Next() ([]byte, error) {
	e := r.Shards[r.next]
	r.next++
	shard := make([]byte, e.Length)
	if _, err := io.ReadFull(r.in, shard); err != nil {
		return nil, fmt.Errorf("reading shard %d of %s: %w", e.Number, r.file.Name(), err)
	}
	return shard, r.verify(shard, fmt.Sprint("shard ", e.Number))
}

// Close closes the file.
func (r *Reader) Close() { r.file.Close() }
