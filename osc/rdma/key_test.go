package rdma

import (
	"errors"
	"testing"

	"github.com/weft/weft/internal/rma"
)

func FuzzAKeyIsRefusedOrNamesAMember(f *testing.F) {
	good := keyFields{owner: 2, region: 99, mappable: true}.encode(7)
	f.Add(good[:], uint64(7), uint16(3))
	f.Add(good[:], uint64(7), uint16(2))
	f.Add(good[:], uint64(8), uint16(3))
	f.Add([]byte{}, uint64(0), uint16(1))
	f.Fuzz(func(t *testing.T, raw []byte, domain uint64, size uint16) {
		var key Key
		copy(key[:], raw)
		fields, err := key.decode(domain, int(size))
		switch {
		case errors.Is(err, ErrKey):
		case err != nil || fields.owner < 0 || fields.owner >= int(size) || fields.region == 0 || fields.encode(domain) != key:
			t.Fatalf("%x gave %+v and the error %v", key, fields, err)
		}
	})
}

func FuzzAKeyDecodesUntilAByteChanges(f *testing.F) {
	f.Add(uint64(7), uint16(2), uint64(99), true, uint8(12), uint8(1))
	f.Add(uint64(0), uint16(0), uint64(1), false, uint8(16), uint8(1))
	f.Fuzz(func(t *testing.T, domain uint64, owner uint16, region uint64, mappable bool, at, flip uint8) {
		want := keyFields{int(owner), rma.Key(max(region, 1)), mappable}
		key := want.encode(domain)
		if got, err := key.decode(domain, 1<<16); got != want || err != nil {
			t.Fatalf("%+v came back as %+v (%v)", want, got, err)
		}
		key[int(at)%len(key)] ^= max(flip, 1)
		if got, err := key.decode(domain, 1<<16); !errors.Is(err, ErrKey) {
			t.Fatalf("%+v, altered, gave %+v and the error %v", want, got, err)
		}
	})
}
