package rdma

import (
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/weft/weft/internal/rma"
)

// Key lets any rank of a domain use one region. It holds no pointers, so it can
// be sent in a message. It holds no address either, and cannot be worked out from
// other keys.
type Key [32]byte

// A key is four little-endian words:
//
//	the domain | the owner's rank, and mappableBit | the region at its owner | a check
//
// The check catches damage. What keeps out a forgery is the region's word, which
// is random.
const mappableBit = 1 << 32

// keyFields is a key taken apart.
type keyFields struct {
	owner    int
	region   rma.Key
	mappable bool // the owner's neighbours may ask to map it
}

// check changes whenever any one word does.
func check(domain, owner, region uint64) uint64 {
	return bits.RotateLeft64(domain^owner*0x9e3779b97f4a7c15, 31) ^ region*0xbf58476d1ce4e5b9
}

func (f keyFields) encode(domain uint64) (k Key) {
	owner := uint64(f.owner)
	if f.mappable {
		owner |= mappableBit
	}
	for i, word := range [...]uint64{domain, owner, uint64(f.region), check(domain, owner, uint64(f.region))} {
		binary.LittleEndian.PutUint64(k[8*i:], word)
	}
	return k
}

var (
	errDamaged = fmt.Errorf("%w: it is zero or has been altered", ErrKey)
	errForeign = fmt.Errorf("%w: it is of another domain", ErrKey)
)

// decode checks a key against a domain of the given size.
func (k *Key) decode(domain uint64, size int) (keyFields, error) {
	own, owner, region := binary.LittleEndian.Uint64(k[:]), binary.LittleEndian.Uint64(k[8:]), binary.LittleEndian.Uint64(k[16:])
	switch {
	case region == 0 || binary.LittleEndian.Uint64(k[24:]) != check(own, owner, region):
		return keyFields{}, errDamaged
	case own != domain || owner&^mappableBit >= uint64(size):
		return keyFields{}, errForeign
	}
	return keyFields{int(owner &^ mappableBit), rma.Key(region), owner&mappableBit != 0}, nil
}
