package shm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/weft/weft/internal/base/pages"
)

// A section is memory that the paging file backs, so that it reaches the disk only when
// memory runs short. It has the name and the permissions of the segment's file, which
// holds just a sectionRecord.
type section struct {
	used bool           // the segment's memory is a section
	name windows.Handle // the creator's, without which the section cannot be opened
}

// sectionRecord is stored little-endian.
type sectionRecord struct {
	Bytes   uint64 // with the header
	Session uint64 // each logon session has names of its own
}

var openFileMapping = windows.NewLazySystemDLL("kernel32.dll").NewProc("OpenFileMappingW")

// create returns the memory of a new section for an empty file. It returns nil if the
// file is to hold the memory: in a folder that the user chose, or after any failure.
func (s *section) create(f *os.File, size int) []byte {
	var session uint32
	if filepath.Dir(f.Name()) != filepath.Clean(DefaultDir()) || windows.ProcessIdToSessionId(windows.GetCurrentProcessId(), &session) != nil {
		return nil
	}
	var mem []byte
	var err error
	if s.name, err = createSection(f, uint64(size)); err == nil {
		err = binary.Write(f, binary.LittleEndian, sectionRecord{uint64(size), uint64(session)})
	}
	if err == nil {
		mem, err = s.open(f) // as the others will, so that it is known to work
	}
	if err != nil {
		s.unlink() // and reserve overwrites the record
	}
	return mem
}

func createSection(f *os.File, size uint64) (windows.Handle, error) {
	descriptor, err := sectionSecurity(f)
	if err != nil {
		return 0, err
	}
	name, err := windows.UTF16PtrFromString(`Local\` + filepath.Base(f.Name()))
	if err != nil {
		return 0, err
	}
	security := windows.SecurityAttributes{SecurityDescriptor: descriptor}
	security.Length = uint32(unsafe.Sizeof(security))
	// The pages are committed now, so that touching one never faults. If the name is
	// taken, there is both a handle and an error.
	return windows.CreateFileMapping(windows.InvalidHandle, &security, windows.PAGE_READWRITE, uint32(size>>32), uint32(size), name)
}

// sectionSecurity admits to a section those who may both read and write a file.
func sectionSecurity(f *os.File) (*windows.SECURITY_DESCRIPTOR, error) {
	const readWrite = windows.FILE_READ_DATA | windows.FILE_WRITE_DATA
	descriptor, err := windows.GetSecurityInfo(windows.Handle(f.Fd()), windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)
	if err != nil {
		return nil, err
	}
	list, _, err := descriptor.DACL()
	if err != nil || list == nil {
		return nil, errors.ErrUnsupported
	}
	for i := range uint32(list.AceCount) {
		var entry *windows.ACCESS_ALLOWED_ACE
		if windows.GetAce(list, i, &entry) != nil || entry.Header.AceType != windows.ACCESS_ALLOWED_ACE_TYPE {
			return nil, errors.ErrUnsupported
		}
		admitted := entry.Mask&readWrite == readWrite
		entry.Header.AceFlags, entry.Mask = 0, 0
		if admitted {
			entry.Mask = windows.FILE_MAP_READ | windows.FILE_MAP_WRITE
		}
	}
	return descriptor, nil
}

// open maps the section that a file names.
func (s *section) open(f *os.File) ([]byte, error) {
	var r sectionRecord
	err := binary.Read(io.NewSectionReader(f, 0, headerBytes), binary.LittleEndian, &r)
	if err != nil || r.Bytes < headerBytes || r.Bytes > math.MaxInt {
		return nil, errNotSegment
	}
	name, err := windows.UTF16PtrFromString(fmt.Sprintf(`Session\%d\%s`, r.Session, filepath.Base(f.Name())))
	if err != nil {
		return nil, err
	}
	h, _, err := openFileMapping.Call(windows.FILE_MAP_READ|windows.FILE_MAP_WRITE, 0, uintptr(unsafe.Pointer(name)))
	if h == 0 {
		return nil, os.NewSyscallError("OpenFileMapping", err)
	}
	defer windows.Close(windows.Handle(h))
	mem, err := pages.MapView(windows.Handle(h), int(r.Bytes))
	s.used = err == nil
	return mem, err
}

// unlink takes away the section's name. Its views go on working.
func (s *section) unlink() {
	if s.name != 0 {
		windows.Close(s.name)
		s.name = 0
	}
}
