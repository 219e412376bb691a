package checkpoint

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testwire"
)

func sample(t testing.TB) []byte {
	b, err := os.ReadFile("../../proc/elastic/testdata/version1/" + Name)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func readAll(dir string) (x Index, shards [][]byte, err error) {
	r, err := Open(dir)
	if err != nil {
		return x, nil, err
	}
	defer r.Close()
	for range r.Shards {
		shard, err := r.Next()
		if err != nil {
			return x, nil, err
		}
		shards = append(shards, shard)
	}
	return r.Index, shards, nil
}

func begin(dir string, x Index, shards [][]byte) *Writer {
	w := Create(dir, x)
	for _, shard := range shards {
		w.Write(shard)
	}
	return w
}

func put(t *testing.T, dir string, file []byte) {
	if err := os.WriteFile(filepath.Join(dir, Name), file, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestAnyChangedMissingOrAddedByteIsRefusedByName(t *testing.T) {
	dir, whole := testenv.TempDir(t), sample(t)
	files := [][]byte{append(slices.Clone(whole), 0)}
	for i := range whole {
		changed := slices.Clone(whole)
		changed[i] ^= 0x40
		files = append(files, changed, whole[:i])
	}
	for _, file := range files {
		put(t, dir, file)
		if _, _, err := readAll(dir); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), filepath.Join(dir, Name)) {
			t.Fatalf("%q gave %v", file, err)
		}
	}
	whole[8] = 2
	put(t, dir, whole)
	if _, _, err := readAll(dir); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("a later version gave %v", err)
	}
}

func TestAWriterThatWasLeftBehindReplacesNothing(t *testing.T) {
	dir := testenv.TempDir(t)
	stale, fresh := begin(dir, Index{Step: 1}, nil), begin(dir, Index{Step: 2}, nil)
	if err := fresh.Finish(); err != nil {
		t.Fatal(err)
	}
	if os.PathSeparator == '/' && stale.Finish() == nil { // Windows cannot remove a file that is open
		t.Error("it has finished")
	}
	stale.Close()
	fresh.Close()
	files, _ := os.ReadDir(dir)
	if x, _, err := readAll(dir); x.Step != 2 || len(files) != 1 {
		t.Errorf("the folder has %v, with step %d (%v)", files, x.Step, err)
	}
}

func FuzzAFileIsRefusedOrWrittenBackTheSame(f *testing.F) {
	f.Add(sample(f))
	f.Add([]byte("weftckpt\x01\x00\x00\x00\x00\x00\x10\x00 a million shards"))
	f.Fuzz(func(t *testing.T, file []byte) {
		dir := testenv.TempDir(t)
		put(t, dir, file)
		var x Index
		var shards [][]byte
		var err error
		testwire.Frugal(t, len(file), func() { x, shards, err = readAll(dir) })
		if errors.Is(err, ErrDamaged) {
			return
		}
		w := begin(dir, x, shards)
		defer w.Close()
		err = errors.Join(err, w.Finish())
		if again, _ := os.ReadFile(filepath.Join(dir, Name)); err != nil || !bytes.Equal(again, file) {
			t.Fatalf("got %q and %v", again, err)
		}
	})
}
