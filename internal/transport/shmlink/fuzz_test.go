package shmlink

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/test/testwire"
	"github.com/weft/weft/internal/transport"
	"github.com/weft/weft/internal/transport/ring"
)

// bodies is a host that keeps the bodies that it is given.
type bodies struct {
	transport.Host
	got    [][]byte
	enough int // how many satisfy it
}

func (h *bodies) Deliver(_ int, _ *transport.Header, body []byte) (bool, error) {
	h.got = append(h.got, bytes.Clone(body))
	return len(h.got) == h.enough, nil
}

// The input is a list of records, each after a byte that gives its length.
func FuzzRecordsAreDeliveredUntilOneIsTooShort(f *testing.F) {
	record := func(kind transport.Kind, size int) []byte {
		b := bytes.Repeat([]byte{1}, max(size, bodyAt))
		b[0], b[formAt] = plainMark, whole
		(&transport.Header{Kind: kind}).Put(b[headerAt:])
		return append([]byte{byte(size)}, b[:size]...)
	}
	f.Add(slices.Concat(record(2, bodyAt+8), record(transport.Data, dataAt+8), record(transport.Data, bodyAt)), uint8(8))
	f.Add(slices.Concat(record(2, bodyAt+9), record(2, bodyAt-1), record(2, bodyAt)), uint8(8))
	f.Add(record(2, 0), uint8(0))
	for _, size := range []int{shortBodyAt - 1, shortBodyAt, shortBodyAt + 8, shortBodyAt + 9} {
		f.Add(append([]byte{byte(size), 2}, make([]byte, size-1)...), uint8(1))
	}
	f.Fuzz(func(t *testing.T, input []byte, enough uint8) {
		mem := make([]byte, ring.Bytes(minRingBytes))
		w, errWriter := ring.NewWriter(mem)
		r, errReader := ring.NewReader(mem)
		if err := errors.Join(errWriter, errReader); err != nil {
			t.Fatal(err)
		}
		var want [][]byte
		malformed := false
		for len(input) > 0 && int(input[0]) < len(input) {
			place := w.Reserve(int(input[0]))
			if place == nil {
				break
			}
			input = input[1+copy(place, input[1:]):]
			short := len(place) >= shortBodyAt && place[0] < plainMark
			if !short && len(place) > formAt {
				place[formAt] = whole // the other forms have a fuzzer of their own
			}
			w.Commit()
			malformed = malformed || !short && len(place) < bodyAt
			if !malformed && short {
				want = append(want, place[shortBodyAt:])
			} else if !malformed {
				want = append(want, place[min(bodyOffset(transport.Kind(place[headerAt])), len(place)):])
			}
		}

		host := &bodies{enough: int(enough)}
		l := linkToIdlePeer(t)
		l.in, l.mesh = *r, &Mesh{host: host, ringBytes: minRingBytes}
		stopped, err := l.receive(false)
		if stopped {
			if len(host.got) != host.enough {
				t.Fatalf("stopped after %d frames, where %d were enough", len(host.got), enough)
			}
			_, err = l.receive(true)
		}
		if (err != nil) != malformed || !slices.EqualFunc(host.got, want, bytes.Equal) {
			t.Fatalf("got %q and %v, want %q and malformed = %v", host.got, err, want, malformed)
		}
	})
}

// The contact that is changed names a real segment and doorbell. The doorbell stays, since
// on some systems it is an address that would be dialled.
func FuzzAContactIsRefusedOrGivesARingThatWorks(f *testing.F) {
	for _, seed := range []string{
		`{}`, `{"RingBytes":8192,"Neighbours":[0]}`, `{"RingBytes":-4096}`, `{"RingBytes":2147483647}`,
		`{"Neighbours":[7,0]}`, `{"Neighbours":[]}`, `{"Segment":"../weft-A.seg"}`, `{"Token":[1]}`,
	} {
		f.Add([]byte(seed))
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, changes []byte) {
		mesh := func(rank int, neighbours ...int) *Mesh {
			m, err := New(Config{Dir: dir, Rank: rank, Neighbours: neighbours, RingBytes: minRingBytes})
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(m.Close)
			return m
		}
		own, other := mesh(0, 1), mesh(1, 0, 2)
		contact := *other.Contact()
		if json.Unmarshal(changes, &contact) != nil {
			return
		}
		contact.Doorbell = other.Contact().Doorbell
		var err error
		testwire.Frugal(t, len(changes), func() { err = own.Attach(t.Context(), 1, &contact) })
		if (err == nil) != (own.Link(1) != nil) || err != nil && string(changes) == "{}" {
			t.Fatalf("Attach gives %v and the link %v", err, own.Link(1))
		}
		if err != nil {
			return
		}
		l := own.links[0]
		body := bytes.Repeat([]byte{0xFF}, l.Limits().Data)
		for l.Send(&transport.Header{}, elem.Raw(body), 0)&transport.Refused == 0 {
		}
		if l.out.Position() == 0 || binary.NativeEndian.Uint64(other.segment.Bytes()) != 0 {
			t.Fatal("the ring takes nothing, or lies over the control block")
		}
	})
}
