package checkpoint

import (
	"bufio"
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// partPrefix starts the name of a file until it is whole.
const partPrefix = Name + ".part-"

// A Writer makes a checkpoint beside the last, which it replaces only in Finish. After a failure it
// ignores what it is given, and Finish returns the error.
type Writer struct {
	dir  string
	file *os.File
	out  *bufio.Writer
	err  error
}

// Create begins a checkpoint in a folder, which it makes if need be. Close must follow.
func Create(dir string, x Index) *Writer {
	w := &Writer{dir: dir}
	if dir == "" {
		w.err = errNoFolder
		return w
	}
	if w.err = os.MkdirAll(dir, 0o777); w.err != nil {
		return w
	}
	// That frees the room which killed writers took, and keeps one that the job has left behind from finishing.
	entries, _ := os.ReadDir(dir) // a folder that cannot be listed may still take the file
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), partPrefix) {
			_ = os.Remove(filepath.Join(dir, e.Name())) // and so may one in which they stay
		}
	}
	if w.file, w.err = os.CreateTemp(dir, partPrefix); w.err == nil {
		w.out = bufio.NewWriter(w.file)
		w.Write(x.encode())
	}
	return w
}

// Write adds the next shard.
func (w *Writer) Write(shard []byte) {
	if w.err == nil {
		_, _ = w.out.Write(shard) // the next call returns the same error
		_, w.err = w.out.Write(order.AppendUint32(nil, checksum(shard)))
	}
}

// Finish puts the checkpoint in place of the last, once it is on the disk.
func (w *Writer) Finish() error {
	if w.err != nil {
		return w.err
	}
	if err := cmp.Or(w.out.Flush(), w.file.Sync(), w.file.Close()); err != nil {
		return err
	}
	if err := os.Rename(w.file.Name(), filepath.Join(w.dir, Name)); err != nil {
		return err
	}
	w.file = nil
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a folder
	}
	dir, err := os.Open(w.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// Close removes a checkpoint that is unfinished.
func (w *Writer) Close() {
	if w.file != nil {
		w.file.Close()
		_ = os.Remove(w.file.Name()) // failing that, the next writer does
	}
}
