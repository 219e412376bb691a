//go:build !amd64 || purego || race

package ring

func commit(w *Writer) {
	w.room -= span(w.reserved)
	w.publish(w.reserved, span(w.reserved))
}

func fetchForWriting(*recordHead) {}
func fetchForReading(*recordHead) {}
