package shm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"runtime"
	"testing"
	"time"
)

const (
	streamRecords = 5000
	patience      = 30 * time.Second // only turns a hang into a failure
)

func streamRecord(i int) []byte { return bytes.Repeat([]byte{byte(i), byte(i >> 8), 7}, 83)[:i*7%249] }

// poll waits for ready, and sleeps once it seems that the other end needs this processor.
func poll(ready func() bool) error {
	for tries, deadline := 0, time.Now().Add(patience); !ready(); tries++ {
		if time.Now().After(deadline) {
			return errors.New("the other end has stopped")
		}
		runtime.Gosched()
		if tries > 200 {
			time.Sleep(time.Microsecond)
		}
	}
	return nil
}

func writeStream(w *Writer) (err error) {
	for i := 0; i < streamRecords && err == nil; i++ {
		p := streamRecord(i)
		var room []byte
		if err = poll(func() bool { room = w.Reserve(len(p)); return room != nil }); err == nil {
			copy(room, p)
			w.Commit()
		}
	}
	return err
}

func readStream(t *testing.T, r *Reader) {
	t.Helper()
	for i := range streamRecords {
		var got []byte
		var err error
		stopped := poll(func() bool { got, err = r.Next(); return got != nil || err != nil })
		if err != nil || stopped != nil || !bytes.Equal(got, streamRecord(i)) {
			t.Fatalf("record %d is %v: %v", i, got, errors.Join(err, stopped))
		}
		r.Release()
	}
	if extra, err := r.Next(); extra != nil || err != nil {
		t.Fatalf("after the last record come %v and %v", extra, err)
	}
}

func TestStreamBetweenGoroutinesArrivesInOrder(t *testing.T) {
	mem := make([]byte, RingBytes(1<<10))
	binary.NativeEndian.PutUint32(mem, 1<<32-64<<10) // so that the positions wrap
	w, errWriter := NewWriter(mem)
	r, errReader := NewReader(mem)
	if err := errors.Join(errWriter, errReader); err != nil {
		t.Fatal(err)
	}
	done := make(chan error, 1)
	go func() { done <- writeStream(w) }()
	readStream(t, r)
	if err := <-done; err != nil {
		t.Fatal(err)
	}
}
