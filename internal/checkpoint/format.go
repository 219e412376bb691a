// Package checkpoint writes and reads the file that holds a commit of an elastic job.
//
// Version 1, with all numbers little-endian, and CRC-32C as the checksum:
//
//	"weftckpt" | version (4) | shards (4) | step (8)
//	for each shard, in ascending order: number (4) | length (4)
//	the checksum of all the above (4)
//	for each shard, in that order: its bytes | their checksum (4)
package checkpoint

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
)

// Name is that of the file, in its folder.
const Name = "checkpoint.weft"

// The limits of a commit.
const (
	MaxShards     = 1 << 20
	MaxNumber     = math.MaxInt32
	MaxShardBytes = 1 << 30
)

// ErrDamaged reports a file that is not a whole checkpoint of a known version.
var ErrDamaged = errors.New("damaged checkpoint")

var errNoFolder = errors.New("the name of a folder is empty")

// An Entry describes one shard.
type Entry struct{ Number, Length uint32 }

// Valid reports whether e is within the limits.
func (e Entry) Valid() bool { return e.Number <= MaxNumber && e.Length <= MaxShardBytes }

// An Index describes a commit.
type Index struct {
	Step   int64
	Shards []Entry // in ascending order
}

type header struct {
	Magic           [8]byte
	Version, Shards uint32
	Step            int64
}

const (
	version       = 1
	magic         = "weftckpt"
	checksumBytes = 4
)

var order = binary.LittleEndian

func checksum(b []byte) uint32 { return crc32.Checksum(b, crc32.MakeTable(crc32.Castagnoli)) }

// encode returns the start of a file, without its checksum.
func (x Index) encode() []byte {
	b, _ := binary.Append(nil, order, header{[8]byte([]byte(magic)), version, uint32(len(x.Shards)), x.Step}) // it refuses only types of no fixed size
	b, _ = binary.Append(b, order, x.Shards)
	return b
}
