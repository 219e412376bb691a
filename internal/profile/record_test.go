package profile

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// largeJob has the smallest ring.
const largeJob = jobEvents / minCapacity

// record makes so many sends, the last of which never returns, and leaves the record open.
func record(t testing.TB, sends int) (path string) {
	dir, lock := t.TempDir(), new(sync.Mutex)
	r, err := Create(Config{Dir: dir, Rank: 1, Size: largeJob, Lock: lock})
	must(t, err)
	r.Start()
	t.Cleanup(r.Close)
	lock.Lock()
	defer lock.Unlock()
	for i := range sends {
		span := r.Begin(Send, Whole)
		span.Address(7, 2, i)
		span.Count(10)
		span.Moved(2, Traffic{Sent: 10})
		if i < sends-1 {
			span.End()
		}
	}
	return Path(dir, 1)
}

func wantSends(t *testing.T, r *Record, sends, kept int) {
	t.Helper()
	if len(r.Events) != kept || r.Dropped() != uint64(sends-kept) || len(r.Sites) != 1 {
		t.Fatalf("%d events are kept and %d dropped, of %d sites", len(r.Events), r.Dropped(), len(r.Sites))
	}
	for i, e := range r.Events {
		if int(e.Tag) != sends-kept+i || e.Peer != 2 || e.Comm != 7 || e.Bytes != 10 || (e.End == 0) != (i == kept-1) {
			t.Fatalf("event %d is %+v", i, e)
		}
	}
	s := r.Sites[0]
	if s.Calls != int64(sends) || s.Bytes != int64(10*sends) || r.Traffic[2].Sent != s.Bytes || !strings.HasSuffix(Text(s.File[:]), "record_test.go") {
		t.Errorf("%d calls of %d bytes in %s, and %+v", s.Calls, s.Bytes, Text(s.File[:]), r.Traffic[2])
	}
}

func TestAnOpenRecordHoldsTheLatestEventsAndAllTheTotals(t *testing.T) {
	for sends, kept := range map[int]int{5: 5, minCapacity: minCapacity - 1, 1000: minCapacity - 1} {
		r, err := Read(record(t, sends))
		must(t, err)
		wantSends(t, r, sends, kept)
	}
}

func TestAnOperationThatOutlastsItsEventSpoilsNoOther(t *testing.T) {
	dir := t.TempDir()
	lock := new(sync.Mutex)
	r, err := Create(Config{Dir: dir, Size: largeJob, Lock: lock})
	must(t, err)
	r.Start()
	lock.Lock()
	long, later := r.Begin(Receive, Whole), r.Begin(Wait, Whole)
	for range 3 * minCapacity {
		r.Begin(Other, Whole).End()
	}
	long.Count(5)
	long.End()
	lock.Unlock()
	r.Close()
	later.End() // the file is no longer mapped
	got, err := Read(Path(dir, 0))
	must(t, err)
	if got.Sites[0].Bytes != 5 || got.InsideSince == 0 || slices.ContainsFunc(got.Events, func(e Event) bool { return e.Bytes != 0 || e.Track != 2 }) {
		t.Errorf("the record has %+v and %+v", got.Header, got.Events)
	}
}

// sample returns a record of 1000 sends that was made with version 1.
func sample(t testing.TB) []byte {
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		t.Skip("the sample is little-endian")
	}
	f, err := os.Open("testdata/version1.record.gz")
	must(t, err)
	defer f.Close()
	unzipped, err := gzip.NewReader(f)
	must(t, err)
	data, err := io.ReadAll(unzipped)
	must(t, err)
	return data
}

func TestARecordOfVersionOneOpens(t *testing.T) {
	r, err := parse(sample(t))
	must(t, err)
	wantSends(t, r, 1000, minCapacity-1)
}

func TestAFileThatIsNoRecordIsRefusedByName(t *testing.T) {
	whole := sample(t)
	with := func(at int, b ...byte) []byte { return slices.Concat(whole[:at], b, whole[at+len(b):]) }
	for want, data := range map[string][]byte{
		"not a rank's record": []byte("hello"),
		"cut short":           whole[:len(whole)/2],
		"of version 2":        with(len(magic), 2),
		"other byte order":    with(len(magic), 0, 0, 0, 1),
		"damaged":             with(int(mappedBytes(largeJob, 0)), bytes.Repeat([]byte{0xff}, 64)...),
	} {
		path := filepath.Join(t.TempDir(), "rank-0.record")
		must(t, os.WriteFile(path, data, 0o600))
		if _, err := Read(path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAFolderThatCannotHoldARecordIsAnError(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	_, err := Create(Config{Dir: file, Size: 1})
	if _, ok := errors.AsType[*os.PathError](err); !ok {
		t.Errorf("got %v", err)
	}
}

func FuzzARecordIsRefusedOrRefersOnlyToWhatItHolds(f *testing.F) {
	whole := sample(f)
	f.Add(uint32(20), []byte{0, 0, 0, 0})
	f.Add(uint32(16), []byte{0xff, 0xff, 0xff, 0xff})
	f.Add(uint32(len(whole)), []byte{2, 0, 0, 0, 1, 2, 0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, at uint32, patch []byte) {
		at %= uint32(len(whole) + 1)
		r, err := parse(slices.Concat(whole[:at], patch, whole[min(int(at)+len(patch), len(whole)):]))
		if err != nil {
			return
		}
		for _, e := range r.Events {
			if int(e.Site) >= len(r.Sites) || int(e.Peer) >= len(r.Traffic) {
				t.Fatalf("it has %+v", e)
			}
		}
	})
}
