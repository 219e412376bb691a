package launch

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

func isTerminal(f *os.File) bool {
	var mode uint32
	return windows.GetConsoleMode(windows.Handle(f.Fd()), &mode) == nil
}

// readReady reads what is left in a pipe. An anonymous pipe on Windows can only
// be read by blocking, so this waits for every writer to close it.
func readReady(pipe *os.File, buf []byte) int {
	n, _ := pipe.Read(buf)
	return n
}

// awaitInput cannot wait without reading, so it only reports whether stop is
// still open.
func awaitInput(_ *os.File, stop <-chan struct{}) bool {
	select {
	case <-stop:
		return false
	default:
		return true
	}
}

func isClosedPipe(err error) bool {
	return errors.Is(err, windows.ERROR_BROKEN_PIPE) || errors.Is(err, windows.ERROR_NO_DATA)
}
