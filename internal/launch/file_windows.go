package launch

import (
	"crypto/rand"
	"errors"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

func isTerminal(f *os.File) bool {
	var mode uint32
	return windows.GetConsoleMode(windows.Handle(f.Fd()), &mode) == nil
}

// outputPipe returns a pipe whose reading end takes deadlines, which on Windows
// only a named one does. Without them the launcher would wait for every process
// that has inherited the other end.
func outputPipe() (r, w *os.File, err error) {
	const bufferBytes = 64 << 10
	path := `\\.\pipe\weft-` + rand.Text()
	name := windows.StringToUTF16Ptr(path)
	ours, err := windows.CreateNamedPipe(name,
		windows.PIPE_ACCESS_INBOUND|windows.FILE_FLAG_OVERLAPPED|windows.FILE_FLAG_FIRST_PIPE_INSTANCE,
		windows.PIPE_TYPE_BYTE|windows.PIPE_REJECT_REMOTE_CLIENTS, 1, bufferBytes, bufferBytes, 0, nil)
	if err != nil {
		return nil, nil, os.NewSyscallError("CreateNamedPipe", err)
	}
	theirs, err := windows.CreateFile(name, windows.GENERIC_WRITE|windows.FILE_READ_ATTRIBUTES, 0, nil, windows.OPEN_EXISTING, 0, 0)
	if err != nil {
		_ = windows.CloseHandle(ours)
		return nil, nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(ours), path), os.NewFile(uintptr(theirs), path), nil
}

var peekNamedPipe = windows.NewLazySystemDLL("kernel32.dll").NewProc("PeekNamedPipe")

// readReady reads what a pipe holds, and returns 0 rather than wait for more.
func readReady(pipe *os.File, buf []byte) int {
	var ready uint32 // It stays 0 if the pipe is closed or broken.
	if conn, err := pipe.SyscallConn(); err == nil {
		_ = conn.Control(func(handle uintptr) {
			_, _, _ = peekNamedPipe.Call(handle, 0, 0, 0, uintptr(unsafe.Pointer(&ready)), 0)
		})
	}
	// The deadline that ends a stream may be set just after it is lifted here.
	for ready > 0 {
		_ = pipe.SetReadDeadline(time.Time{})
		if n, err := pipe.Read(buf); n > 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			return n
		}
	}
	return 0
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
